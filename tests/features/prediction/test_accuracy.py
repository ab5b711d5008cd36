from dataclasses import replace

import numpy as np
import pytest
from designs import WEIBULL, linear_study, shipped_study, simulated, stated_fit
from scipy import stats
from sksurv import metrics
from sksurv.util import Surv
from workspace import jobs_of

import jointdyn
from jointdyn.assessment.tables import read_table
from jointdyn.data.store import save_trial
from jointdyn.features.prediction import accuracy, dynamic
from jointdyn.features.prediction.figures import write_figures
from jointdyn.features.prediction.folds import folds_of
from jointdyn.features.prediction.scores import FollowUp
from jointdyn.report.page import Report

SECTION = {"prediction": {"landmarks": [1, 9], "horizons": [2], "folds": 2}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The fit without fold 2 is given no association, so its risks are all the same."""
    results, study = (
        tmp_path_factory.mktemp("accuracy"),
        linear_study(subjects=400, dropout_rate=0.2),
    )
    trial = jointdyn.simulate(study | SECTION)
    fit = stated_fit(trial, draws=40)
    blind = stated_fit(simulated(parameters=WEIBULL | {"event.value(y)": 0}), draws=40)
    for name, one in {"main": fit, "1": fit, "2": blind}.items():
        one.save(results / name)
    save_trial(trial.trial, results / "data")
    folds = {name: results / name for name in "12"}
    accuracy.write_accuracy(trial.study, "main", results / "main", results / "data", results, folds)
    return trial, fit, results


def test_scores_are_those_of_the_subjects_at_risk(run):
    trial, _, results = run
    risks, scores = (
        read_table(results / "tables" / f"{name}.csv").query("validation == 'in-sample'")
        for name in ("risks", "accuracy")
    )
    events = trial.trial.events.query("lower > 1")
    assert risks["id"].to_list() == trial.trial.ids[events.index].tolist()
    y = Surv.from_arrays(events["cause"] > 0, events["lower"])
    estimate = scores.set_index(["model", "measure"])["estimate"]
    expected = metrics.cumulative_dynamic_auc(y, y, risks["risk"], [3.0], tied_tol=0)[0][0]
    assert estimate["joint", "auc"] == pytest.approx(expected)
    assert estimate["joint", "brier"] == pytest.approx(
        metrics.brier_score(y, y, 1 - risks["risk"], [3.0])[1][0]
    )
    assert estimate["baseline covariates", "auc"] == 0.5
    ended = events.query("lower <= 3")["cause"]
    counts = scores.iloc[0][["at_risk", "events", "censored"]].to_list()
    assert counts == [len(events), (ended == 1).sum(), (ended == 0).sum()]


def test_each_subject_is_predicted_by_the_fit_that_left_them_out(run):
    trial, _, results = run
    risks = read_table(results / "tables" / "risks.csv").query("validation == 'cross-validated'")
    folds = folds_of(trial.study, trial.trial)
    assert (risks["fold"] == folds[np.searchsorted(trial.trial.ids, risks["id"])]).all()
    spread = risks.groupby("fold")["risk"].std()
    assert spread[1] > 0.1 > 1e-6 > spread[2]
    assert np.ptp(np.bincount(folds, trial.trial.events["cause"])[1:]) <= 1


def test_differences_between_the_folds_fits_do_not_count_as_discrimination(run):
    scores = read_table(run[2] / "tables" / "accuracy.csv")
    blind = scores.query("model == 'baseline covariates' and measure == 'auc'")
    assert blind["estimate"].to_list() == pytest.approx([0.5, 0.5])


def test_no_later_measurement_or_outcome_reaches_a_prediction(run):
    trial = run[0].trial
    known = dynamic.until(trial, np.full(len(trial), 1.0))
    assert set(known.measurements["y"]["time"]) == {0, 0.5, 1}
    assert len(known.events.drop_duplicates()) == 1


def test_the_true_model_is_calibrated(run):
    groups = read_table(run[2] / "tables" / "calibration.csv")
    groups = groups.query("validation == 'in-sample' and model == 'joint'")
    assert len(groups) > 4
    assert groups["predicted"].between(groups["q2.5"], groups["q97.5"]).mean() > 0.7


def test_a_group_without_events_has_an_interval():
    outcomes = FollowUp(np.full(30, 5.0), np.zeros(30, int), 3.0)
    [group] = accuracy._calibration(outcomes, 1, np.full(30, 0.01), np.random.default_rng(1))
    assert (group["q2.5"], group["q97.5"]) == pytest.approx(stats.binomtest(0, 30).proportion_ci())


def test_the_figures_and_the_report(run):
    trial, _, results = run
    levels = write_figures(
        trial.study, "main", results, results / "main", results / "data", results
    )
    assert levels["figures/predictions.csv"] == "patient_level"
    assert levels["figures/calibration.csv"] == "aggregate"
    made = {"job": "step/all", "record": "record.json"}
    provenance = dict.fromkeys([*levels, "tables/accuracy.csv"], made)
    page = Report(trial.study, results, provenance).template("features/prediction/report").section()
    assert "Cross-validated (2 folds)" in page
    assert "In-sample accuracy" in page
    assert "Nobody is at risk at the landmarks 9." in page
    assert page.count("<img") == 3


def test_nothing_is_scored_beyond_follow_up_or_on_some_folds(run):
    trial, fit, _ = run
    few = trial.trial.take(np.arange(60))
    unconverged = replace(fit, diagnostics={"converged": False})
    with pytest.warns(UserWarning, match="did not converge"):
        scores = jointdyn.accuracy(unconverged, few, landmarks=[2], horizons=[2, 3]).scores
    assert (scores["estimate"].isna() == (scores["horizon"] == 3)).all()
    assert not scores["converged"].any()
    assert set(accuracy.assess(trial.study, "main", fit, few, {1: fit}).scores["validation"]) == {
        "in-sample"
    }


def test_a_fold_is_a_job_and_a_new_landmark_refits_none():
    def keys(**changes):
        study = linear_study() | {"prediction": SECTION["prediction"] | changes}
        return {id_: job.key for id_, job in jobs_of(jointdyn.load_study(study)).items()}

    before, after = keys(), keys(landmarks=[2])
    assert {"fold/1", "fold/2"} < before.keys()
    changed = {id_ for id_ in before if before[id_] != after[id_]}
    assert changed == {"accuracy/all", "accuracy_figures/all", "report/all", "manifest/all"}


def test_an_event_between_visits_is_refused():
    with pytest.raises(jointdyn.InputError, match="exact or right-censored"):
        jointdyn.load_study(shipped_study("default") | SECTION)
