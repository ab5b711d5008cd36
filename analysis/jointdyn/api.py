"""jointdyn from Python. The names here are also attributes of the package."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jointdyn import progress
from jointdyn.data.prepare import Given, given_tables
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.features.scenarios.section import scenarios
from jointdyn.files import read_json
from jointdyn.inputs import save_inputs
from jointdyn.preflight import Checked, check_study
from jointdyn.study.load import load_study
from jointdyn.study.messages import nearest
from jointdyn.study.parsing import validate
from jointdyn.study.schema import Study
from jointdyn.study.variants import course_fits, fits, override, primary_fit

if TYPE_CHECKING:
    import pymc as pm

    from jointdyn.inference.stored import Fit
    from jointdyn.simulation.trial import Simulated

StudyLike = Study | Mapping[str, Any] | str | os.PathLike[str]


@progress.step("check", "reading the data")
def check(
    study: StudyLike,
    visits: Given | None = None,
    subjects: Given | None = None,
    episodes: Given | None = None,
    *,
    variant: str | None = None,
    scenario: str | None = None,
) -> Checked:
    """Read and check a study's data, and fit nothing. Problems are raised as `InputError`.

    `study` is a study file's path or its content as a mapping. The three tables are
    DataFrames or paths, and replace those that the study names. With `variant` or
    `scenario`, the trial is as that fit reads it.
    """
    tables = given_tables(visits, subjects, episodes)
    loaded = _study(study, tables)
    if variant or scenario:
        return _checked_alone(loaded, _chosen(loaded, variant, scenario)[1], tables)
    return check_study(loaded, tables)


@progress.step("fit", "starting")
def fit(
    study: StudyLike,
    visits: Given | None = None,
    subjects: Given | None = None,
    episodes: Given | None = None,
    *,
    variant: str | None = None,
    scenario: str | None = None,
    cores: int | None = None,
    compare: bool = True,
) -> "Fit":
    """Fit one of a study's models, by default the primary one, in this process. No file is written.

    `variant` or `scenario` names another. `Fit.posterior` is an ArviZ tree. Without `compare`,
    leave-one-out and evidence are skipped.
    """
    tables = given_tables(visits, subjects, episodes)
    loaded = _study(study, tables)
    name, model = _chosen(loaded, variant, scenario)
    checked = _checked_alone(loaded, model, tables)
    for caution in checked.cautions:
        warnings.warn(caution, stacklevel=3)

    from jointdyn.inference.fit import fit_model

    cores = cores or min(os.cpu_count() or 1, model.sampler.chains)
    return fit_model(model, checked.trial, name, cores=cores, compare=compare)


def run(
    study: StudyLike,
    visits: Given | None = None,
    subjects: Given | None = None,
    episodes: Given | None = None,
    *,
    options: Sequence[str] = (),
) -> Path:
    """Run the whole workflow under the current folder, and return the folder of results.

    Unless the study is a file that names its own data, it is first saved in inputs/<name>/ with
    the columns that it uses, so that the command line can repeat the run. Only files that
    an earlier call left there are replaced.
    `options` go to Snakemake.
    """
    from jointdyn.pipeline.launch import launch

    tables = given_tables(visits, subjects, episodes)
    loaded = check(study, visits, subjects, episodes).study
    if isinstance(study, Study | Mapping) or tables:
        study = save_inputs(loaded, tables, Path("inputs", loaded.name))
    results = Path("results", loaded.name).absolute()
    if launch(Path(study), list(options)):
        raise RuntimeError(f"The run did not finish. See the messages above and {results}.")
    return results


def load_fit(folder: str | os.PathLike[str]) -> "Fit":
    """Open a stored fit, such as results/pbc/fits/main."""
    if not Path(folder, "model.json").is_file():
        raise InputError(f"{folder} holds no fit. Give a folder like results/<study>/fits/<fit>.")

    from jointdyn.inference.stored import Fit
    from jointdyn.model.joint import JointModel

    found, manifest = Fit.load(Path(folder)), Path(folder, "../../manifest.json")
    # A fit is not made again when these change, so it is the run that knows them.
    with suppress(OSError, ValueError, KeyError, TypeError):
        run = Study.model_validate(read_json(manifest)["study"])
        if run.name == found.model.study.name:
            update = {"labels": run.labels, "findings": run.findings}
            study = found.model.study.model_copy(update=update)
            return replace(found, model=JointModel(study, found.model.facts))
    return found


@progress.step("pymc_model")
def pymc_model(
    source: "StudyLike | Fit",
    visits: Given | Trial | None = None,
    subjects: Given | None = None,
    episodes: Given | None = None,
    *,
    variant: str | None = None,
    scenario: str | None = None,
) -> "pm.Model":
    """The PyMC model that `fit` would sample, given the same arguments.

    Or else give a `Fit` and its trial, `jointdyn.check(study).trial`. The model then has that fit's
    priors, knots and quadrature, and whatever it took from a first step.
    """
    from jointdyn.features.prediction.new_data import require_same_reading
    from jointdyn.inference.stored import Fit
    from jointdyn.inference.two_step import as_fitted, needs_first_step
    from jointdyn.model.joint import JointModel
    from jointdyn.model.population import Population
    from jointdyn.model.pymc_model import readable_model

    if isinstance(source, Fit):
        if (
            not isinstance(visits, Trial)
            or given_tables(None, subjects, episodes)
            or variant
            or scenario
        ):
            raise InputError("With a fit, give just its trial: `jointdyn.check(study).trial`.")
        require_same_reading(source.model, visits)
        return readable_model(source.population, as_fitted(source, visits))
    if isinstance(visits, Trial):
        raise InputError("With a study, give its tables. A trial goes with a fit.")
    tables = given_tables(visits, subjects, episodes)
    loaded = _study(source, tables)
    _, model = _chosen(loaded, variant, scenario)
    trial = _checked_alone(loaded, model, tables).trial
    if needs_first_step(model, trial):
        raise InputError(
            "approach: a two-step model depends on its first step's estimates. Fit it, and give "
            "that fit with its trial, `jointdyn.check(study).trial`."
        )
    return readable_model(Population(JointModel.for_trial(model, trial)), trial)


@progress.step("simulate")
def simulate(study: StudyLike, **design: Any) -> "Simulated":
    """Draw a trial from a study's model. No file is written.

    Keywords such as `subjects=1000` or `seed=2` replace keys of the `simulation` section, or supply
    them where there is none. `parameters` replaces only the values that it names.
    """
    from jointdyn.simulation.trial import simulate_trial

    content = (study if isinstance(study, Study) else load_study(study)).model_dump()
    stated = content["simulation"] or {}
    parameters = stated.get("parameters", {}) | dict(design.get("parameters", {}))
    content["simulation"] = stated | design | {"parameters": parameters}
    return simulate_trial(validate(content))


def _study(study: StudyLike, tables: Mapping[str, Given]) -> Study:
    if isinstance(study, Study):
        return study
    if isinstance(study, Mapping) and isinstance(study.get("data"), Mapping):
        study = {**study, "data": {**{role: role for role in tables}, **study["data"]}}
    return load_study(study)


def _chosen(study: Study, variant: str | None, scenario: str | None) -> tuple[str, Study]:
    """One of the study's models, with its name."""
    if variant and scenario:
        raise InputError("give `variant` or `scenario`: a scenario varies the primary model.")
    models = fits(study) | course_fits(study)
    if scenario:
        models = {name: one.study for name, one in scenarios(study).items()}
    name = variant or scenario or primary_fit(study)
    if name not in models:
        hint = nearest(name, models) if models else "The study has no `scenarios`."
        raise InputError(f"{'scenario' if scenario else 'variant'}: no fit is {name!r}. {hint}")
    return name, models[name]


def _checked_alone(study: Study, model: Study, tables: Mapping[str, Given]) -> Checked:
    if model.priors.parameters:
        check_study(study, tables)  # A prior may name a parameter of another of the study's fits.
    return replace(check_study(override(model, {"priors.parameters": {}}), tables), study=model)
