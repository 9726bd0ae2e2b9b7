"""The report of forecast. Its charts stand apart, since Matplotlib is slow to import."""
