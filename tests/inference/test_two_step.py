"""The joining of the two steps, with stand-ins for the sampler."""

from dataclasses import replace

import numpy as np
import pytest
from known_fit import known_fit, study_of

import jointdyn
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.findings import findings_table
from jointdyn.errors import InputError
from jointdyn.features.prediction.api import predict
from jointdyn.inference.stored import Fit
from jointdyn.inference.two_step import in_two_steps
from jointdyn.model.joint import JointModel
from jointdyn.shipped import shipped
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.variants import override


@pytest.fixture(scope="module")
def joint():
    simulated = simulate_trial(study_of(shipped("config/default.yaml").read_text()))
    return Fitted(known_fit(simulated, noise=0), simulated.trial)


def two_steps(joint, unconverged=None):
    """Each step's posterior is the joint model's, for whatever that step has of it."""

    def fit(study, trial, name, **options):
        model = JointModel.for_trial(study, trial)
        subjects = joint.fit.subjects.assign_coords(effect=joint.model.effect_labels)
        missed = unconverged in model.markers
        gate = {"converged": not missed, "divergences": int(missed)}
        return replace(
            joint.fit,
            model=model,
            subjects=subjects.sel(effect=model.effect_labels),
            diagnostics=joint.fit.diagnostics
            | gate
            | {"compile_seconds": 1, "sampling_seconds": 2},
        )

    study = override(joint.model.study, {"approach": "two_step"})
    return in_two_steps(fit, study, joint.trial, "main")


def test_a_stored_fit_knows_what_was_plugged_in(joint, tmp_path):
    two_steps(joint).save(tmp_path)
    again = Fitted(Fit.load(tmp_path), joint.trial)
    assert list(again.model.markers) == ["viral"]

    def loads(fitted):
        design = fitted.model.markers["viral"].curve.design(fitted.visits("viral"))
        return fitted.evaluator.curve("viral", *next(fitted.with_effects(1)), design)

    assert loads(again) == pytest.approx(loads(joint), abs=1e-5)
    found, expected = (findings_table(f, f.model.study.findings) for f in (again, joint))
    assert found["parameter"].tolist() == expected["parameter"].tolist()
    assert np.allclose(found[["mean", "term_sd"]], expected[["mean", "term_sd"]])
    with pytest.raises(InputError, match="takes cd4 as known"):
        predict(again.fit, "new.csv")


@pytest.mark.parametrize("unconverged", ["cd4", "viral", None])
def test_both_steps_must_converge(joint, unconverged):
    fit = two_steps(joint, unconverged)
    assert fit.converged == (unconverged is None)
    assert fit.diagnostics["divergences"] == (unconverged is not None)


def test_only_a_fit_with_its_own_subjects_exports_the_second_step(joint):
    fit = two_steps(joint)
    names = [potential.name for potential in jointdyn.pymc_model(fit, joint.trial).potentials]
    assert names == ["log likelihood of viral", "log likelihood of event"]
    with pytest.raises(InputError, match="Fit it"):
        jointdyn.pymc_model(fit.model.study)
    for unfit in (None, fit.subjects.isel(subject=slice(None, None, -1))):
        with pytest.raises(InputError, match="subjects that it was fitted to"):
            jointdyn.pymc_model(replace(fit, subjects=unfit), joint.trial)
