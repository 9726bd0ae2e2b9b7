"""Numbers as text."""


def number_text(value: float) -> str:
    """The shortest text that reads back as the same double, with no ".0" on a whole number."""
    return repr(float(value)).removesuffix(".0")
