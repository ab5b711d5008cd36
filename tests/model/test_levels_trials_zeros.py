"""The ordinal, binomial and two-part outcomes, against SciPy and numerical integration."""

from functools import cache

import numpy as np
import outcomes
import pandas as pd
import pytest
import small_trial
from known_fit import known_fit
from outcomes import LEVELS, MARKERS, TRUTH
from scipy import special, stats
from small_trial import counted, refusal, trial, visits

import jointdyn
from jointdyn.data.sources import data_slice
from jointdyn.data.store import data_digest, load_trial, save_trial
from jointdyn.errors import InputError
from jointdyn.features.treatment.arms import arms_of
from jointdyn.features.treatment.section import Treatment
from jointdyn.features.treatment.standardise import Standardiser
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.tensors import numeric
from jointdyn.simulation.trial import simulate_trial

GRADES = {"outcome": "ordinal", "levels": ["none", "mild", "severe"], "fixed": "time"}
GRADED = ["none", "mild", "severe", "none", "", "mild", "severe", "severe", "none", "mild", "none"]
COUNTS = {"outcome": "binomial", "value": "hits", "trials": "tested", "fixed": "time"}
COUNTED = visits().assign(hits=list("01230123012"), tested=list("33450123444"))
ZEROS = {"outcome": "two_part"}


@cache
def simulated(outcome):
    return simulate_trial(outcomes.study(outcome))


@pytest.mark.parametrize("outcome", MARKERS)
def test_the_likelihood_from_raw_rows_is_scipys(outcome):
    made = simulated(outcome)
    model, effects = made.model, made.effects.to_numpy().T
    model = type(model)(model.study, model.facts | {"y.censored": True})
    found = Evaluator(model).log_likelihoods(made.values, effects, model.data(made.trial, 3))
    expected = [
        outcomes.log_likelihood(outcome, TRUTH[outcome], effects[:, [at]], rows)[0]
        for at, (_, rows) in enumerate(made.visits.groupby("id"))
        if at < 40
    ]
    np.testing.assert_allclose(found.sum(axis=0)[:40], expected, atol=1e-4)


def test_ordinal_densities_hold_in_the_tails_and_draws_follow_them():
    family, p = simulated("ordinal").model.markers["y"].family, {"y.cut": np.array([1.2, 2.0])}
    density, scores = numeric(family.log_density), np.arange(1.0, 5)
    exact = outcomes.level_probabilities(TRUTH["ordinal"], np.array(0.7))
    np.testing.assert_allclose(np.exp(density(p, scores, 0.7, 0.0)), exact)
    gaps = np.log(np.diff(np.exp([-np.inf, 0, 1.2, 2.0])))
    np.testing.assert_allclose(density(p, scores, 900.0, 0.0), [*(gaps - 900), 0], atol=1e-9)
    draws = family.draw(np.random.default_rng(0), p, np.full(20_000, 0.7), 0)
    assert stats.chisquare((draws == scores[:, None]).sum(axis=1), 20_000 * exact).pvalue > 0.01
    assert family.expected(np.array([0.7]), p) == pytest.approx(exact @ scores)


def test_binomial_draws_follow_each_rows_trials():
    family, trials = simulated("binomial").model.markers["y"].family, np.tile([2.0, 7], 10_000)
    draws = family.draw(np.random.default_rng(0), {"y.trials": trials}, np.full(20_000, -0.4), 0)
    for count in (2, 7):
        seen = np.bincount(np.rint(count * draws[trials == count]).astype(int))
        exact = stats.binom.pmf(range(count + 1), count, special.expit(-0.4))
        assert stats.chisquare(seen, 10_000 * exact).pvalue > 0.01


def test_two_part_draws_are_zeros_or_else_the_continuous_law():
    family = simulated("two_part").model.markers["y"].family
    p = {"y.sigma": 0.4, "y.logit_zero": np.full(20_000, -1.0)}
    draws = family.record(np.random.default_rng(0), p, np.full(20_000, 2.0), 0)
    assert stats.binomtest(np.isnan(draws).sum(), 20_000, special.expit(-1)).pvalue > 0.01
    assert stats.kstest(draws[~np.isnan(draws)], stats.norm(2, 0.4).cdf).pvalue > 0.01


def exact_quantities(outcome, p, b, arm, time):
    """By point of the effects."""
    mean = outcomes.course(p, b, arm, np.array([time]))[:, 0]
    if outcome == "ordinal":
        shares = outcomes.level_probabilities(p, mean)
        return {"mean(y)": shares @ [1, 2, 3, 4], "level_3(y)": shares[:, 2]}
    if outcome == "binomial":
        return {"mean(y)": special.expit(mean)}
    odds = outcomes.log_odds_of_zero(p, b, arm, np.array([time]))[:, 0]
    return {"mean(y)": mean, "zero(y)": special.expit(odds)}


@pytest.mark.parametrize(
    ("outcome", "history"),
    [
        ("ordinal", [LEVELS[1], LEVELS[3], LEVELS[2]]),
        ("binomial", [1, 9, 8]),
        ("two_part", ["1.3", "0", "<0.5"]),
        ("two_part", ["0", "0", "0"]),
    ],
)
def test_predictions_are_the_integrals(outcome, history):
    p, fit = TRUTH[outcome], known_fit(simulated(outcome), noise=0)
    new = pd.DataFrame({"id": "n", "arm": "b", "year": [0, 0.5, 1], "y": history, "tested": 10})
    found = jointdyn.predict(fit, new, times=[2], draws=50)
    b, log_weights = outcomes.effects_on_a_grid(p)
    now, later = (
        log_weights + outcomes.log_likelihood(outcome, p, b, new.assign(end=end, died=0))
        for end in (1, 2)
    )
    survival = np.exp(special.logsumexp(later) - special.logsumexp(now))
    assert found.event["mean"].iloc[-1] == pytest.approx(survival, abs=0.02)
    means = found.markers.set_index("quantity")["mean"]
    assert np.isfinite(means).all()
    for name, values in exact_quantities(outcome, p, b, "b", 2).items():
        assert means[name] == pytest.approx(special.softmax(now) @ values, abs=0.04), name


@pytest.mark.parametrize("outcome", ["ordinal", "two_part"])
def test_contrasts_are_the_integrals(outcome):
    made, p = simulated(outcome), TRUTH[outcome]
    arms = arms_of(Treatment(column="arm", reference="a", times=[2]), made.trial)
    standardiser = Standardiser(
        Evaluator(made.model), made.trial, "arm", arms, "y", np.array([2.0]), 2048
    )
    found = standardiser(made.values, np.random.default_rng(0))
    b, log_weights = outcomes.effects_on_a_grid(p)
    exact = exact_quantities(outcome, p, b, "b", 2)
    if outcome == "two_part":
        under = stats.norm.cdf(np.log(0.5), exact["mean(y)"], p["y.sigma"])
        exact["below_limit(y)"] = (1 - exact["zero(y)"]) * under
    for name, values in exact.items():
        assert found[name][1, 0] == pytest.approx(np.exp(log_weights) @ values, abs=0.005), name


@pytest.mark.parametrize("outcome", MARKERS)
def test_a_stored_trial_reads_back(outcome, tmp_path):
    save_trial(prepared := simulated(outcome).trial, tmp_path)
    again = load_trial(tmp_path)
    pd.testing.assert_frame_equal(again.measurements["y"], prepared.measurements["y"])
    assert data_digest(again) == data_digest(prepared)


def test_standardising_leaves_the_zeros_parameters_alone():
    made = simulate_trial(outcomes.study("two_part", 40, {"standardise": True}))
    truth = made.truth.set_index("parameter")["truth"]
    zeros = {name: value for name, value in TRUTH["two_part"].items() if "zero" in name}
    assert truth[list(zeros)].to_dict() == pytest.approx(zeros)
    assert truth["y.sigma"] == pytest.approx(0.4 / made.trial.scalings["y"].scale)


def test_levels_are_read_in_the_stated_order_and_whole_numbers_stand_for_themselves():
    def scores(cells, **keys):
        rows = trial(visits().assign(cd4=cells), cd4=GRADES | keys).measurements["cd4"]
        return rows["value"].tolist()

    assert scores(GRADED) == [1, 2, 3, 3, 1, 2, 1, 1, 2, 3]
    assert scores(GRADED, levels=["severe", "mild", "none"]) == [3, 2, 1, 1, 3, 2, 3, 3, 2, 1]
    numbers = [{"none": "0", "mild": "1.0", "severe": "5", "": "NA"}[x] for x in GRADED]
    assert scores(numbers, levels=[0, 1, 5]) == [0, 1, 5, 5, 0, 1, 0, 0, 1, 5]
    dipstick = [{"none": "-", "mild": "+", "severe": "++", "": ""}[x] for x in GRADED]
    assert scores(dipstick, levels=["-", "+", "++"]) == scores(GRADED)
    cut = {"value": "(cd4 > 0) + (cd4 > 2)", "levels": [0, 1, 2]}
    assert scores(numbers, **cut) == [0, 1, 2, 2, 0, 1, 0, 0, 1, 2]


def test_a_level_that_nobody_has_is_a_caution():
    keys = GRADES | {"levels": ["none", "mild", "moderate", "severe"]}
    assert "never at level moderate" in trial(visits().assign(cd4=GRADED), cd4=keys).cautions[0]


def test_trials_belong_to_the_data():
    once, twice = (
        trial(COUNTED.assign(hits=[0, n] * 5 + [0], tested=2 * n), cd4=COUNTS) for n in (1, 2)
    )
    assert once.measurements["cd4"]["value"].equals(twice.measurements["cd4"]["value"])
    assert data_digest(once) != data_digest(twice)
    slices = [data_slice(small_trial.study(cd4=COUNTS | {"trials": n})) for n in (5, 6)]
    assert slices[0] != slices[1]
    assert counted(trial(COUNTED, cd4=COUNTS), "cd4", "missing") == 1  # 0 of 0


@pytest.mark.parametrize("keys", [{}, {"lower_limit": None, "censored_below": "rna < 50"}])
def test_a_zero_is_exact_and_a_value_under_the_limit_is_not_zero(keys):
    prepared = trial(small_trial.changed((1, "rna", "0")), viral=ZEROS | keys)
    rows = small_trial.rows_of(prepared, "viral", "007")
    assert rows["value"].isna().tolist() == [False, True, False]
    assert rows["censoring"].tolist() == [0, 0, -1]
    assert counted(prepared, "viral", "exactly zero") == 1


def with_cell(table, column, text):
    return table.assign(**{column: table[column].mask(table.index == 1, text)})


@pytest.mark.parametrize(
    ("table", "keys", "column", "words"),
    [
        (
            with_cell(visits().assign(cd4=GRADED), "cd4", "Mild"),
            GRADES,
            "cd4",
            "add it to `levels`",
        ),
        (with_cell(COUNTED, "hits", "4"), COUNTS, "hits", "more successes than trials"),
        (with_cell(COUNTED, "hits", "0.5"), COUNTS, "hits", "not a proportion"),
        (with_cell(COUNTED, "tested", ""), COUNTS, "tested", "Fill it in"),
        (with_cell(COUNTED, "tested", "2.5"), COUNTS, "tested", "whole number"),
        (with_cell(visits(), "cd4", "-1"), ZEROS | {"transform": "log"}, "cd4", "else positive"),
    ],
)
def test_an_impossible_value_is_refused_by_column_and_subject(table, keys, column, words):
    message = refusal(table, cd4=keys)
    assert f"column {column!r}, row 2 (subject '007')" in message and words in message


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (visits().assign(cd4=GRADED), GRADES),
        (COUNTED, COUNTS),
        (with_cell(visits(), "cd4", "0"), ZEROS),
    ],
)
def test_what_has_no_average_is_not_averaged(table, keys):
    repeated = with_cell(table, "day", "0")
    assert "cannot be averaged" in refusal(repeated, cd4=keys, rules={"repeated_visit": "mean"})


@pytest.mark.parametrize(
    ("outcome", "changes", "words"),
    [
        ("ordinal", {"marker": {"levels": None}}, "list them from the lowest"),
        ("ordinal", {"marker": {"levels": ["a", "b"]}}, "bernoulli"),
        ("ordinal", {"marker": {"levels": ["a", "b", "a"]}}, "twice"),
        ("ordinal", {"marker": {"lower_limit": 1}}, "lower_limit"),
        ("ordinal", {"marker": {"zero": "arm"}}, "only `outcome: two_part`"),
        ("ordinal", {"truth": {"y.cut[mild]": 3}}, "must rise"),
        ("binomial", {"marker": {"trials": None}}, "give their number"),
        ("binomial", {"marker": {"trials": "n"}}, "give a law or levels for 'n'"),
        ("two_part", {"marker": {"zero_random": "arm"}}, "zero_random"),
        ("two_part", {"marker": {"zero": "0 + arm"}}, "intercept"),
        ("two_part", {"event": {"model": "general_hazard"}}, r"y.logit_zero\) changes over time"),
        (
            "two_part",
            {"marker": {"zero_random": 0}, "event": {"association": ["y.logit_zero"]}},
            "no random effect|no effect",
        ),
    ],
)
def test_faulty_keys_are_refused(outcome, changes, words):
    with pytest.raises(InputError, match=words):
        simulate_trial(outcomes.study(outcome, **changes))
