"""The group method of data handling: arrays in, arrays out. No I/O, SQL or Celery."""
