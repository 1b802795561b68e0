"""`verticalsizer export`."""
