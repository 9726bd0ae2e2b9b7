"""The Celery worker: its tasks, and the upkeep that recovers lost work."""
