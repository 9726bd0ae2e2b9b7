"""Readable models for tables with no law: sums of hinges, logs, categories and their products."""
