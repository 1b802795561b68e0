"""`verticalsizer doctor`."""
