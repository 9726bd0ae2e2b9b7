"""What every search is, and how its state is saved. No I/O, SQL or Celery."""
