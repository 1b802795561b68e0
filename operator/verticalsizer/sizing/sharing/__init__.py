"""Shares what is scarce: a namespace's quota, and the room on nodes."""
