"""The report of discover. Its charts stand apart, since Matplotlib is slow to import."""
