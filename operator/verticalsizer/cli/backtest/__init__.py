"""`verticalsizer backtest`."""
