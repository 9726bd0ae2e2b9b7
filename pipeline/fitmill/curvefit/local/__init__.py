"""Local optimisation: from a start to the nearest optimum."""
