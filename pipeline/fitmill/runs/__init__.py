"""Stored runs, as users read and compare them."""
