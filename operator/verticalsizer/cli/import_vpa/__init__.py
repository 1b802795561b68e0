"""`verticalsizer import-vpa`."""
