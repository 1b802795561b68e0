"""A short tour of the operator in the sandbox: `make demo`."""
