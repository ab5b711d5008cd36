"""Associations' forms, and coefficients that vary, against hazards written out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, special
from toy_model import FAILURE, HAZARD, Toy, toy_study, toy_trial

from jointdyn.assessment.wording import term_name
from jointdyn.data.designs import design_problems
from jointdyn.data.trial import Scaling
from jointdyn.inference.target import Target
from jointdyn.model.joint import JointModel
from jointdyn.model.population import one_draw
from jointdyn.model.regression import Rows
from jointdyn.report.equations import Block
from jointdyn.simulation.truth import restated
from jointdyn.study.approach import modelled_event
from jointdyn.study.association import TRANSFORMS, Association, Link, read_term
from jointdyn.study.validation import unsupported

BENT = {"fixed": "time + I(time ** 2) + I((time - 1.5) * (time > 1.5))"}
SUBJECT = 3  # of arm b


def course(toy):
    beta, (level, slope) = toy.p["y.fixed"], toy.effects[:, SUBJECT]
    start, slope = toy.p["y.Intercept"] + level, beta[0] + slope

    def m(t):
        t = max(t, 0)
        return start + slope * t + beta[1] * t**2 + beta[2] * max(t - 1.5, 0)

    return m, lambda t: slope + 2 * beta[1] * max(t, 0) + beta[2] * (t > 1.5)


def forms(toy):
    """Each term, with its coefficient's name where that differs, and its value at a time."""
    (m, dm), age = course(toy), toy.trial.covariates["age"][SUBJECT]

    def average(start, end):
        start = max(start, 0)
        return integrate.quad(m, start, end, points=[1.5])[0] / (end - start) if end > 0 else m(0)

    return {
        "value(y)": m,
        "value(y):arm": m,
        "value(y):I(time > 2)": lambda t: m(t) * (t > 2),
        "y.time:age": lambda t: toy.effects[1, SUBJECT] * age,
        "value(y, lag=0.7)": lambda t: m(t - 0.7),
        "slope(y, lag=0.4)": lambda t: dm(t - 0.4),
        "slope(y, over=1)": lambda t: (m(t) - m(t - 1)) / min(t, 1),
        "slope(y, over=Inf)": lambda t: (m(t) - m(0)) / t,
        "change(y, over=1)": lambda t: m(t) - m(t - 1),
        "change(y)": lambda t: m(t) - m(0),
        "area(y, over=2)": lambda t: average(t - 2, t),
        "area(y, over=1, lag=0.4)": lambda t: average(t - 1.4, t - 0.4),
        "expit(value(y))": lambda t: special.expit(m(t)),
        "exp(y.Intercept)": lambda t: np.exp(toy.effects[0, SUBJECT]),
        "log(value(y))": lambda t: np.log(m(t)),
        "sqrt(abs(value(y)))": lambda t: abs(m(t)) ** 0.5,
        "value(y) ** 2": lambda t: m(t) ** 2,
        "value(y):slope(y)": lambda t: m(t) * dm(t),
        "dexpit(value(y)):slope(y)": lambda t: special.expit(m(t)) * special.expit(-m(t)) * dm(t),
    }


def test_each_form_and_its_integral_are_as_written_by_hand():
    terms = list(forms(Toy(toy_study(marker=BENT))))
    covariates = "arm + arm:I(time > 0.9) + age:time"
    toy = Toy(toy_study(HAZARD | {"association": terms, "covariates": covariates}, BENT))
    toy.p |= {"y.Intercept": np.array(2.5), "y.fixed": np.array([0.3, -0.1, 0.6])}
    names = {"value(y):arm": "value(y):arm[b]"}
    keys = {term: f"event.{names.get(term, term)}" for term in terms}
    toy.p |= {key: np.array(0.0) for key in keys.values()}
    arm, later, by_age = toy.p["event.covariates"]
    age, shape = toy.trial.covariates["age"][SUBJECT], np.exp(toy.p["event.baseline.log_shape"])
    toy.p["event.Intercept"] = np.array(-1.0)
    ends = np.array([0.3, 1.2, 3.5])
    rows = Rows.of(toy.trial.covariates, np.full(3, SUBJECT), ends)
    designs = toy.model.event.survival_designs(rows, 2)
    kinks = [0.4, 0.7, 0.9, 1, 1.4, 1.5, 1.9, 2, 2.2, 2.5, 2.9]
    for term, form in forms(toy).items():

        def hazard(t, form=form):
            g = arm + later * (t > 0.9) + by_age * age * t + 0.2 * form(t)
            return shape * t ** (shape - 1) * np.exp(g - 1)

        found = toy.evaluator.log_survivals(toy.p | {keys[term]: 0.2}, toy.effects, designs)
        expected = [integrate.quad(hazard, 0, end, points=kinks)[0] for end in ends]
        np.testing.assert_allclose(-found[0], expected, rtol=2e-5, err_msg=term)
    cause, block = toy.model.causes[0], Block(toy.model.study, toy.model.facts)
    cause.write(block)
    assert {name for _, name in block._named} >= set(cause.hazard_scale.labels)


def test_acceleration_is_the_second_derivative():
    marker = dict.fromkeys(("fixed", "random"), "time + I(time ** 2)")
    toy = Toy(toy_study(HAZARD | {"association": ["acceleration(y)"]}, marker))
    [feature] = toy.model.causes[0].hazard_scale.features.values()
    design = feature.design(Rows.of(toy.trial.covariates, [0, 1], [1e-9, 2]))
    found = toy.evaluator.of(feature.value)(toy.p, toy.effects, design)
    np.testing.assert_allclose(found, 2 * (toy.p["y.fixed"][1] + toy.effects[2, :2]), rtol=1e-6)


CROSSED = ["value(y)", "value(y):age", "value(y):arm", "value(y) ** 2", "value(y):slope(y)"]


def moved(trial, shift, factor):
    rows = trial.measurements["y"]
    return replace(trial, measurements={"y": rows.assign(value=shift + factor * rows["value"])})


@pytest.mark.parametrize(
    "terms",
    [[*CROSSED, "slope(y)", "change(y, over=1)"], ["area(y):arm"], ["y.time", "y.time:age"]],
)
def test_default_priors_depend_on_no_unit_or_origin(terms):
    """The same draw of each prior gives the same hazards."""
    study, trial = (
        toy_study(HAZARD | {"association": terms, "covariates": "arm + age"}),
        toy_trial(),
    )
    other = moved(trial, 3000, 50)
    found = []
    other = replace(
        other, covariates=trial.covariates.assign(age=12 * trial.covariates["age"] + 900)
    )
    for each, factor in ((trial, 1), (other, 50)):
        toy = Toy(study, each)
        found.append(toy.log_likelihoods()[1])
        assert toy.effects.std() == pytest.approx(factor * Toy(study, trial).effects.std())
    np.testing.assert_allclose(*found, atol=0.06)


@pytest.mark.parametrize(
    "event",
    [
        {"baseline": "piecewise", "covariates": "age + age:ns(time, df=2)"},
        {"covariates": "age * I(time > 1)", "association": ["value(y)", "value(y):I(time > 1)"]},
        {"baseline": "spline", "association": ["value(y)", "value(y):time"]},
    ],
)
def test_a_coefficient_that_varies_with_time_depends_on_no_origin(event):
    trial = toy_trial()
    older = trial.covariates.assign(age=trial.covariates["age"] + 900)
    trials = trial, replace(moved(trial, 3000, 1), covariates=older)
    found = (Toy(toy_study(HAZARD | event), each).log_likelihoods()[1] for each in trials)
    np.testing.assert_allclose(*found, atol=0.06)


def test_every_transform_compiles():
    terms = [f"{name}(value(y))" for name in TRANSFORMS] + ["value(y) ** 0.5:slope(y) ** 2:arm"]
    toy = Toy(toy_study(HAZARD | {"association": terms}))
    assert Target(toy.population, toy.trial).natural().program.in_python == 0


@pytest.mark.parametrize("terms", [["value(y)", "value(y):arm", "change(y):age"], CROSSED])
def test_restated_coefficients_give_the_same_hazards_or_none(terms):
    study = toy_study(HAZARD | {"association": terms})
    trial = toy_trial()
    old, scaled = Toy(study, trial), replace(moved(trial, -1, 0.5), scalings={"y": Scaling(2, 2)})
    new = Toy(study, scaled)
    named = old.population.named({key: value[None] for key, value in old.p.items()})
    named = restated(named, old.model, new.model)
    new.p, new.effects = one_draw(new.population.from_named(named), 0), old.effects / 2
    if terms == CROSSED:
        assert all(np.isnan(x) for name, x in named.items() if name.startswith("event.value"))
    else:
        np.testing.assert_allclose(new.log_likelihoods()[1], old.log_likelihoods()[1], rtol=1e-6)


def test_a_factor_is_coded_as_in_r_and_a_baseline_stands_for_time():
    def names(**event):
        model = JointModel.for_trial(toy_study(HAZARD | event), toy_trial())
        return [x.removeprefix("event.") for x in model.causes[0].hazard_scale.labels]

    assert names(association=["value(y):arm"])[1:] == ["value(y):arm[a]", "value(y):arm[b]"]
    assert names(association=["arm:value(y)", "value(y)"])[1:] == ["value(y)", "value(y):arm[b]"]
    spline = [f"arm[b]:ns(time, df=2)[{at}]" for at in (1, 2)]
    assert names(covariates="arm + arm:ns(time, df=2)") == ["arm[b]", *spline]


def test_an_effect_with_a_colon_in_its_name_is_no_product():
    study = toy_study(HAZARD | {"association": ["y.time:age"]}, {"random": "time + time:age"})
    assert not design_problems(study, toy_trial())
    assert Toy(study).model.causes[0].depends_on == ["y.time:age"]
    marker = {"outcome": "two_part", "zero_random": "time"}
    study = toy_study(HAZARD | {"association": ["y.logit_zero:time:arm"]}, marker)
    assert read_term(study.event.terms[0]) == Association(
        (Link("effect", "y", "logit_zero:time"),), "arm"
    )


def test_a_separate_fit_drops_every_form():
    study = toy_study(HAZARD | {"association": CROSSED}, approach="separate")
    assert modelled_event(study).association == []


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ({"association": ["value(y) * arm"]}, "not an association term"),
        ({"association": ["value(y, lag=-1)"]}, "positive length"),
        ({"association": ["value(y, over=1)"]}, "then lag"),
        ({"association": ["sin(value(y))"]}, "takes only"),
        ({"association": ["value(y):y"]}, "write value(y)"),
        ({"association": ["value(y):slope(y)", "slope(y):value(y)"]}, "repeated"),
        ({"association": ["value(y):I(time > age)"]}, "compare time with a number"),
        ({"association": ["log(slope(y))"]}, "can be negative"),
        ({"association": ["value(y):I(time > 99)", "value(y)"]}, "is constant"),
        ({"association": ["slope(y)", "slope(y, over=1)"]}, "collinear"),
        ({"association": ["acceleration(y)"]}, "the same for every subject"),
        ({"covariates": "arm + arm:log(time)"}, "undefined"),
        ({"covariates": "arm:I(time == 2)"}, "compare time with a number"),
        (FAILURE | {"covariates": "arm:time"}, "baseline covariates only"),
        (FAILURE | {"association": ["y.time:time"]}, "changes over time"),
    ],
)
def test_what_cannot_be_fitted_is_refused(event, words):
    study = toy_study(HAZARD | event)
    assert words in " ".join([*unsupported(study)] or design_problems(study, toy_trial()))


def test_terms_are_put_in_words():
    terms = {
        "value(y, lag=1)": "value of y 1 year earlier",
        "change(y, over=2)": "change in y over the last 2 years",
        "area(y, over=2, lag=1)": "average y over the 2 years to 1 year earlier",
        "expit(value(y)):arm[b]": "expit of the current y \N{MULTIPLICATION SIGN} arm: b",
        "y.time ** 2": "square of the slope of y",
    }
    assert {term: term_name(toy_study(), term) for term in terms} == terms
