"""Method `auto`: the global search that needs no starting values."""
