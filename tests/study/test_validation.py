import pytest
from small_trial import study

from jointdyn.errors import InputError
from jointdyn.study.association import parse_term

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
        ("event", CAUSES | {"time": None, "lower": "a", "upper": "b"}, "exact or right-censored"),
        ("event", {"status": None}, "The file has time."),
        ("event", {"law": "dirichlet_process"}, "takes `baseline`"),
        ("event", {"decrease_from": "first"}, "only `first_decrease`"),
        ("event", {"covariates": "time"}, "baseline covariates only"),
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


def test_association_terms():
    assert parse_term("cd4.I(time ** 2.0)") == ("effect", "cd4", "I(time ** 2.0)")
    assert parse_term("area( cd4 )") == ("area", "cd4", None)
