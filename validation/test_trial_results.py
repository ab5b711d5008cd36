"""Hazard ratios against Cox's in real trials; and coverage, in trials that NumPy alone draws."""

import os
from functools import cache

import numpy as np
import pandas as pd
import pytest
from designs import linear_study, shipped_study, stated_fit
from scipy import optimize, stats

import jointdyn

TRIALS = int(os.environ.get("TRIALS", "60"))
END, GAP, SHIFT = 3.0, 0.5, 1.0


def cox(time, happened, treated):
    """The log hazard ratio and its standard error, with Breslow's rule for ties."""
    at_risk = [
        len(own) - np.searchsorted(own, time[happened])
        for own in (np.sort(time[~treated]), np.sort(time[treated]))
    ]

    def shares(beta):
        return at_risk[1] / (at_risk[1] + at_risk[0] * np.exp(-beta))

    beta = optimize.brentq(lambda x: treated[happened].sum() - shares(x).sum(), -5, 5)
    return beta, (shares(beta) * (1 - shares(beta))).sum() ** -0.5


REAL = {
    "ddi_vs_ddc": ("drug", "ddC", 18, {}, {}),
    "pbc": ("drug", "placebo", 10, {"fixed": "time + time:drug"}, {"covariates": "drug"}),
    "epilepsy": ("treat", "CBZ", 4, {}, {}),
    "mental": ("treat", "1", 8, {}, {}),
    "oak": ("arm", "Docetaxel", 2, {}, {}),
}


@pytest.mark.parametrize("name", REAL)
def test_the_hazard_ratio_is_within_a_standard_error_of_coxs(name):
    column, reference, end, marker, event = REAL[name]
    section = {"column": column, "reference": reference, "times": [end]}
    study = shipped_study(name) | {"treatment": section}
    study |= {"markers": [study["markers"][0] | marker], "event": study["event"] | event}
    study.pop("labels", None)
    try:
        trial = jointdyn.check(study).trial
    except jointdyn.InputError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip(f"public data are unavailable: {error}")
    table = jointdyn.contrasts(jointdyn.fit(study, cores=1, compare=False), trial, **section).table
    assert table["converged"].all()
    time, cause = (trial.events[key].to_numpy() for key in ("lower", "cause"))
    arm, causes = trial.covariates[column], ["", *study["event"].get("causes", [])]
    ratios = table[table["quantity"].str.startswith("hazard_ratio")]
    for _, row in ratios.iterrows():
        number = causes.index(row["quantity"].removeprefix("hazard_ratio").strip("()"))
        happened = (time <= end) & (cause == number if number else cause > 0)
        pair = arm.isin([reference, row["arm"]]).to_numpy()
        beta, error = cox(time[pair], happened[pair], (arm != reference).to_numpy()[pair])
        apart = (np.log(row["q50"]) - beta) / error
        limits = np.exp(beta + error * np.array([0, -1.96, 1.96])).round(2)
        ours = row[["q50", "q2.5", "q97.5"]].astype(float).round(2).to_list()
        print(
            name,
            row["parameter"],
            ours,
            "Cox",
            limits,
            f"{apart:.2f} SE, check {row['p_check']:.2f}",
        )
        assert abs(apart) < 1


def draw(rng, size, in_event, in_marker, shift=0.0):
    """The hazard is exp(-2.2 - 0.3 arm + 0.8 y), and y is a line. After dropout, y is shifted."""
    level, slope = rng.normal([[1], [0.3]], [[0.8], [0.3]], (2, size))
    slope -= 0.25 * in_marker
    dropout, needed = rng.exponential([[5], [1]], (2, size))
    start, rate = np.exp(-2.2 - 0.3 * in_event + 0.8 * level), 0.8 * slope
    before = start * np.expm1(rate * dropout.clip(max=END)) / rate
    needed = np.where(needed < before, needed, before + (needed - before) * np.exp(-0.8 * shift))
    with np.errstate(divide="ignore"):
        return level, slope, dropout, np.log((1 + rate * needed / start).clip(0)) / rate


@cache
def large_trial(size=1_000_000):
    def arm(*switches):
        return draw(np.random.default_rng(0), size, *switches)

    def log_ratio(other):
        time = np.r_[control, other]
        return cox(time, time <= END, np.arange(2 * size) >= size)[0]

    control, direct, shifted = (arm(*x)[3] for x in ((0, 0), (1, 0), (1, 1, SHIFT)))
    *_, dropout, new = arm(1, 1)
    return {
        "hazard ratio": np.exp(log_ratio(new)),
        "median on control": np.median(control),
        "direct hazard ratio": np.exp(log_ratio(direct)),
        "hazard ratio through y": np.exp(log_ratio(new) - log_ratio(direct)),
        "survival through y": (new > END).mean() - (direct > END).mean(),
        "shifted hazard ratio": np.exp(log_ratio(shifted)),
        "shifted mean": -0.25 * END + SHIFT * (np.minimum(dropout, new) < END).mean(),
    }


def estimates(seed, size=200):
    rng, treated = np.random.default_rng(seed), np.arange(size) % 2
    level, slope, dropout, death = draw(rng, size, treated, treated)
    followed = np.minimum(np.minimum(death, dropout), END)
    subjects = pd.DataFrame({"id": range(size), "followed": followed, "died": death == followed})
    subjects["arm"] = np.array(["control", "new"])[treated]
    who, visit = np.nonzero(followed[:, None] >= GAP * np.arange(END / GAP + 1))
    y = level[who] + slope[who] * GAP * visit + rng.normal(0, 0.4, len(who))
    visits = pd.DataFrame({"id": who, "year": GAP * visit, "y": y})
    section = {"column": "arm", "reference": "control", "times": [END], "mediation": True}
    section["tipping"] = {"shift": "y", "by": [SHIFT]}
    event = {"time": "followed", "status": "died", "model": "proportional_hazards"}
    study = {
        "name": "coverage",
        "seed": seed,
        "data": {"id": "id", "time": "year", "time_unit": "year"},
        "markers": [{"name": "y", "value": "y", "fixed": "time + time:arm"}],
        "event": event | {"covariates": "arm", "association": ["value(y)"]},
    }
    fit = jointdyn.fit(study, visits, subjects, cores=1, compare=False)
    found = jointdyn.contrasts(fit, jointdyn.check(study, visits, subjects).trial, **section)
    return chosen(found)


def chosen(found):
    """In the order of `large_trial`."""
    rows = [
        found.table.query("primary"),
        found.arms.query("quantity == 'median_time' and arm == 'control'"),
        found.mediation.query("quantity == 'hazard_ratio'"),
        found.mediation.query("quantity == 'survival' and path == 'indirect'"),
        *([found.tipping.query("shift > 0")] if len(found.tipping) else []),
    ]
    table = pd.concat([x[["q2.5", "q50", "q97.5", "converged"]] for x in rows], ignore_index=True)
    return table.assign(flagged=rows[0]["p_check"].item() < 0.01)


def test_at_the_true_parameters_each_path_is_the_large_trials():
    event = {"model": "proportional_hazards", "covariates": "arm", "association": ["value(y)"]}
    stated = {"event.Intercept": -2.2, "event.baseline.log_shape": 0, "event.value(y)": 0.8}
    stated |= {"event.arm[new]": -0.3, "y.time:arm[new]": -0.25, "y.corr(Intercept, time)": 0}
    arms = {"arm": {"levels": {"control": 1, "new": 1}}}
    made = jointdyn.simulate(
        linear_study(event, stated, {"fixed": "time + time:arm"}, covariates=arms)
    )
    section = {"column": "arm", "reference": "control", "times": [END], "mediation": True}
    found = jointdyn.contrasts(stated_fit(made, draws=40), made.trial, **section)
    ours, truth = chosen(found)["q50"], [*large_trial().values()][:5]
    print(ours.round(4).to_list(), np.round(truth, 4))
    assert ours.to_list() == pytest.approx(truth, rel=0.01)


def test_the_intervals_cover_the_large_trials_values():
    truth = pd.Series(large_trial())
    found = pd.concat([estimates(seed).set_axis(truth.index) for seed in range(1, TRIALS + 1)])
    found["truth"] = truth
    found["covers"] = found["truth"].between(found["q2.5"], found["q97.5"])
    summary = found.groupby(level=0, sort=False).agg(
        truth=("truth", "first"),
        estimate=("q50", "median"),
        sd=("q50", "std"),
        covered=("covers", "sum"),
        converged=("converged", "sum"),
        flagged=("flagged", "sum"),
    )
    print(summary.round(3).to_string())
    assert (summary["covered"] >= stats.binom.ppf(0.002, TRIALS, 0.95)).all()
    assert summary["flagged"].max() <= stats.binom.ppf(0.998, TRIALS, 0.01)
    error = 1.25 * summary["sd"] / np.sqrt(TRIALS)
    assert (abs(summary["estimate"] - summary["truth"]) < 3.5 * error).all()
