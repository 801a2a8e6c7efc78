"""Time series as arrays, with no store behind them."""
