"""How a round's units are packed into shards. Packing changes no bit of the result."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from fitmill.search.codec import portable

_FIRST_GUESS = 5e-10  # Seconds for a unit of work, until a kind of stage has been timed.


@portable
@dataclass
class Pace:
    """The measured seconds for a unit of work, by kind of stage."""

    rates: dict[str, float] = field(default_factory=dict)

    def estimate(self, label: str, work: float) -> float:
        return self.rates.get(label, _FIRST_GUESS) * work

    def record(self, label: str, work: float, seconds: float) -> None:
        self.rates[label] = seconds / max(work, 1)


def gaps(units: int, done: Iterable[range]) -> list[range]:
    """The runs of units that are left, given those that are done, which don't overlap."""
    ends = sorted(end for own in done for end in (own.start, own.stop))
    edges = [0, *ends, units]
    return [range(*pair) for pair in zip(edges[::2], edges[1::2], strict=True) if pair[0] < pair[1]]


def shards(units: range, count: int) -> list[range]:
    """Split the units into at most `count` runs of nearly equal length."""
    count = min(len(units), count)
    ends = (len(units) * index // count for index in range(count + 1))
    return [units[first:end] for first, end in pairwise(ends)]
