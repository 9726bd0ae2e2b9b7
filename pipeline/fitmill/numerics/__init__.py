"""Arithmetic that several searches share."""
