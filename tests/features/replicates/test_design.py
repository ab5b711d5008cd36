import math

import pytest
import yaml
from manual import blocks, page
from repeated import REPEATED, repeated
from workspace import jobs_of

from jointdyn.errors import InputError
from jointdyn.features.replicates.design import settle
from jointdyn.features.replicates.section import Replicates
from jointdyn.features.replicates.validation import designs, is_true_model
from jointdyn.preflight import check_study
from jointdyn.shipped import shipped
from jointdyn.study.load import load_study
from jointdyn.study.variants import fits

RATE = math.exp(-2.5)  # Times are exponential.
TWO_FITS = {"variants": {"score.error": ["normal", "student_t"]}}


def batch_keys(study):
    return {i: job.key for i, job in jobs_of(study).items() if job.step == "replicates"}


def settled(**replicates):
    [design] = designs(repeated(**replicates)).values()
    return settle(design.source, design.censored)


def test_more_replicates_sizes_and_fits_leave_every_batch_as_it_was():
    few = batch_keys(repeated({"variants": {"score.error": ["normal"]}}, count=4))
    many = batch_keys(repeated(TWO_FITS, count=6, subjects=[40, 80]))
    assert (len(few), len(many)) == (2, 12)
    assert few.items() <= many.items()


@pytest.mark.parametrize(
    "change", [{"seed": 8}, {"sampler": {"draws": 600}}, {"priors": {"preset": "alvares_rubio"}}]
)
def test_a_change_of_substance_runs_every_batch_again(change):
    assert not batch_keys(repeated()).items() & batch_keys(repeated(change)).items()


def test_follow_up_is_tuned_to_the_share_censored():
    design = settled(censored=[0.7])
    # The reference trial of 5,000 gives a share to 0.007.
    assert math.exp(-RATE * design.source.simulation.follow_up) == pytest.approx(0.7, abs=0.02)
    quartiles = [-math.log(1 - 0.3 * share) / RATE for share in (0.25, 0.5, 0.75)]
    assert design.times == pytest.approx(quartiles, rel=0.15)


def test_dropout_is_tuned_to_the_share_censored_if_it_can_be():
    either = RATE + settled(censored=[0.6], censor_by="dropout_rate").source.simulation.dropout_rate
    assert 1 - RATE / either * (1 - math.exp(-10 * either)) == pytest.approx(0.6, abs=0.02)
    with pytest.raises(InputError, match=r"censors 20% of subjects; the nearest share is 4[345]%"):
        settled(censored=[0.2], censor_by="dropout_rate")


def test_each_generating_model_has_its_own_true_fit():
    heavy = {"score.error": "student_t", "simulation.parameters.score.nu": 4}
    study = repeated(TWO_FITS, generating={"light": None, "heavy": heavy}, subjects=[50])
    true = {
        name: [fit for fit, model in fits(study).items() if is_true_model(model, design.source)]
        for name, design in designs(study).items()
    }
    assert true == {"light-n50": ["normal"], "heavy-n50": ["student_t"]}


def test_a_generating_model_may_drop_a_parameter_and_must_state_the_rest():
    plain = {"event.covariates": "1", "simulation.parameters.event.age": None}
    assert "designs: plain-n40" in str(check_study(repeated(generating={"plain": plain}), {}))
    with pytest.raises(InputError, match=r"generating.heavy: .* give a value for 'score.nu'"):
        check_study(repeated(generating={"heavy": {"score.error": "student_t"}}), {})


@pytest.mark.parametrize(
    ("top", "replicates", "message"),
    [
        ({}, {"count": 5}, "multiple of `batch`, which is 2. Make `count` 6"),
        ({}, {"censored": [35]}, r"censored\[1\]: should be less than 1"),
        ({}, {"subjects": [50, 50]}, "names two designs"),
        ({}, {"generating": {"../up": None}}, "cannot name a design's folder"),
        ({}, {"generating": {"a": {"scor.error": "normal"}}}, "generating.a: .* mean 'score'"),
        ({"variants": {"simulation.subjects": [50, 60]}}, {}, "Use replicates.subjects"),
        (
            {"treatment": {"column": "age", "reference": 0, "times": [1]}},
            {},
            "treatment: a study with `replicates`",
        ),
        ({"event": None}, {"censored": [0.5]}, "no event to censor"),
    ],
)
def test_a_mistake_is_named(top, replicates, message):
    with pytest.raises(InputError, match=message):
        repeated(top, **replicates)


def test_a_real_trial_has_no_replicates():
    with pytest.raises(InputError, match=r"write `simulated` in data\.visits"):
        load_study(yaml.safe_load(REPEATED.replace("visits: simulated", "visits: trial.csv")))


def test_the_manual_has_every_key_and_its_examples_pass_the_check():
    assert all(f"`{key}`" in page("simulation-studies.md") for key in Replicates.model_fields)
    base = yaml.safe_load(shipped("config/simulation_scenario2.yaml").read_text())
    first, second = map(yaml.safe_load, blocks("simulation-studies.md", "yaml"))
    assert first.items() <= base.items()
    assert "designs: general-n500, proportional-n500" in str(
        check_study(load_study(base | second), {})
    )
