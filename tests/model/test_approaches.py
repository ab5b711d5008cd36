"""The naive, two-step and separate fits, against the HIV model as it is written by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hiv_by_hand import viral_and_event
from scipy import stats
from toy_model import Toy

from jointdyn.model.effects import SD
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.joint import JointModel
from jointdyn.model.known import column
from jointdyn.shipped import shipped
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.load import load_study
from jointdyn.study.variants import fits, override

OF_CD4 = 3  # effects


@pytest.fixture(scope="module")
def joint():
    study = load_study(shipped("config/default.yaml"))
    return Toy(fits(study)["skew_t-dirichlet_process"], simulate_trial(study).trial)


def likelihoods(joint, trial, changes):
    """By factor and subject, at the joint model's values of whatever this one has."""
    model = JointModel.for_trial(override(joint.model.study, changes), trial)
    kept = slice(OF_CD4 if model.known else 0, None)
    p = joint.p | {SD: joint.p[SD][kept]}
    return model, Evaluator(model).log_likelihoods(p, joint.effects[kept], model.data(trial))


def assert_as_by_hand(found, joint, without=()):
    p, knots = joint.p | dict.fromkeys(without, 0.0), joint.model.facts["viral.knots"]
    a, b, log_u = np.split(joint.effects.T, [OF_CD4, 7], axis=1)
    log_u, nu = log_u[:, 0], p["viral.nu"]
    expected = np.concatenate(
        [
            viral_and_event(p, knots, joint.trial, i, a[[i]], b[[i]], np.exp(log_u[[i]]))
            for i in range(len(a))
        ]
    )
    expected += stats.loggamma.logpdf(log_u, nu / 2, np.log(2 / nu))
    expected -= stats.norm.logpdf(log_u, scale=np.sqrt(2 / nu))
    exact = expected > -60  # beyond that, Owen's T has cancelled in the version by hand
    assert exact.sum() > 10
    assert found[exact] == pytest.approx(expected[exact], abs=1e-3)


def with_means(joint, of_cd4=OF_CD4):
    """The trial after a first step whose posterior means are the joint model's own values."""
    named = joint.population.named({key: x[None] for key, x in joint.p.items()})
    columns = {column("mean", label): x[0] for label, x in named.items()}
    effects = zip(joint.model.effect_labels[:of_cd4], joint.effects, strict=False)
    columns |= {column("effect", label): effect for label, effect in effects}
    return replace(joint.trial, covariates=joint.trial.covariates.assign(**columns))


def test_the_naive_fit_is_exact_where_cd4_has_no_error(joint):
    rows = joint.trial.measurements["viral"]
    coefficients = np.r_[joint.p["cd4.Intercept"], joint.p["cd4.fixed"]] + joint.effects[:3].T
    powers = np.vander(rows["time"], 3, increasing=True)
    cd4 = rows.assign(value=(coefficients[rows["subject"]] * powers).sum(axis=1), censoring=0)
    trial = replace(joint.trial, measurements={"cd4": cd4, "viral": rows})
    model, found = likelihoods(joint, trial, {"approach": "naive"})
    assert model.factors == ["viral", "event"]
    assert_as_by_hand(found.sum(axis=0), joint, without=["event.cd4.time"])


def test_the_naive_fit_fills_and_counts_missing_values(joint):
    def table(subject, time, value):
        columns = {"subject": subject, "time": time, "value": value, "censoring": 0}
        return pd.DataFrame(columns).assign(lower_limit=-np.inf, upper_limit=np.inf)

    cd4 = table([0, 0, 0, 2], [10.0, 30, 30, 5], [1.0, 2, 4, 9])
    viral = table([0, 0, 0, 0, 0, 1, 2], [0.0, 10, 15, 30, 90, 7, 5], np.arange(7.0))
    trial = replace(joint.trial.take(np.arange(3)), measurements={"cd4": cd4, "viral": viral})
    model = JointModel.for_trial(override(joint.model.study, {"approach": "naive"}), trial)

    def used(trial):
        return model.data(trial)["markers"]["viral"]["design"]["drivers"]["cd4"]["value"].tolist()

    assert used(trial) == [1, 1, 1.5, 3, 3, 4, 9]
    assert list(model.facts["cd4.sources"].values()) == [3, 1, 2, 1]
    for whole in (trial, model.with_observed(trial)):
        assert used(whole.take(np.array([2, 1, 2]))) == [9, 4, 9]


def test_the_second_step_is_exact_where_the_first_is(joint):
    model, found = likelihoods(joint, with_means(joint), {"approach": "two_step"})
    assert not [x for item in model.parameters for x in item.labels if x.startswith("cd4.")]
    assert_as_by_hand(found.sum(axis=0), joint)
    assert model.facts["kinds"] == joint.model.facts["kinds"]


@pytest.mark.parametrize("term", ["cd4.time", "value(cd4)", "area(cd4)", "slope(viral)"])
def test_the_second_step_plugs_into_hazards(joint, term):
    event = {"lower": "a", "upper": "b", "model": "proportional_hazards", "association": [term]}
    hazards = Toy(override(joint.model.study, {"event": event}), joint.trial)
    _, found = likelihoods(hazards, with_means(hazards), {"approach": "two_step"})
    assert found == pytest.approx(hazards.log_likelihoods()[1:])


@pytest.mark.parametrize("term", ["cd4.time", "cd4.log_sigma"])
def test_the_second_step_plugs_in_own_variability_and_sds_by_arm(joint, term):
    changes = {"cd4.random_sigma": True, "cd4.sd_by": "arm", "event.association": [term]}
    covariates = joint.trial.covariates.assign(arm=lambda x: pd.Categorical(x.index % 2))
    trial = replace(joint.trial, covariates=covariates)
    both = Toy(override(joint.model.study, changes), trial)
    trial = with_means(both, OF_CD4 + 1)
    model = JointModel.for_trial(override(both.model.study, {"approach": "two_step"}), trial)
    p = both.p | {SD: both.p[SD][OF_CD4 + 1 :]}
    found = Evaluator(model).log_likelihoods(p, both.effects[OF_CD4 + 1 :], model.data(trial))
    assert found == pytest.approx(both.log_likelihoods()[1:])


def test_the_separate_fit_has_no_association(joint):
    model, found = likelihoods(joint, joint.trial, {"approach": "separate"})
    assert model.causes[0].depends_on == []
    shared = [f"event.{term}" for term in joint.model.study.event.association]
    assert_as_by_hand(found[1:].sum(axis=0), joint, without=shared)
