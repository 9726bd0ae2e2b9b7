"""What is fitted: a formula, or a Python function."""
