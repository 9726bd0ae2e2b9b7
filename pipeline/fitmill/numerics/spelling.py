"""Numbers as text."""


def number_text(value: float) -> str:
    """The shortest text that reads back as the same double, with no ".0" on a whole number."""
    return repr(float(value)).removesuffix(".0")


def shortened(value: float, tolerance: float) -> float:
    """The number of the fewest digits that is within a tolerance of a value."""
    near = (float(f"{value:.{digits}e}") for digits in range(16))
    return next((own for own in near if abs(own - value) <= tolerance), value)
