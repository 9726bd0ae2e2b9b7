"""Neighbouring residuals show a pattern, however fine, and noise alone seldom does."""

import numpy as np
import pytest

from fitmill.numerics.neighbours import neighbours_agree

TABLES, ROWS = 200, 500


def share_with_a_pattern(residuals, inputs):
    return neighbours_agree(residuals, inputs, ROWS).mean()


@pytest.mark.parametrize("along", [0, 1, 2])
def test_a_fine_sawtooth_shows_along_any_input(along):
    rng = np.random.default_rng(along)
    inputs = rng.uniform(0, 20, (3, ROWS))
    residuals = inputs[along] % 1 - 0.5 + rng.normal(0, 0.2, (TABLES, ROWS))
    assert share_with_a_pattern(residuals, list(inputs)) == 1


@pytest.mark.parametrize("levels", [5, 50, 10**9])
@pytest.mark.parametrize("is_uneven", [False, True])
def test_noise_seldom_shows_one_with_replicates_or_uneven_scatter(levels, is_uneven):
    rng = np.random.default_rng(levels)
    inputs = rng.integers(levels, size=(2, ROWS)) / levels
    residuals = rng.normal(0, np.exp(4 * inputs[0] * is_uneven), (TABLES, ROWS))
    # With five levels, the noisiest level's mean all but decides, and chance has a longer tail.
    limit = 0.03 if is_uneven and levels == 5 else 0.01
    assert share_with_a_pattern(residuals, list(inputs)) <= limit
