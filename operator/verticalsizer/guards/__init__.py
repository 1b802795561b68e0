"""The checks that make sizing safe to leave on, one in each file.

`interface.py` defines what a guard can do, and `registry.py` lists the guards in the order in which they run.
`limit_raise_record.py` is a stored record that three guards share.
"""
