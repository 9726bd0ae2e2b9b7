"""Parameter estimation: arrays in, arrays out. No I/O, SQL or Celery."""
