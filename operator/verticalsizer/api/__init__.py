"""The custom resources: their spec and status as pydantic models, and the CRDs that are generated from those."""
