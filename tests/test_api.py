import contextlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytensor
import pytest
import xarray as xr
from manual import blocks
from workspace import tiny_visits

import jointdyn
from jointdyn.model.population import Population
from jointdyn.model.validation import check_start
from jointdyn.pipeline import launch


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """The names left by the examples of docs/python.md. The workflow is only planned."""
    folder, names, real = tmp_path_factory.mktemp("note book"), {}, launch.launch
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "launch", lambda study, options: real(study, [*options, "-n"]))
        tiny_visits().assign(secret="x").to_csv("visits.csv", index=False)
        exec("".join(blocks("python.md", "python")), names)
    return names | {"folder": folder}


def test_a_dataframe_gives_arviz_objects(notebook):
    fit = notebook["fit"]
    assert isinstance(fit.posterior, xr.DataTree) and fit.converged
    assert float(notebook["table"].loc["score.time", "mean"]) == pytest.approx(-0.2, abs=0.06)
    assert notebook["again"].posterior["posterior"].equals(fit.posterior["posterior"])


def test_arviz_agrees_with_our_own_leave_one_out(notebook):
    fit, loo, ranking = (notebook[name] for name in ("fit", "loo", "ranking"))
    ours = fit.subjects["elpd_loo"]
    assert loo.n_data_points == len(ours)
    np.testing.assert_allclose(loo.elpd_i.sel(subject=ours["subject"]), ours, atol=0.25)
    assert loo.elpd == pytest.approx(float(ours.sum()), abs=0.5)
    assert set(ranking.index) == {"joint", "separate"}
    tree, one = fit.to_arviz(), fit.subjects.isel(sample=-7)
    at = {"chain": int(one["chain"]), "draw": int(one["draw"])}
    np.testing.assert_array_equal(tree["log_likelihood"]["marginal"].sel(at), one["log_likelihood"])
    assert tree["posterior"]["score.time"].sel(at) == fit.draws("score.time")[*at.values()]
    with pytest.raises(jointdyn.InputError, match="compare=True"):
        replace(fit, subjects=None).to_arviz()


def test_a_fit_shows_itself_briefly_and_says_if_it_did_not_converge(notebook):
    fit = notebook["fit"]
    assert len(repr(fit)) < 1000 and repr(fit).startswith("Fit of symptom score, death: converged")
    assert fit._repr_html_().count("<tr>") == len(fit.summary)
    summary = fit.summary.assign(parameter="<script>")
    stuck = replace(fit, summary=summary, diagnostics={"converged": False})
    assert repr(stuck).startswith("NOT CONVERGED") and "NOT CONVERGED" in stuck._repr_html_()
    assert "<script>" not in stuck._repr_html_()


def test_a_fit_draws_the_reports_figures(notebook):
    figure, fit, trial = (notebook[name] for name in ("figure", "fit", "trial"))
    assert figure.get_supylabel() == "Probability of being alive"
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(jointdyn.InputError, match="the trial that was fitted"):
        fit.plot(trial.take(np.arange(5)))


def test_a_study_and_its_fit_export_one_pymc_model(notebook):
    model, fitted, fit = (notebook[name] for name in ("model", "fitted", "fit"))
    assert set(fit.summary["parameter"]) < set(model.named_vars) == set(fitted.named_vars)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        point = model.initial_point()
        assert -np.inf < model.compile_logp()(point) == fitted.compile_logp()(point)
    with pytest.raises(jointdyn.InputError, match="give just its trial"):
        jointdyn.pymc_model(fit, notebook["visits"])


def test_run_saves_inputs_that_the_command_line_can_repeat(notebook):
    inputs = notebook["folder"] / "inputs" / "notebook"
    expected = jointdyn.check(notebook["study"], notebook["visits"]).digest
    assert jointdyn.check(inputs / "study.yaml").digest == expected
    assert "secret" not in pd.read_parquet(inputs / "visits.parquet")
    assert notebook["report"] == notebook["folder"] / Path("results/notebook/report.html")


@pytest.mark.parametrize(("unit", "per_month"), [("day", 365.25 / 12), ("year", 1 / 12)])
def test_another_time_unit_gives_the_same_inference_converted(notebook, unit, per_month):
    visits, study = notebook["visits"].copy(), notebook["study"]
    visits[["month", "followed"]] *= per_month
    study = study | {"data": study["data"] | {"time_unit": unit}}
    ours = jointdyn.fit(study, visits, compare=False).summary.set_index("parameter")
    theirs = notebook["fit"].summary.set_index("parameter")
    names = [name for name in theirs.index if name.startswith("score.") or "score" in name]
    factor = [per_month if name in ("score.time", "score.sd(time)") else 1 for name in names]
    ours, theirs = ours.loc[names].mul(factor, axis=0), theirs.loc[names]
    error = np.hypot(ours["mcse_mean"], theirs["mcse_mean"])
    assert (abs(ours["mean"] - theirs["mean"]) < 4 * error).all()
    np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.15)


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_start_that_is_not_finite_names_the_term_and_the_subjects(notebook):
    checked = jointdyn.check(notebook["study"], notebook["visits"])
    # No file gives this, since `check` refuses it first.
    checked.trial.episodes.loc[2, ["free_until", "stop", "transition"]] = 0.0, 0.0, 1
    with pytest.raises(jointdyn.InputError, match=r"event is not finite.*subjects 'ZQX-7003'\."):
        check_start(Population(notebook["fit"].model), checked.trial)


def test_wrong_names_are_refused(notebook, tmp_path):
    with pytest.raises(jointdyn.InputError, match="Did you mean 'main'"):
        jointdyn.fit(notebook["study"], notebook["visits"], variant="man")
    with pytest.raises(jointdyn.InputError, match="holds no fit"):
        jointdyn.load_fit(tmp_path)
