"""`verticalsizer explain`."""
