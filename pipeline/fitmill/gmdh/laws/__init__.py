"""Laws: short equations of ratios, powers and functions, grown layer by layer."""
