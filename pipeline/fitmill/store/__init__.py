"""The SQL store, on SQLite and PostgreSQL alike."""
