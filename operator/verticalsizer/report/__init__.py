"""Turns a plan into what users read: status, conditions and event text. Pure."""
