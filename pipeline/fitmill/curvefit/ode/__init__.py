"""Differential equations: compiled, integrated with their sensitivities, and searched."""
