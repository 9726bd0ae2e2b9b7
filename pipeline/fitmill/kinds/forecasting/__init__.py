"""The forecast job: from a table to a series, and from its backtest to a forecast."""
