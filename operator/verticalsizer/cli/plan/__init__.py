"""`verticalsizer plan`."""
