"""The kinds of job. Each leads from a table to a search, and from its outcome to a result."""
