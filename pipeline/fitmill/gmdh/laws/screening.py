"""What a new column would take off a residual, beyond what the present constants can."""

import numpy as np

from fitmill.numerics.arrays import Array, zeroed

_INDEPENDENT = 1e-9  # The least share of a column's squares that must be its own.
_RANK = 1e-7


class Residual:
    def __init__(self, residual: Array, absorbers: Array) -> None:
        """`absorbers`, (columns, rows), may be added to any new column at no cost."""
        absorbers = zeroed(absorbers / np.hypot.reduce(absorbers, axis=1, keepdims=True))
        _, singular, basis = np.linalg.svd(absorbers, full_matrices=False)
        self.basis = basis[singular > _RANK]
        residual = zeroed(residual)
        self.values = residual - (self.basis @ residual) @ self.basis
        self.squares = float(self.values @ self.values) or np.inf
        self._probes = np.vstack([self.values, self.basis])

    def products(self, stems: Array, atoms: Array) -> tuple[Array, Array]:
        """For each stem times each atom: the share of the RSS it takes, and its coefficient."""
        shape = len(self._probes), len(stems), len(atoms)
        weighted = (self._probes[:, None] * stems).reshape(-1, stems.shape[1])
        along = (weighted.astype(atoms.dtype, copy=False) @ atoms.T).reshape(shape)
        sizes = np.square(stems, dtype=atoms.dtype) @ np.square(atoms).T
        own = sizes - np.einsum("psa,psa->sa", along[1:], along[1:])
        least = max(_INDEPENDENT, 1e3 * np.finfo(atoms.dtype).eps)
        coefficients = zeroed(np.where(own > least * sizes, along[0] / own, 0))
        return zeroed(coefficients * along[0] / self.squares), coefficients

    def pairs(self, firsts: Array, seconds: Array) -> Array:
        """The share that each row of `firsts` takes, together with the same row of `seconds`."""
        one = firsts @ self._probes.T
        two = seconds @ self._probes.T
        size_one = np.vecdot(firsts, firsts) - np.vecdot(one[:, 1:], one[:, 1:])
        size_two = np.vecdot(seconds, seconds) - np.vecdot(two[:, 1:], two[:, 1:])
        overlap = np.vecdot(firsts, seconds) - np.vecdot(one[:, 1:], two[:, 1:])
        rest = two[:, 0] - overlap / size_one * one[:, 0]
        gains = one[:, 0] ** 2 / size_one + rest**2 / (size_two - overlap**2 / size_one)
        return zeroed(gains / self.squares)


def worth(shares: Array, rows: int) -> Array:
    """What taking those shares of the RSS is worth, in the units of prices."""
    return np.asarray(-rows * np.log(np.maximum(1 - shares, 1e-12)))
