"""How a round's units are packed into shards. Packing changes no bit of the result."""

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


def shards(units: range, count: int) -> list[range]:
    """Split the units into at most `count` runs of nearly equal length."""
    count = min(len(units), count)
    ends = (len(units) * index // count for index in range(count + 1))
    return [units[first:end] for first, end in pairwise(ends)]
