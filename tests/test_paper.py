"""The three examples of Guo, Xia and Zhou, and the operators of their strategy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitmill
from fitmill.curvefit.box import Box
from fitmill.curvefit.es.operators import Mutation, Population, mutate, recombine, reflect
from tests.data import DECAY, EXAMPLES, ROD, ROD_FORMULA, codes, decay, values

MODULUS = {
    "data": EXAMPLES / "youngs_modulus.csv",
    "formula": "F = E*pi*d**2*b*(dn/100)/(8*L*R)",
    "fix": {"d": 0.0005, "b": 0.067, "R": 1.16, "L": 0.96},
}
CAPACITORS = {
    "data": EXAMPLES / "capacitors.csv",
    "formula": 'C = where(wiring == "first", C1, where(wiring == "second", C2,'
    ' where(wiring == "parallel", C1 + C2, C1*C2/(C1 + C2))))',
}
UNIT = {"bounds": {"C1": (0, 1), "C2": (0, 1)}, "generations": 100}
CASES = {
    "modulus": (MODULUS, {"bounds": {"E": (1e11, 3e11)}}, 0.120816917, {"E": 2.142636544e11}),
    "rod": (
        {"data": ROD, "formula": ROD_FORMULA},
        {"bounds": {"y0": (1990, 2010), "a": (0, 1)}},
        0.010507,
        {"y0": 1999.9697, "a": 1.82702768e-5},
    ),
    "three readings": (
        CAPACITORS | {"where": 'wiring != "series"'},
        UNIT,
        8.533333e-7,
        {"C1": 0.20656667, "C2": 0.20506667},
    ),
    "four readings": (CAPACITORS, UNIT, 1.1909516e-6, {"C1": 0.20661307, "C2": 0.20511515}),
}


@pytest.mark.parametrize("method", ["auto", "es"])
@pytest.mark.parametrize("name", CASES)
def test_the_optimum_is_reached_from_twenty_seeds(name, method):
    job, for_es, rss, optimum = CASES[name]
    for seed in range(20):
        fit = fitmill.fit(**job, **(for_es if method == "es" else {}), method=method, seed=seed)
        assert fit.rss == pytest.approx(rss, rel=1e-6)
        assert {name: values(fit)[name] for name in optimum} == pytest.approx(optimum, rel=1e-4)
        assert codes(fit) == []


@pytest.mark.parametrize("method", ["auto", "es"])
def test_the_papers_range_for_the_modulus_is_flagged(method):
    fit = fitmill.fit(**MODULUS, bounds={"E": (1.85e11, 2e11)}, method=method)
    assert codes(fit) == ["at_bound"]
    assert fit.rss == pytest.approx(59.72095, rel=1e-6)
    assert fit.parameters["E"].stderr is None


@pytest.mark.parametrize("mutation", ["cauchy", "gaussian"])
def test_es_derives_a_box_when_given_none(mutation):
    fit = fitmill.fit(decay(), DECAY, method="es", mutation=mutation)
    assert fit.rss == pytest.approx(fitmill.fit(decay(), DECAY).rss, rel=1e-5)


def test_es_says_when_it_stopped_short():
    assert "not_converged" in codes(fitmill.fit(decay(), DECAY, method="es", generations=1))


@given(st.floats(-1e6, 1e6))
def test_reflection_is_a_triangle_wave(value):
    expected = 2 + 3 / np.pi * np.arccos(np.cos((value - 2) * np.pi / 3))
    assert reflect(np.array([value]), Box(np.array([2.0]), np.array([5.0]))) == pytest.approx(
        expected, abs=1e-4
    )


def test_recombination_is_discrete_in_values_and_intermediate_in_steps():
    parents = Population(np.array([[0.0, 0.0], [1.0, 1.0]]), np.array([[2.0, 2.0], [4.0, 4.0]]))
    children = recombine(np.random.default_rng(0), parents, 200)
    assert {tuple(each) for each in children.values} == {(0, 0), (0, 1), (1, 0), (1, 1)}
    assert {tuple(each) for each in children.steps} == {(2, 2), (3, 3), (4, 4)}


@pytest.mark.parametrize(("cauchy", "median_move"), [(True, 1.0), (False, 0.6745)])
def test_mutation_has_the_stated_distributions(cauchy, median_move):
    parents = Population(np.zeros((40_000, 2)), np.ones((40_000, 2)))
    everywhere = Box(np.full(2, -np.inf), np.full(2, np.inf))
    children = mutate(np.random.default_rng(0), parents, Mutation(0.3, 0.4, cauchy), everywhere)
    assert np.cov(np.log(children.steps).T).ravel() == pytest.approx(
        [0.25, 0.16, 0.16, 0.25], rel=0.03
    )
    assert np.median(np.abs(children.values / children.steps)) == pytest.approx(
        median_move, rel=0.03
    )
