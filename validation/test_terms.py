"""Associations' forms, strata, centres and events with no marker, against R and a known truth."""

from pathlib import Path

import multicentre
import pandas as pd
import pytest

import jointdyn

REFERENCE = Path(__file__).parents[1] / "tests" / "reference" / "terms.csv"
PBC = {"visits": "dataset:pbc2", "id": "id", "time": "year", "time_unit": "year"}
PBC |= {"levels": {"drug": ["placebo", "D-penicil"]}, "rules": {"varying_covariate": "first"}}
MADE = {"id": "id", "time": "year", "time_unit": "year"}
HAZARD = {"model": "proportional_hazards", "baseline": "spline"}
FAILURE = {"model": "accelerated_failure_time"}
BILIRUBIN = {"name": "y", "value": "serBilir", "transform": "log"}
BY_CENTRE = {"name": "y", "value": "y", "fixed": "time + time:arm + (1 | centre)"}


def summary(study, *tables):
    fit = jointdyn.fit({"name": "terms"} | study, *tables, cores=1, compare=False)
    found = fit.diagnostics
    print(f"\n{len(found['attempts'])} attempts, least ESS {found['min_ess_bulk']:.0f}")
    assert fit.converged
    return fit.summary.set_index("parameter")


def on_pbc(event, *markers):
    times = {"time": "years", "status": 'status != "alive"'}
    return summary({"data": PBC, "markers": markers, "event": times | event})


def distances(found, name):
    """In the reference's standard errors, or else in posterior SDs."""
    rows = pd.read_csv(REFERENCE).query("fit == @name").set_index("parameter")
    rows = rows.join(found[["q50", "sd"]])
    rows["distance"] = (rows["q50"] - rows["estimate"]) / rows["se"].fillna(rows["sd"])
    print(rows.round(3).to_string())
    return rows["distance"].abs()


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("weibull", FAILURE | {"law": "weibull", "covariates": "age + drug"}),
        ("lognormal strata", FAILURE | {"covariates": "age", "strata": "ascites"}),
        ("cox strata", HAZARD | {"covariates": "age + log(serBilir)", "strata": "hepatomegaly"}),
        (
            "cox by period",
            HAZARD
            | {"covariates": "age + prothrombin + prothrombin:I(time > 3)", "baseline": "piecewise"}
            | {"knots": [1, 2, 3, 4, 6, 8, 10]},
        ),
    ],
)
def test_an_event_with_no_marker_agrees_with_survival(name, event):
    assert (distances(on_pbc(event), name) < 0.5).all()


def test_strata_and_an_interaction_agree_with_jmbayes2():
    event = {"covariates": "age + drug", "strata": "hepatomegaly"}
    found = on_pbc(HAZARD | event | {"association": ["value(y)", "value(y):drug"]}, BILIRUBIN)
    assert (distances(found, "joint strata") < 0.5).all()


@pytest.mark.parametrize(
    ("marker", "published"),
    [
        (
            {"name": "y", "value": 'hepatomegaly == "Yes"', "outcome": "bernoulli"},
            {"expit(value(y))": (3.222, 0.448)},
        ),
        (
            BILIRUBIN | dict.fromkeys(("fixed", "random"), "ns(time, df=2)"),
            {"value(y)": (1.210, 0.108), "slope(y, over=1)": (2.843, 0.636)},
        ),
    ],
    ids=["expit", "last year"],
)
def test_the_forms_of_jmbayes2s_article_agree_with_it(marker, published):
    found = on_pbc(HAZARD | {"covariates": "sex", "association": list(published)}, marker)
    print(found.loc[[f"event.{term}" for term in published], ["mean", "sd"]])
    for term, (mean, sd) in published.items():
        assert abs(found.loc[f"event.{term}", "mean"] - mean) < 0.5 * sd


@pytest.mark.parametrize("centres", multicentre.SIZES)
def test_centres_agree_with_lme4_and_coxme(centres):
    event = HAZARD | {"time": "end", "status": "died", "covariates": "arm + (1 | centre)"}
    study = {"data": MADE, "markers": [BY_CENTRE], "event": event}
    assert (
        distances(summary(study, multicentre.trial(centres, linked=False)), centres) < 0.5
    ).all()


@pytest.mark.parametrize("centres", multicentre.SIZES)
def test_a_trial_from_another_generator_gives_back_its_truth(centres):
    event = {
        "time": "end",
        "status": "died",
        "model": "proportional_hazards",
        "strata": "stage",
        "covariates": "arm + arm:I(time > 2) + (1 | centre)",
        "association": ["value(y, lag=0.5)", "value(y, lag=0.5):arm", "change(y, over=1)"],
    }
    study = {"data": MADE, "markers": [BY_CENTRE], "event": event}
    found = summary(study, multicentre.trial(centres)).loc[list(multicentre.TRUTH)]
    found["distance"] = (found["mean"] - pd.Series(multicentre.TRUTH)) / found["sd"]
    print(found[["mean", "sd", "ess_bulk", "distance"]].round(3).to_string())
    assert (found["distance"].abs() < 3.3).all()
