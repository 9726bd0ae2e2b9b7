"""Models as lines of the formula language, at full precision."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from fitmill.gmdh.problem import Scaling


class Part(NamedTuple):
    """An expression, with the definitions and features that it needs, each as a bit mask."""

    text: str
    lines: int = 0
    features: int = 0


def needing(text: str, parts: Iterable[Part]) -> Part:
    lines = features = 0
    for part in parts:
        lines, features = lines | part.lines, features | part.features
    return Part(text, lines, features)


def positions(mask: int) -> list[int]:
    return [index for index, bit in enumerate(reversed(f"{mask:b}")) if bit == "1"]


class Writer:
    def __init__(self, features: Sequence[str], taken: Collection[str]) -> None:
        """`features` spells each feature, and no definition may use a name that is `taken`."""
        self.lines: list[str] = []
        self.neuron_lines = 0
        self._features, self._taken = features, taken
        self._standardised: dict[int, Part] = {}

    def feature(self, index: int) -> Part:
        return Part(self._features[index], features=1 << index)

    def define(self, name: str, text: str, parts: Iterable[Part], neurons: int = 0) -> Part:
        while name in self._taken:
            name += "_"
        own = 1 << len(self.lines)
        self.lines.append(f"{name} = {text}")
        self.neuron_lines |= own * neurons
        return needing(name, [*parts, Part(name, own)])

    def standardised(self, scaling: Scaling, index: int) -> Part:
        if index not in self._standardised:
            feature = self.feature(index)
            text = feature.text
            if scaling.lowest is not None and scaling.highest is not None:
                text = clipped(text, scaling.lowest[index], scaling.highest[index])
            text = shifted(
                f"log({text})" if scaling.logged[index] else text, scaling.centres[index]
            )
            definition = f"{text}/{spelt(scaling.scales[index])}"
            self._standardised[index] = self.define(f"z{index + 1}", definition, [feature])
        return self._standardised[index]


def spelt(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def shifted(text: str, origin: float) -> str:
    return f"({text} {'-' if origin > 0 else '+'} {spelt(abs(origin))})" if origin else text


def clipped(text: str, low: float, high: float) -> str:
    return f"clip({text}, {spelt(low)}, {spelt(high)})"


def weighted_sum(coefficients: Sequence[float], terms: Sequence[str]) -> str:
    """Spell Σ coefficient × term, without the zeros. The constant's term is empty."""
    text = "".join(
        f" {'-' if coefficient < 0 else '+'} {abs(coefficient)!r}{term and '*'}{term}"
        for coefficient, term in zip(coefficients, terms, strict=True)
        if coefficient
    )
    return ("-" if text.startswith(" -") else "") + text[3:] if text else "0"
