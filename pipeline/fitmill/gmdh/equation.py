"""Models as expressions of the formula language, with named definitions for their parts."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from fitmill.formula.nodes import Node, make, number
from fitmill.formula.printer import to_texts
from fitmill.gmdh.features import Scaling


class Needs(NamedTuple):
    """What an expression reads, directly or through definitions: positions, and a count."""

    definitions: list[int]
    features: list[int]
    neurons: int


class Definitions:
    """The parts that the models of one search share."""

    def __init__(self, features: Sequence[Node], taken: Collection[str]) -> None:
        """`features` holds each feature's leaf. No definition may have a name that is `taken`."""
        self.features = features
        self.taken = taken
        self._meanings: dict[Node, Node] = {}  # By name, in the order of their definition.
        self._neurons: set[Node] = set()
        self._standardised: dict[int, Node] = {}

    def define(self, name: str, meaning: Node, is_neuron: bool = False) -> Node:
        while name in self.taken:
            name += "_"
        leaf = make("name", value=name)
        self._meanings[leaf] = meaning
        if is_neuron:
            self._neurons.add(leaf)
        return leaf

    def as_text(self) -> list[str]:
        texts = to_texts(list(self._meanings.values()))
        return [f"{name.value} = {text}" for name, text in zip(self._meanings, texts, strict=True)]

    def standardised(self, scaling: Scaling, index: int) -> Node:
        if index not in self._standardised:
            node = self.features[index]
            if scaling.lowest is not None and scaling.highest is not None:
                node = clipped(node, scaling.lowest[index], scaling.highest[index])
            if scaling.logged[index]:
                node = make("log", node)
            node = make("/", shifted(node, scaling.centres[index]), number(scaling.scales[index]))
            self._standardised[index] = self.define(f"z{index + 1}", node)
        return self._standardised[index]

    def needs(self, root: Node) -> Needs:
        reached = {root}
        pending = [root]
        while pending:
            node = pending.pop()
            for part in [self._meanings[node]] if node.op == "name" else node.args:
                if part not in reached:
                    reached.add(part)
                    pending.append(part)
        return Needs(
            [position for position, name in enumerate(self._meanings) if name in reached],
            [position for position, feature in enumerate(self.features) if feature in reached],
            len(self._neurons & reached),
        )


def shifted(node: Node, origin: float) -> Node:
    return make("-" if origin > 0 else "+", node, number(abs(origin))) if origin else node


def clipped(node: Node, low: float, high: float) -> Node:
    return make("clip", node, number(low), number(high))


def power(node: Node, exponent: int) -> Node:
    return node if exponent == 1 else make("**", node, number(exponent))
