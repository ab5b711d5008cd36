"""What `check` says of a mean that cannot be used."""

import pytest
from small_trial import checked, refusal, study

from jointdyn.study.variants import fits

RATE = {"a": {"link": "log", "typical": 1e4}, "k": {"link": "log", "typical": 0.1}}


def curve(mean, parameters=RATE, **more):
    return {"mean": mean, "parameters": parameters} | more


@pytest.mark.parametrize(
    ("marker", "words"),
    [
        ({"mean": "stein_fogo"}, "no mean is named 'stein_fogo'. Did you mean 'stein_fojo'"),
        ({"mean": "a * time"}, "list the mean's parameters"),
        (curve("a * eval(k)"), "the only functions are"),
        (curve("a[0] * k"), "it may hold only"),
        (curve("a * max(k)"), "max() takes two"),
        (curve("a * exp(-time)"), "viral.parameters.k: the mean does not use it"),
        (curve("stein_fojo", {"grow": {}}), "viral.parameters.grow: the mean does not use it"),
        (curve("a * exp(-k * time) + plateau"), "plateau"),
        (curve("a * exp(-k * time) * site"), "site is a factor"),
        (curve('a * exp(-k * time * (arm == "C"))'), "arm has no level 'C'"),
        (curve("a * exp(-k * time * (age == 58))"), "ids would be stored"),
        (curve("a * exp(-k * time) * id"), "id"),
        (curve("a * exp(-k * time) * viral"), "viral must be a marker listed before"),
        (curve("a * exp(-k / time)"), "-k / time is not finite at a visit, first at time 0"),
        (curve("a * k * sqrt(100 - time)"), "sqrt(100 - time) is not finite at a time in the fol"),
        (curve("a * (1 - k * time)"), "the log10 of the mean is not finite at a visit"),
        (curve("a * (time > k)"), "makes a jump"),
        (curve("a * exp(-k * time * 1000)"), "nowhere near the measurements"),
        (curve("a * k", RATE | {"k": {"link": "logit", "typical": 2}}), "between 0 and 1"),
        (curve("a * k", RATE | {"k": {"fixed": "time"}}), "baseline covariates only"),
        (curve("a", {"a": {"random": False}}), "none differs between subjects"),
        (curve("a * k", fixed="arm"), "only a linear mean uses it"),
        ({"mean": "claret", "dose": "age"}, "only `mean: one_compartment` uses it"),
        ({"mean": "one_compartment", "dose": "volume"}, "volume is a parameter of this curve"),
        ({"parameters": RATE}, "only a named curve or an expression uses it"),
    ],
)
def test_a_fault_in_a_mean_is_named(marker, words):
    assert words in refusal(viral=marker)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        (["value(viral.k)"], "has no effect 'k'"),
        (["value(cd4.time)"], "Write cd4.time"),
        (["value(viral.log_k)", "viral.log_k"], "already holds"),
        (["slope(viral)"], "does not change with time"),
    ],
)
def test_a_fault_in_an_association_is_named(terms, words):
    assert words in refusal(viral=curve("a * k"), event={"association": terms})


def test_covariates_of_an_expression_are_read():
    found = checked(viral=curve("a * exp(-k * time * cd4 / 300) + age"), event={"covariates": "1"})
    assert {*found.trial.covariates} == {"age", "site"}


def test_variants_change_one_parameter_and_may_leave_another_unused():
    variants = {"viral.mean": ["stein_fojo", "claret"]}
    variants["viral.parameters.growth.fixed"] = ["1", "arm"]
    viral = curve("stein_fojo", {"resistance": {"random": False}})
    marker = fits(study(viral=viral, variants=variants))["claret-arm"].markers[1]
    assert marker.formulas["parameters.growth.fixed"] == "arm"
    assert marker.effect_names == ["log_size0", "log_shrink", "log_growth"]
