"""Cutting a sequence into parts of one size."""


def part(unit: int, size: int) -> slice:
    """The items of one unit, where each unit has `size` of them."""
    return slice(unit * size, (unit + 1) * size)


def count_parts(items: int, size: int) -> int:
    return -(-items // size)
