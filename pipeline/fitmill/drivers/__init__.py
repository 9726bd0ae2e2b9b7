"""Drivers run a search: in this process, or through the database and the queue."""
