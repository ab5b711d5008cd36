import pytest
from small_trial import changed, study, visits

from jointdyn.errors import InputError
from jointdyn.features.scenarios.section import scenarios
from jointdyn.preflight import check_study
from jointdyn.study.association import Link, links_of
from jointdyn.study.load import load_study
from jointdyn.study.variants import course_fits, fits

GENERAL = {"model": "general_hazard", "baseline": "lognormal"}
CAUSES = {"status": None, "causes": {"a": "died == 1", "b": "died == 2"}}
DECAY = {"mean": "biexponential"}


@pytest.mark.parametrize(
    ("part", "keys", "reason"),
    [
        ("event", GENERAL | {"association": ["value(cd4)"]}, "needs proportional_hazards"),
        ("event", {"time_scale_covariates": "arm"}, "only general_hazard"),
        ("event", {"tie_scales": True}, "only general_hazard"),
        ("event", GENERAL | {"tie_scales": True, "time_scale_covariates": "age"}, "both scales"),
        ("event", GENERAL | {"baseline": "spline"}, "needs proportional_hazards"),
        ("event", {"model": "general_hazard", "time_scale_covariates": "age"}, "is identified"),
        ("event", CAUSES | {"model": "accelerated_failure_time"}, "cause-specific hazards"),
        ("event", CAUSES | {"time": None, "lower": "a", "upper": "b"}, "last visit without it"),
        ("event", {"status": None}, "The file has time."),
        ("event", {"law": "dirichlet_process"}, "takes `baseline`"),
        ("event", {"decrease_from": "first"}, "only `first_decrease`"),
        ("event", {"covariates": "time", "model": "general_hazard"}, "baseline covariates only"),
        ("event", {"association": ["value(cd5)"]}, "Did you mean 'cd4'?"),
        ("event", {"association": ["cd4"]}, "not an association term"),
        ("cd4", {"outcome": "poisson", "error": "skew_t"}, "cd4.error: a poisson outcome"),
        ("viral", {"outcome": "bernoulli"}, "viral.lower_limit: a bernoulli outcome"),
        ("cd4", {"first_rate": "age"}, "only `mean: biexponential`"),
        ("cd4", {"name": "viral"}, "two are named"),
        ("cd4", {"name": "event"}, "a meaning of its own"),
        ("viral", DECAY | {"random": "1"}, "only a linear mean"),
        ("viral", DECAY | {"standardise": True}, "do not standardise"),
        ("viral", DECAY | {"first_rate": "cd4 * arm"}, "can only be added"),
        ("viral", DECAY | {"first_rate": "viral"}, "listed before"),
        ("priors", {"parameters": {"cd4.time": "normal(0)"}}, "normal(mean, sd)"),
    ],
)
def test_an_unsupported_combination_is_refused_with_its_reason(part, keys, reason):
    with pytest.raises(InputError) as caught:
        study(**{part: keys})
    assert reason in str(caught.value)


@pytest.mark.parametrize(
    "event",
    [
        {"model": "general_hazard", "tie_scales": True},
        {"model": "general_hazard", "time_scale_association": ["cd4.time"]},
        GENERAL | CAUSES | {"time_scale_covariates": "age", "entry": "start"},
    ],
)
def test_identified_general_hazards_pass(event):
    assert study(event=event).event.model == "general_hazard"


def test_a_biexponential_effect_follows_the_link():
    event = {"association": ["viral.log_rate1"]}
    assert study(viral=DECAY, event=event).event.association == ["viral.log_rate1"]
    with pytest.raises(InputError, match="Did you mean 'rate1'"):
        study(viral=DECAY | {"rate_link": "identity"}, event=event)


AFT = {"model": "accelerated_failure_time", "association": []}
DECREASE = {"time": None, "status": None, "first_decrease": "cd4"}
# A section, its keys with the ignored one last, and a change that gives that key a use.
IGNORED = [
    ("event", {"knots": 3}, {"event.baseline": "spline"}),
    ("event", {"law": "lognormal"}, {f"event.{key}": x for key, x in AFT.items()}),
    ("event", AFT | {"baseline": "weibull"}, {"event.model": "proportional_hazards"}),
    ("event", AFT | {"components": 8}, {"event.law": "dirichlet_process"}),
    ("event", {"association": [], "tie_scales": True}, {"event.model": "general_hazard"}),
    ("event", DECREASE | {"decrease_fraction": 0.2}, {"event.decrease_from": "confirmed"}),
    ("cd4", {"tails": "visit"}, {"cd4.error": "student_t"}),
    ("cd4", {"error": "skew_normal", "tails": "subject"}, {"cd4.error": "skew_t"}),
    ("cd4", {"outcome": "poisson", "error": "skew_t"}, {"cd4.outcome": "continuous"}),
    ("cd4", {"at_limit": "measured"}, {"cd4.lower_limit": 100}),
    ("viral", {"knots": 3}, {"viral.mean": "biexponential"}),
    ("viral", DECAY | {"random": "1"}, {"viral.mean": "linear"}),
]


@pytest.mark.parametrize(("part", "keys", "use"), IGNORED)
def test_an_ignored_key_is_refused_unless_a_variant_or_scenario_uses_it(part, keys, use):
    with pytest.raises(InputError, match=rf"^{part}\.{list(keys)[-1]}: .* Remove the key\.$"):
        study(**{part: keys})
    assert len(fits(study(**{part: keys}, variants={"model": {"as": {}, "other": use}}))) == 2
    assert len(scenarios(study(**{part: keys}, scenarios={"other": use}))) == 1


def test_a_value_that_only_a_scenario_sets_must_have_a_use_there():
    with pytest.raises(InputError, match=r"cd4\.tails: .* \(In scenario each\.\)"):
        study(
            variants={"cd4.error": ["normal", "student_t"]},
            scenarios={"each": {"cd4.tails": "visit"}},
        )


def test_a_key_kept_for_another_variant_does_not_reach_the_model():
    event = GENERAL | {"association": [], "time_scale_covariates": "arm"}
    models = {"event.model": ["general_hazard", "proportional_hazards"]}
    general, plain = fits(study(event=event, variants=models)).values()
    assert "arm" in general.event.formulas.values()
    assert "arm" not in plain.event.formulas.values()


def test_courses_kept_for_a_linear_variant_are_fitted():
    means = {"viral.mean": ["biexponential", "linear"]}
    [alone] = course_fits(study(viral=DECAY | {"courses": ["constant"]}, variants=means)).values()
    assert alone.markers[0].formulas == {"fixed": "1", "random": "1"}


def test_a_study_written_out_in_full_states_defaults_that_it_does_not_use():
    assert load_study(study().model_dump()).markers == study().markers


def test_beyond_limit_needs_a_limit_in_the_study_or_in_a_cell():
    halved = {"beyond_limit": "half_limit"}
    with pytest.raises(InputError, match=r"cd4\.beyond_limit: no limit is stated"):
        check_study(study(cd4=halved), {"visits": visits()})
    trial = check_study(study(cd4=halved), {"visits": changed((0, "cd4", "<100"))}).trial
    assert trial.measurements["cd4"]["value"].min() == 50
    limited = study(cd4=halved, scenarios={"limited": {"cd4.lower_limit": 160}})
    assert len(check_study(limited, {"visits": visits()}).trial) == 5


def test_association_terms():
    assert links_of(["cd4.I(time ** 2.0)"]) == [Link("effect", "cd4", "I(time ** 2.0)")]
    assert links_of(["area( cd4 )"]) == [Link("area", "cd4")]
