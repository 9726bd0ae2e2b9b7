"""The report of fit. Its charts stand apart, since Matplotlib is slow to import."""
