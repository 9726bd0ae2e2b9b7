"""The fast parts of GMDH, each held against the plain way to do the same."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitmill
from fitmill import DiscoverJob
from fitmill.gmdh.criteria import CRITERIA, judge
from fitmill.gmdh.gauss_jordan import solve
from fitmill.gmdh.networks.moments import moments
from fitmill.gmdh.splits import divide
from fitmill.gmdh.top_k import best_of, best_overall
from fitmill.kinds.registry import prepare
from fitmill.numerics.sweep_operator import Sweep
from fitmill.tables.sources import as_table
from tests.data import friedman

SEEDS = st.integers(0, 10_000)


def lstsq(terms, y):
    return np.linalg.lstsq(terms, y)[0]


def gram_of(terms, y):
    both = np.column_stack([terms, y])
    return (both.T @ both)[:, :, None]


def quadratic(u, v):
    return np.column_stack([np.ones_like(u), u, v, u * v, u**2, v**2])


@given(SEEDS, st.integers(1, 7), st.booleans())
def test_the_solver_agrees_with_lstsq(seed, size, dependent):
    rng = np.random.default_rng(seed)
    systems = rng.normal(size=(4, 30, size + 2))
    if dependent:
        systems[:, :, 0] = systems[:, :, 1] - 2 * systems[:, :, -1]
    scales, y = 10 ** rng.uniform(-6, 6, size + 2), rng.normal(size=30)
    found = solve(np.concatenate([gram_of(each * scales, y) for each in systems], axis=2))
    for terms, coefficients in zip(systems, found.T, strict=True):
        assert terms @ (coefficients * scales) == pytest.approx(terms @ lstsq(terms, y), abs=1e-8)
        assert np.count_nonzero(coefficients) == np.linalg.matrix_rank(terms)


@given(SEEDS, st.lists(st.integers(0, 5), max_size=12))
def test_a_sweep_agrees_with_lstsq(seed, toggles):
    rng = np.random.default_rng(seed)
    terms, y = rng.normal(size=(30, 6)), rng.normal(size=30)
    sweep = Sweep(gram_of(terms, y)[:, :, 0])
    for index in toggles:
        sweep.toggle(index)
    assert sweep.coefficients()[sweep.chosen] == pytest.approx(lstsq(terms[:, sweep.chosen], y))


@given(st.lists(st.lists(st.integers(0, 9), min_size=1), min_size=1), st.integers(1, 12))
def test_top_k_agrees_with_a_stable_sort(units, keep):
    every, rankings = [], []
    for scores in units:
        names = np.arange(len(every), len(every) + len(scores))[None]
        rankings.append(best_of(np.array(scores, float), names, names, keep))
        every += scores
    assert (
        best_overall(rankings, keep).members[:, 0].tolist()
        == np.argsort(every, kind="stable")[:keep].tolist()
    )


@given(SEEDS, st.booleans(), st.booleans())
def test_moments_give_each_pairs_normal_equations(seed, within, weighted):
    rng = np.random.default_rng(seed)
    left, right, y = rng.normal(size=(3, 20)), rng.normal(size=(4, 20)), rng.normal(size=20)
    roots = rng.random(20) if weighted else np.ones(20)
    sums = moments(left, None if within else right, y, roots if weighted else None)
    expected = gram_of(
        quadratic(left[0], (left if within else right)[2]) * roots[:, None], y * roots
    )
    assert sums.gram(np.array([0]), np.array([2]), 6) == pytest.approx(expected)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_criteria_agree_with_their_definitions(criterion):
    rng = np.random.default_rng(0)
    terms, y = quadratic(*rng.normal(size=(2, 50))), rng.normal(size=50)
    a, b = slice(30), slice(30, None)
    wa, wb, ww = (lstsq(terms[rows], y[rows]) for rows in (a, b, slice(None)))
    ya, yb, yw = terms @ wa, terms @ wb, terms @ ww
    swapped = np.mean(np.concatenate([(y - yb)[a], (y - ya)[b]]) ** 2)
    expected = {
        "regularity": np.mean((y - ya)[b] ** 2),
        "symmetric_regularity": swapped,
        "kfold": swapped,
        "stability": np.mean((y - ya) ** 2),
        "symmetric_stability": np.mean([(y - ya) ** 2, (y - yb) ** 2]),
        "unbiased_outputs": np.mean((ya - yb)[b] ** 2),
        "symmetric_unbiased_outputs": np.mean((ya - yb) ** 2),
        "unbiased_coefficients": np.sum((wa - wb) ** 2),
        "noise_immunity": np.mean(((yw - ya) * (yb - yw))[b]),
        "symmetric_noise_immunity": np.mean((yw - ya) * (yb - yw)),
    }
    scores, _ = judge(criterion, np.array([gram_of(terms[rows], y[rows]) for rows in (a, b)]))
    assert scores[0] == pytest.approx(expected[criterion])


@given(SEEDS, st.sampled_from(["random", "interleaved", "last"]), st.integers(3, 60))
def test_a_split_keeps_groups_whole_and_leaves_no_part_empty(seed, order, count):
    groups = np.repeat(np.arange(count), np.random.default_rng(seed).geometric(0.1, count) ** 2)
    split = divide(groups, order, [2 / 3, 1 / 3], 0.2, seed)
    parts = [set(groups[rows]) for rows in (*split.folds, split.held_out)]
    assert all(parts)
    assert sum(map(len, parts)) == count
    assert order != "last" or min(parts[-1]) > max(parts[0] | parts[1])


@pytest.mark.parametrize(
    ("method", "rows", "inputs"), [("mia", 3000, 7), ("ria", 3000, 7), ("mia", 1000, 258)]
)
def test_layers_agree_with_one_lstsq_a_pair(method, rows, inputs):
    data, options = friedman(rows, inputs), {"method": method, "keep": 6, "layers": 5}
    model = fitmill.discover(data, "y", **options)
    problem = prepare(DiscoverJob(target="y", **options), as_table(data)).problem
    (a, b), y = problem.split.folds, data["y"]
    low, high = (problem.centre + problem.scale * end for end in problem.widened_limits())
    originals = [values for name, values in data.items() if name != "y"]
    pairs = combinations(originals, 2)
    assert len(model.models) >= 3
    first = quadratic(*(data[name] for name in model.models[0].importance))
    refitted = np.maximum(first @ lstsq(first, y), 0)
    assert model.pick(0).predict(data) == pytest.approx(refitted, abs=1e-6)
    for layer in model.models:
        fits = [(terms := quadratic(u, v)) @ lstsq(terms[a], y[a]) for u, v in pairs]
        ranked = sorted(fits, key=lambda each: np.mean((each - y)[b] ** 2))
        assert layer.error == pytest.approx(np.mean((ranked[0] - y)[b] ** 2), rel=1e-7)
        survivors = [np.clip(each, low, high) for each in ranked[:6]]
        pairs = combinations(survivors, 2) if method == "mia" else product(survivors, originals)


def test_combi_finds_the_best_subset_of_each_size():
    data = friedman(300, 7)
    model = fitmill.discover(data, "y", method="combi")
    a, b = prepare(DiscoverJob(target="y", method="combi"), as_table(data)).problem.split.folds
    y = data.pop("y")

    def error(names):
        terms = np.column_stack([np.ones(300), *(data[name] for name in names)])
        return np.mean((terms[b] @ lstsq(terms[a], y[a]) - y[b]) ** 2)

    assert model.candidates == 2**7 - 1
    for size, found in enumerate(model.models, 1):
        assert tuple(found.importance) == min(combinations(data, size), key=error)
        assert found.error == pytest.approx(error(found.importance))
