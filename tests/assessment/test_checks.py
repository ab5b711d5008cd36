"""With the truth for a posterior every check must pass, and with a wrong one it must not."""

from dataclasses import replace

import numpy as np
import pytest
from known_fit import COMPETING, LINEAR, fitted_to, known_fit, study_of
from scipy import stats

from jointdyn.assessment.criteria import data_digests
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.events import survival_table
from jointdyn.assessment.findings import findings_table
from jointdyn.assessment.markers import marker_tables
from jointdyn.assessment.parameters import identification, ranks_table, ratios_table
from jointdyn.model.events.dirichlet_process import LOCATIONS, WEIGHTS
from jointdyn.shipped import shipped
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.findings import Findings
from jointdyn.study.variants import override

HIV = shipped("config/default.yaml").read_text()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def linear():
    return fitted_to(study_of(LINEAR, subjects=1500), noise=0.001)


@pytest.fixture(scope="module")
def competing():
    return fitted_to(study_of(COMPETING, subjects=2000), noise=0.001)


@pytest.fixture(scope="module")
def hiv():
    return fitted_to(study_of(HIV, subjects=300), noise=0.001)


def changed(fitted, **factors):
    posterior = fitted.fit.posterior.copy(deep=True)
    for name, factor in factors.items():
        posterior["posterior"][name].values[:] *= factor
    return Fitted(replace(fitted.fit, posterior=posterior), fitted.trial)


@pytest.mark.parametrize(
    ("study", "marker"), [("hiv", "viral"), ("competing", "flare"), ("competing", "lesions")]
)
def test_residuals_are_standard_normal_when_censored_skewed_or_discrete(
    request, rng, study, marker
):
    tables = marker_tables(request.getfixturevalue(study), marker, rng)
    assert stats.kstest(tables["fitted"]["residual"], "norm").pvalue > 0.01
    middle = tables["qq"].query("abs(normal) < 2")
    np.testing.assert_allclose(middle["q50"], middle["normal"], atol=0.15)


def test_checks_of_a_marker_expose_a_wrong_course_and_a_wrong_law(linear, hiv, rng):
    def p_values(fitted, marker):
        return marker_tables(fitted, marker, rng)["statistics"].set_index("statistic")["p_value"]

    assert p_values(linear, "y")["drift of errors over time"] > 0
    wrong = p_values(changed(linear, **{"y.time": 0.5}), "y")
    assert wrong["drift of errors over time"] == wrong["serial correlation of errors"] == 0
    assert p_values(changed(hiv, **{"viral.delta": -1}), "viral")["skewness of errors"] == 0


def test_sums_of_squares_have_their_expected_sizes(linear, rng):
    squares = marker_tables(linear, "y", rng)["squares"].iloc[0]
    expected = 0.3**2 * len(linear.trial.measurements["y"])
    assert squares["rss_conditional"] == pytest.approx(expected, rel=0.05)
    assert squares["epd_conditional"] == pytest.approx(2 * expected, rel=0.05)


@pytest.mark.parametrize(
    ("study", "estimator", "wrong"),
    [
        ("linear", "Kaplan-Meier", "event.Intercept"),
        ("competing", "Aalen-Johansen", "event.death.baseline.mu"),
        ("hiv", "Turnbull", "event.Intercept"),
    ],
)
def test_the_true_curves_follow_the_nonparametric_ones(request, rng, study, estimator, wrong):
    fitted = request.getfixturevalue(study)
    right, off = (survival_table(x, rng) for x in (fitted, changed(fitted, **{wrong: 1.4})))
    assert set(right["estimator"]) == {estimator}
    tolerance = 0.1 if study == "hiv" else 0.035
    gaps = [np.abs(table["q50"] - table["nonparametric"]).max() for table in (right, off)]
    assert gaps[0] < tolerance < gaps[1] / 2


def test_the_baseline_hazard_and_the_ratios(linear, rng):
    table, shape = linear.model.causes[0].tables(linear, rng)["baseline"], np.exp(0.2)
    level = -2 + 0.8 * linear.trial.measurements["y"]["value"].mean()
    expected = shape * table["time"] ** (shape - 1) * np.exp(level)
    np.testing.assert_allclose(table["q50"], expected, rtol=0.03)  # The stored mean is rounded.
    assert ratios_table(linear.fit)["q50"].tolist() == pytest.approx([np.exp(0.8)], rel=0.002)


@pytest.mark.parametrize(("transform", "rise"), [("log", np.log(2)), ("log10", np.log10(2))])
def test_a_ratio_is_for_a_doubling_and_a_baseline_at_the_average_age(transform, rise, rng):
    study = study_of(LINEAR, subjects=300)
    stated = study.simulation.parameters | {"event.Intercept": -5, "event.age": 0.05}
    changes = {"y.transform": transform, "y.standardise": True, "event.covariates": "age"}
    changes |= {"simulation.covariates": {"age": "normal(60, 9)"}, "simulation.parameters": stated}
    fitted = fitted_to(override(study, changes))
    ratios = ratios_table(fitted.fit).set_index("term")
    assert ratios["change"].tolist() == ["rise", "doubling"] and ratios.loc["age", "rise"] == 10
    assert ratios["q50"].tolist() == pytest.approx(np.exp([0.5, 0.8 * rise]), rel=0.002)
    y = fitted.unscaled("y", fitted.trial.measurements["y"]["value"].mean())
    level = -5 + 0.05 * fitted.trial.covariates["age"].mean() + 0.8 * y
    table, shape = fitted.model.causes[0].tables(fitted, rng)["baseline"], np.exp(0.2)
    expected = shape * table["time"] ** (shape - 1) * np.exp(level)
    np.testing.assert_allclose(table["q50"], expected, rtol=0.05)


def test_findings_are_per_sd_of_each_term(linear, competing):
    time = linear.model.time_scale / 4
    (found,) = findings_table(linear, Findings())["q50"]
    assert found == pytest.approx(0.8 * np.hypot(0.8, 0.2 * time), rel=0.02)
    table = findings_table(competing, Findings())
    assert table["q50"].tolist() == pytest.approx([0.9, 0.5 * 0.6, -0.05, 0.1 * 0.6], rel=0.002)
    assert table["verdict"].tolist() == ["supported", "supported", "negligible", "negligible"]


def test_a_finding_does_not_depend_on_the_markers_units():
    """The same trial, with its marker a hundred times larger."""
    small = study_of(LINEAR, subjects=100)
    parameters = {
        name: 100 * x if name[0] == "y" else x for name, x in small.simulation.parameters.items()
    }
    large = override(small, {"simulation.parameters": parameters | {"event.value(y)": 0.008}})
    first, second = (
        findings_table(fitted_to(study), Findings()).iloc[0] for study in (small, large)
    )
    assert second["q50"] == pytest.approx(first["q50"], rel=1e-6)
    assert second["sd_over_prior"] == pytest.approx(first["sd_over_prior"], rel=1e-6)
    assert second["term_sd"] == pytest.approx(100 * first["term_sd"], rel=1e-6)


def test_a_named_parameter_is_judged_in_its_own_units(linear):
    table = findings_table(linear, Findings(parameters={"y.time": 0.5, "event.value(y)": 0.1}))
    assert table["q50"].tolist() == pytest.approx([0.8, 0.3], rel=0.002)
    assert table["verdict"].tolist() == ["supported", "negligible"]


def test_decay_rates_are_per_day_with_half_lives(hiv, rng):
    tables = hiv.model.markers["viral"].curve.tables(hiv, rng)
    first = tables["rates"].iloc[0]
    rate = np.exp(-1.37 + 0.608 * -0.224)
    assert [first["q50"], first["half_life_q50"]] == pytest.approx(
        [rate, np.log(2) / rate], rel=0.003
    )
    curves = tables["decay"].query("phase == 1")
    by_cd4 = curves.query("against == 'cd4'")
    np.testing.assert_allclose(
        by_cd4["q50"], np.exp(-1.37 + 0.608 * (by_cd4["at"] - 400) / 120), rtol=0.003
    )
    now = curves.query("kind == 'instantaneous'")
    t = now["at"].to_numpy()
    average = np.exp(-1.37 + 0.608 * (-0.224 + 0.00328 * t - 6.96e-6 * t**2))
    np.testing.assert_allclose(
        now["q50"], average * (1 + 0.608 * t * (0.00328 - 13.92e-6 * t)), rtol=0.003
    )


def test_a_rebound_has_no_half_life(hiv, rng):
    rising = changed(hiv, **{f"viral.rate2[{knot}]": -1 for knot in range(3)})
    second = hiv.model.markers["viral"].curve.tables(rising, rng)["rates"].query("phase == 2")
    assert (second["p_positive"] == 0).all() and np.isinf(second["half_life_q50"]).all()


def test_occupied_components_are_those_that_the_times_call_for(rng):
    """Subjects' times fit two of the three heavy components, and none is near the third."""
    study = study_of(HIV, subjects=60)
    lognormal = fitted_to(study)
    event = lognormal.model.study.event.model_copy(
        update={"law": "dirichlet_process", "components": 3}
    )
    model = type(lognormal.model)(
        lognormal.model.study.model_copy(update={"event": event}), lognormal.model.facts
    )
    posterior = lognormal.fit.posterior.copy(deep=True)
    draws = posterior["posterior"]["event.sigma"]
    for name in ("event.tau", "event.concentration"):
        posterior["posterior"][name] = draws
    for key, values in ((WEIGHTS, [0.4, 0.4, 0.2]), (LOCATIONS, [2.9, 3.4, -20])):
        posterior["mixture"][key] = draws.expand_dims(component=3, axis=-1) * 0 + values
    summary = lognormal.fit.summary.drop(columns="parameter").reindex(
        range(len(posterior["posterior"]))
    )
    fit = replace(
        lognormal.fit,
        model=model,
        posterior=posterior,
        summary=summary.assign(parameter=list(posterior["posterior"])),
    )
    tables = fit.model.causes[0].law.tables(Fitted(fit, lognormal.trial), rng)
    assert tables["mixture"]["mean"].tolist() == pytest.approx([2, 0.2])


def test_digests_part_at_the_first_part_whose_data_differ():
    simulated = simulate_trial(study_of(COMPETING, subjects=20))
    fit, trial = known_fit(simulated), simulated.trial
    lesions = trial.measurements["lesions"].assign(value=lambda rows: rows["value"] + 1)
    other = replace(trial, measurements=trial.measurements | {"lesions": lesions})
    first, second = (data_digests(Fitted(fit, x)) for x in (trial, other))
    assert [first[part] == second[part] for part in first] == [True, False, False]


def test_identification(rng):
    a, b, c, noise = rng.standard_normal((4, 2000))
    posterior = {
        "free": 0.1 * a,
        "vague": 0.9 * b,
        "ridge": 0.1 * c,
        "bent": 0.05 * np.exp(c + 0.1 * noise),
    }
    table = identification(posterior, dict.fromkeys(posterior, rng.standard_normal(2000)))
    assert table["verdict"].tolist() == [
        "identified",
        "not identified",
        *["only in combination"] * 2,
    ]


def test_rank_plots_show_a_chain_that_stands_apart(linear):
    fit = changed(linear).fit
    fit.draws("y.sigma")[0] += 1
    summary = fit.summary.assign(r_hat=np.where(fit.summary["parameter"] == "y.sigma", 2, 1))
    table = ranks_table(replace(fit, summary=summary)).query(
        "parameter == 'y.sigma' and chain == 1"
    )
    assert table["count"].tolist() == [0] * 15 + [50] * 5


def test_a_baseline_takes_a_whole_parameter_at_its_average_covariates(rng):
    stated = {f"y.{x}": 0.1 for x in ("sigma", "sd(log_size0)", "sd(log_shrink)", "sd(log_growth)")}
    stated |= {"y.log_size0": 3, "y.log_shrink": 0, "y.log_growth": -1, "y.log_growth:arm[b]": -1}
    stated |= {
        "event.Intercept": 0.5,
        "event.baseline.log_shape": 0,
        "event.value(y.log_growth)": 1,
    }
    study = override(
        study_of(LINEAR),
        {
            "y.mean": "stein_fojo",
            "y.transform": "log",
            "y.parameters": {"growth": {"fixed": "arm"}},
            "event.association": ["value(y.log_growth)"],
            "simulation.covariates": {"arm": {"levels": {"a": 1, "b": 1}}},
            "simulation.parameters": stated,
        },
    )
    fitted = fitted_to(study)
    baseline = fitted.model.causes[0].tables(fitted, rng)["baseline"]
    assert baseline["q50"].to_numpy() == pytest.approx(np.exp(0.5 - 1.5), rel=0.03)
