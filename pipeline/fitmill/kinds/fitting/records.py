"""The parts of a fit's result."""

from collections.abc import Callable
from typing import NamedTuple, TypedDict

from fitmill.formula.parser import PRIME
from fitmill.formula.printer import quoted
from fitmill.kinds.result import Record
from fitmill.numerics.arrays import Array
from fitmill.numerics.spelling import number_text


class Band(NamedTuple):
    value: Array
    lower: Array
    upper: Array


class Parameter(Record):
    value: float
    stderr: float | None = None  # None if fixed, at a bound, or not determined by the data.
    interval: tuple[float | None, float | None] | None = None  # 95%; None for an open end.
    fixed: bool = False


class Derived(Parameter):
    value: float | None  # type: ignore[assignment]  # None where its definition is undefined.


class ResponseFit(Record):
    """How well one of several responses is fitted."""

    rows: int
    rss: float
    residual_sd: float | None
    r2: float | None


class ResponseModel(Record):
    name: str
    response: str
    expression: str
    sigma: str | None
    weights: str | None


class Equations(Record):
    """Differential equations of the first order, by their states."""

    time: str
    start: float
    rates: dict[str, str]
    initials: dict[str, str]
    experiment: list[str]
    varying: list[str]  # The columns that changed within some experiment.

    def sides(self) -> list[tuple[str, str]]:
        """The left and the right of each rate, and then of each initial value."""
        start = number_text(self.start)
        rates = [(quoted(name + PRIME), right) for name, right in self.rates.items()]
        return rates + [(f"{quoted(name)}({start})", own) for name, own in self.initials.items()]


class Rival(Record):
    rss: float
    parameters: dict[str, float]


class Digests(Record):
    """Equal for fits of the same response values, or weights, in any order."""

    response: str
    weights: str


class ModelFields(TypedDict):
    """What the job says of the model, whichever rows it was fitted to. See `Fitted`."""

    formula: str
    response: str
    expression: str
    response_models: list[ResponseModel]
    equations: Equations | None
    model: str | None
    function: Callable[..., object] | None
    columns: list[str]
    ranges: dict[str, tuple[float, float]]
    date_origins: dict[str, str]
    time_units: dict[str, str]
    sigma: str | None
    weights: str | None
    trials: str | None
    noise: str
    loss: str
    interval_method: str
