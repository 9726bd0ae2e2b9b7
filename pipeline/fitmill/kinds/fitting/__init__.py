"""The fit job: from a table and options to a search, and from its outcome to a result."""
