"""Laws as a family of models. Their constants are fitted to all rows by the code of `fit`."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fitmill.curvefit import problem as curvefit
from fitmill.curvefit.box import Box
from fitmill.curvefit.inference.covariance import unit_root
from fitmill.curvefit.inference.jacobian import Assess
from fitmill.curvefit.local.polish import Polish
from fitmill.curvefit.model.formula import FormulaModel
from fitmill.curvefit.noise.gaussian import Gaussian
from fitmill.curvefit.observations import Observations
from fitmill.formula.nodes import Node, column, number, parameter
from fitmill.formula.program import evaluate
from fitmill.gmdh.equation import Definitions, clipped
from fitmill.gmdh.family import Family, Named, Written
from fitmill.gmdh.laws.tree import Sum
from fitmill.gmdh.laws.writing import written
from fitmill.gmdh.problem import Problem
from fitmill.numerics.arrays import Array
from fitmill.numerics.spelling import shortened
from fitmill.search.codec import portable
from fitmill.search.protocol import run_inline

_DIGITS = 0.02  # A constant's last digit moves the fit by under this share of its standard error.
_EXACT = 1e-11  # Of the target.


@portable
@dataclass(frozen=True)
class Estimate:
    """A law's free constants, in the order that they are written, and without their signs."""

    law: Sum
    values: Array
    errors: Array

    @classmethod
    def of(cls, law: Sum, inputs: Sequence[Node]) -> Estimate:
        sizes: list[float] = []

        def note(role: str, size: float) -> Node:
            sizes.append(size)
            return number(size)

        written(law, inputs, note)
        return cls(law, np.array(sizes), np.full(len(sizes), np.nan))

    def numeric(self, inputs: Sequence[Node]) -> Node:
        values = iter(self.values.tolist())
        return written(self.law, inputs, lambda role, size: number(next(values)))

    def named(self, inputs: Sequence[Node], taken: Collection[str] = ()) -> tuple[Node, list[Node]]:
        """With coefficients c1, c2… and powers n1, n2…, and those parameters."""
        counts: Counter[str] = Counter()
        folded = {name.casefold() for name in taken}
        parameters = []

        def name(role: str, size: float) -> Node:
            counts[role] += 1
            text = f"{role}{counts[role]}"
            while text in folded:
                text += "_"
            parameters.append(parameter(text))
            return parameters[-1]

        return written(self.law, inputs, name), parameters

    def fitted(self, inputs: Sequence[Node], rows: Observations) -> Estimate:
        if not len(self.values):
            return self
        expression, parameters = self.named(inputs)
        model = FormulaModel(expression, is_weighted=True)
        order = [parameters.index(leaf) for leaf in model.parameters]
        start = self.values[order]
        everywhere = Box(np.full(len(start), -np.inf), np.full(len(start), np.inf))
        problem = curvefit.Problem(model, rows, everywhere, start, 0, Gaussian())
        found = run_inline(Polish(start[None, model.nonlinear], is_brief=True), problem).joined(
            problem
        )
        at_optimum = run_inline(Assess(found), problem)
        if not at_optimum.rss[0] <= problem.rss(start[None])[0]:
            found = start[None]
            at_optimum = run_inline(Assess(found), problem)
        deviation = np.sqrt(at_optimum.rss[0] / max(rows.rows - len(start), 1))
        root = unit_root(problem, found, np.zeros(found.shape, bool))[0]
        least = _EXACT * np.linalg.norm(rows.response * rows.root_weights)
        tolerances = max(_DIGITS * deviation, least) / np.hypot.reduce(
            at_optimum.jacobian[0], axis=0
        )
        short = list(
            map(
                shortened,
                found[0].tolist(),
                np.nan_to_num(tolerances, posinf=0).tolist(),
                strict=True,
            )
        )
        back = np.argsort(order)
        return Estimate(
            self.law, np.array(short)[back], deviation * np.hypot.reduce(root, axis=1)[back]
        )


@portable
@dataclass(frozen=True)
class Law:
    rounded: Estimate
    loose: Estimate  # With its round coefficients free, for `fit`.
    knee: float | None  # Above this, its errors are relative. None if they are all absolute.
    is_trusted: bool  # Otherwise it is held near the target's range.
    leaves_noise: bool = False


@portable
@dataclass(frozen=True)
class Laws(Family):
    inputs: Array  # The features that the laws' inputs are.
    laws: list[Law]

    @property
    def leaves(self) -> list[Node]:
        return [column(f"x{index}") for index in range(len(self.inputs))]

    def features(self, problem: Problem) -> Array:
        return self.inputs[sorted(set().union(*(own.rounded.law.inputs for own in self.laws)))]

    def values(self, estimate: Estimate, inputs: Array) -> Array:
        known = dict(zip(self.leaves, inputs, strict=True))
        return np.broadcast_to(evaluate(estimate.numeric(self.leaves), known), inputs.shape[1])

    def predictions(self, problem: Problem, raw: Array) -> Array:
        predicted = problem.standard(
            np.array([self.values(own.rounded, raw[self.inputs]) for own in self.laws])
        )
        is_trusted = np.array([own.is_trusted for own in self.laws])[:, None]
        return np.where(
            is_trusted, predicted, predicted.clip(*problem.standard(self._limits(problem)))
        )

    def _limits(self, problem: Problem) -> Array:
        ends = (problem.centre + problem.scale * end for end in problem.widened_limits())
        return np.array([shortened(end, problem.scale / 50) for end in ends])

    def refitted(self, problem: Problem) -> Self:
        return self.fitted_to(problem, np.concatenate(problem.split.folds), has_loose=True)

    def fitted_to(self, problem: Problem, rows: Array, has_loose: bool) -> Self:
        inputs = problem.features.raw(rows, self.inputs)
        known = dict(zip(self.leaves, inputs, strict=True))
        roots = problem.root_weights(rows)
        laws = []
        for own in self.laws:
            sizes = (
                np.ones(len(rows))
                if own.knee is None
                else np.hypot(self.values(own.rounded, inputs), own.knee)
            )
            observations = Observations(
                known, problem.target[rows], (1 if roots is None else roots) / sizes
            )
            own = replace(own, rounded=own.rounded.fitted(self.leaves, observations))
            laws.append(
                replace(own, loose=own.loose.fitted(self.leaves, observations))
                if has_loose
                else own
            )
        return replace(self, laws=laws)

    def write(self, problem: Problem, definitions: Definitions) -> list[Written]:
        inputs = [definitions.features[index] for index in self.inputs]
        found = []
        for own in self.laws:
            node = own.rounded.numeric(inputs)
            expression, parameters = own.loose.named(inputs, definitions.taken)
            figures = zip(own.loose.values.tolist(), own.loose.errors.tolist(), strict=True)
            by_name = dict(zip((leaf.value for leaf in parameters), figures, strict=True))
            named = Named(expression, by_name, own.knee is not None, own.leaves_noise)
            size = sum(bool(term.factors) for term in own.rounded.law.terms)
            found.append(
                Written(
                    "law",
                    size,
                    node if own.is_trusted else clipped(node, *self._limits(problem)),
                    named,
                )
            )
        return found
