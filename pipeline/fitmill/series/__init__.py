"""Forecasting a series from its past: arrays in, arrays out. No I/O, SQL or Celery."""
