"""Admission: the certificate, and the answers to the API server. Kopf serves them."""
