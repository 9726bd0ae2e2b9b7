"""Polynomials in the inputs: `combi`, `multi`, and that of `auto`."""
