"""A model of Kubernetes with no I/O: the objects that sizing reads, and the rules that the API server applies.

`tests/cluster/test_agreement.py` compares these rules with a real API server.
"""
