"""Noise models: how readings scatter about the curve."""
