"""What a search of one table ends with."""

from dataclasses import dataclass

from fitmill.numerics.arrays import Array
from fitmill.search.codec import portable


@portable
@dataclass(frozen=True)
class Optimum:
    values: Array  # Of all parameters.
    rss: float


@portable
@dataclass(frozen=True)
class Solution:
    values: Array
    confirmed: bool  # Whether an independent restart found it again.
    rivals: list[Optimum]  # Other optima within the noise.
