"""The one reconcile function. The operator, the commands, the backtest and the unit tests all go through it."""
