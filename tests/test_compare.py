"""Comparing fits, against the textbook's F test and statsmodels' likelihoods."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import fitmill
from fitmill import FitJob, InputError
from tests.data import DECAY, decay
from tests.test_groups import stacked
from tests.test_noise import LOG_LINEAR, X, counts, glm
from tests.test_statements import REACTION, reaction

PAIR = stacked(decay()["x"], [decay()["y"], decay(seed=1)["y"] ** 1.03])


def textbook(simpler_rss, fuller_rss, added, dof):
    statistic = (simpler_rss - fuller_rss) / added / (fuller_rss / dof)
    return pytest.approx((statistic, added, dof, stats.f.sf(statistic, added, dof)))


def figures(test):
    return test.statistic, test.dof, test.residual_dof, test.p


@pytest.mark.parametrize(
    ("simpler", "fuller"),
    [
        ("a + b*x", "p + q*x + r*x^2"),
        ("a*exp(-k*x)", "a*exp(-k*x) + c"),
        ("a*exp(-k*x) + c", "b*decay(x, t) + d*decay(x, u) + c"),
        ("c - v*x/(k + x)", "c - t*hill(x, e, n)"),
        ("a*exp(-k*x) + c", "a*exp(-where(g == 0, k, j)*x) + c"),
        ("a*exp(-k*x) + c", 'a*exp(-k*x) + c + d*(site == "north")'),
    ],
)
def test_nested_formulas_get_the_f_test_in_either_order(simpler, fuller):
    data = PAIR | {"site": np.where(PAIR["g"], "north", "south")}
    small, large = (fitmill.fit(data, f"y = {right}") for right in (simpler, fuller))
    expected = textbook(small.rss, large.rss, small.dof - large.dof, large.dof)
    assert figures(fitmill.compare(small, large).f_test) == expected
    assert fitmill.compare(large, small).f_test.fuller == "1"


@pytest.mark.parametrize("other", ["a + b*x + c*x^2 + d*x^3", "a/(1 + k*x) + c", "a/(1 + k*x)"])
def test_other_formulas_are_only_ranked(other):
    verdict = fitmill.compare(fitmill.fit(decay(), f"y = {other}"), fitmill.fit(decay(), DECAY))
    assert verdict.f_test is None
    assert [rank.run for rank in verdict.ranking] == ["2", "1"]


def test_a_fixed_parameter_is_a_special_case_but_not_of_another_fixed_value():
    free, held = (fitmill.fit(decay(), DECAY, fix=fix) for fix in ({}, {"c": 1}))
    assert figures(fitmill.compare(held, free).f_test) == textbook(held.rss, free.rss, 1, 37)
    assert fitmill.compare(fitmill.fit(decay(), DECAY, fix={"c": 2, "k": 1}), held).f_test is None


def test_pooled_shared_and_separate_fits():
    pooled = fitmill.fit(PAIR, DECAY)
    rate, both, level, separate = (
        fitmill.fit(PAIR, DECAY, by="g", shared=names) for names in ("k", "k,c", "a", [])
    )
    assert figures(fitmill.compare(rate, separate).f_test) == textbook(
        rate.rss, separate.rss, 1, 74
    )
    assert figures(fitmill.compare(pooled, rate).f_test) == textbook(pooled.rss, rate.rss, 2, 75)
    assert fitmill.compare(both, level).f_test is None
    whole = fitmill.fit(PAIR, "y = where(g == 0, a, b)*exp(-k*x) + where(g == 0, c, d)")
    assert rate.aicc == pytest.approx(whole.aicc)
    assert "sharing k" in str(fitmill.compare(rate, separate))


def test_counts_get_the_likelihood_ratio():
    data = stacked(X, [counts(0), counts(1)])
    shared, separate = (
        fitmill.fit(data, LOG_LINEAR, by="g", shared=names, noise="poisson") for names in ("b", [])
    )
    groups = np.eye(2)[data["g"]]
    designs = np.c_[groups, data["x"]], np.c_[groups, groups * data["x"][:, None]]
    small, large = (glm(data["y"], sm.families.Poisson(), design) for design in designs)
    test = fitmill.compare(shared, separate).f_test
    assert test.method == "likelihood ratio"
    assert test.p == pytest.approx(stats.chi2.sf(2 * (large.llf - small.llf), 1), rel=1e-5)
    assert (shared.aic, separate.aic) == pytest.approx((small.aic, large.aic))


def test_several_responses_are_tested_by_their_likelihood():
    free, held = (fitmill.fit(reaction(), REACTION, fix=fix) for fix in ({}, {"q": 3.05}))
    ratio = held.aic - free.aic + 2
    assert fitmill.compare(held, free).f_test.p == pytest.approx(stats.f.sf(ratio * 47 / 50, 1, 47))


def test_stored_runs_are_tested_too(client, cli):
    shared = client.run(PAIR, FitJob(formula=DECAY, by="g", shared="k"))
    separate = client.run(PAIR, FitJob(formula=DECAY, by="g"))
    p = fitmill.compare(shared.result, separate.result).f_test.p
    assert cli("runs", "compare", shared.id, separate.id, "--json").json["f_test"]["p"] == p
    assert "F(1, 74) = " in cli("runs", "compare", shared.id, separate.id).out


def test_fits_of_different_readings_are_refused():
    with pytest.raises(InputError, match="different rows"):
        fitmill.compare(fitmill.fit(decay(), DECAY), fitmill.fit(decay(seed=1), DECAY))
