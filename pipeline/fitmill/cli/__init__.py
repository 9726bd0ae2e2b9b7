"""The command line. Modules here import heavy libraries only within commands."""
