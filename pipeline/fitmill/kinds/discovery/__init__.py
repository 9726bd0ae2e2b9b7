"""The discover job: from a table to a GMDH search, and from its verdict to a model."""
