"""GMDH as a scikit-learn regressor. Needs the extra `sklearn`."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fitmill.api import discover
from fitmill.gmdh.scope import FEWEST_ROWS
from fitmill.numerics.arrays import Array


class GMDHRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `fitmill.discover`, but by default no rows are held out,
    since scikit-learn users score on their own. `model_` is the result, and `equation_` its text.
    """

    def __init__(
        self,
        method: str = "auto",
        keep: int | None = None,
        layers: int | None = None,
        neuron: str = "quadratic",
        degree: int = 1,
        criterion: str = "regularity",
        folds: int = 5,
        split: str = "random",
        holdout: float = 0.0,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.method = method
        self.keep = keep
        self.layers = layers
        self.neuron = neuron
        self.degree = degree
        self.criterion = criterion
        self.folds = folds
        self.split = split
        self.holdout = holdout
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(
            self, X, y, y_numeric=True, dtype=float, ensure_min_samples=FEWEST_ROWS
        )
        options = self.get_params()
        seed = options.pop("random_state")
        seed = int(seed) if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        inputs = self._columns(X)
        target = "y"
        while target in inputs:
            target += "_"
        # Here NaN is the only missing value, so no number is suspected of standing for one.
        self.model_ = discover(
            inputs | {target: y}, target, inputs=list(inputs), seed=seed, missing="", **options
        )
        self.equation_ = self.model_.equation
        self.feature_importances_ = np.array(
            [self.model_.importance.get(name, 0.0) for name in inputs]
        )
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict(self._columns(validate_data(self, X, dtype=float, reset=False)))

    def _columns(self, X: Array) -> dict[str, Array]:
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])])
        return dict(zip(names, X.T, strict=True))
