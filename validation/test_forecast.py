"""Forecasts against what then happened, in simulated trials and in a public one."""

import numpy as np
import pandas as pd
import pytest
import rdata
import yaml
from running_trial import cut_at, event_dates, study_of, whole_trial
from scipy import stats

import jointdyn
from jointdyn.data.sources import locate, raw_files
from jointdyn.shipped import shipped

CUTS, SIZE, EVENTS = 100, 120, 65
STUDY = study_of(events=[EVENTS], enrol={"subjects": SIZE}, success={"events": EVENTS})


def succeeds(visits, subjects, analysis):
    final = cut_at(visits, subjects, analysis + 1e-9)[1]
    arms = (
        stats.CensoredData.right_censored(own["end"], own["died"] == 0)
        for _, own in final.groupby("arm")
    )
    return stats.logrank(*arms, alternative="greater").pvalue < 0.025


def one_cut(seed):
    visits, subjects = whole_trial(seed, SIZE)
    dates = event_dates(subjects)
    nth = dates[EVENTS - 1] if len(dates) >= EVENTS else np.inf
    found = jointdyn.forecast(STUDY, *cut_at(visits, subjects, 18)).models
    found["question"] = found["quantity"] + found["time"].map(" {:g}".format).replace(" nan", "")
    truth = {f"events {time}": (dates <= time).sum() for time in (24, 30)}
    truth |= {f"time_of_event({EVENTS})": nth, "success": succeeds(visits, subjects, min(nth, 200))}
    return found.assign(seed=seed, truth=found["question"].map(truth).astype(float)).dropna(
        subset="truth"
    )


@pytest.fixture(scope="module")
def cuts():
    return pd.concat(map(one_cut, range(CUTS)), ignore_index=True)


def test_90_percent_intervals_cover_and_markers_narrow_the_counts(cuts):
    rows = cuts.dropna(subset="q5")
    rows = rows.assign(
        covers=rows["truth"].between(rows["q5"], rows["q95"]),
        width=rows["q95"] - rows["q5"],
        error=(rows["q50"] - rows["truth"]).abs(),
    )
    table = rows.groupby(["model", "question"]).agg(
        cuts=("covers", "size"),
        converged=("converged", "mean"),
        covers=("covers", "mean"),
        width=("width", "median"),
        error=("error", "median"),
    )
    print(table.round(2).to_string())
    assert table.loc["joint", "covers"].between(0.84, 0.96).all()
    # Of counts. The dates' intervals are not narrower here: see docs/validation.md.
    counts = table["width"].unstack().filter(like="events")
    assert (counts.loc["joint"] < counts.loc["without_markers"]).all()


def test_the_chance_of_success_is_calibrated(cuts):
    rows = cuts.query("question == 'success'")
    brier = ((rows["mean"] - rows["truth"]) ** 2).groupby(rows["model"]).mean()
    joint = rows.query("model == 'joint'")
    thirds = joint.groupby(pd.qcut(joint["mean"], 3))[["mean", "truth"]].mean()
    print(brier.round(3).to_string(), thirds.round(2).to_string(), sep="\n")
    spread = np.sqrt((joint["mean"] * (1 - joint["mean"])).sum())
    assert abs((joint["truth"] - joint["mean"]).sum()) < 3 * spread
    assert brier["joint"] < joint["truth"].var()


def pbc_with_entry(study):
    """The file has no dates. Its ids are in order of entry, and follow-up ended on one day."""
    table = rdata.read_rda(locate(raw_files(study)["visits"]))["pbc2"].astype({"id": int})
    longest = table.groupby("id")["years"].first()[::-1].cummax()
    return table.assign(randomised=longest.max() - table["id"].map(longest))


def test_the_pbc_trial_cut_at_year_8_foretells_its_later_deaths():
    study = yaml.safe_load(shipped("config/pbc.yaml").read_text()) | {"prediction": None}
    try:
        table = pbc_with_entry(jointdyn.load_study(study))
    except jointdyn.InputError as error:
        pytest.skip(f"public data are unavailable: {error}")
    study["forecast"] = {"entered": "randomised", "cutoff": 8, "enrol": {"subjects": 312}}
    study["forecast"] |= {"times": [9, 10, 12, 14], "events": [120]}
    ended = table.drop_duplicates("id").query("status != 'alive'")
    dates = np.sort(ended["randomised"] + ended["years"])
    found = jointdyn.forecast(study, table).models.query("quantity.str.contains('event')")
    happened = np.where(
        found["time"].isna(), dates[119], dates.searchsorted(found["time"], "right")
    )
    found = found.assign(happened=happened)
    print(found.filter(regex="model|quantity|time|q2|q50|q97|extra|happ").round(2).to_string())
    joint = found.query("model == 'joint'")
    assert joint["converged"].all()
    assert joint["happened"].between(joint["q2.5"], joint["q97.5"]).all()
