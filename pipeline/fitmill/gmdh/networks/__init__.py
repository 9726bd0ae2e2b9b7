"""Layered networks of two-input neurons: `mia`, `ria`, and those of `auto`."""
