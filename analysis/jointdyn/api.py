"""jointdyn from Python. The names here are also attributes of the package."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from jointdyn.data.formats import Request, cell_text, from_frame
from jointdyn.data.grid import plain_name
from jointdyn.data.prepare import Given, used_columns
from jointdyn.data.sources import baseline_columns, raw_files
from jointdyn.errors import InputError
from jointdyn.features.scenarios.section import every_fit, scenarios
from jointdyn.files import atomic, write_text
from jointdyn.preflight import Checked, check_study
from jointdyn.study.load import load_study
from jointdyn.study.messages import nearest
from jointdyn.study.schema import Study
from jointdyn.study.variants import course_fits, fits, override, primary_fit

if TYPE_CHECKING:
    from jointdyn.inference.stored import Fit

StudyLike = Study | Mapping[str, Any] | str | os.PathLike[str]


def check(study: StudyLike, visits: Given | None = None, subjects: Given | None = None) -> Checked:
    """Read and check a study's data, and fit nothing. Problems are raised as `InputError`.

    `study` is a study file's path or its content as a mapping. `visits` and `subjects` are
    DataFrames or paths, and replace the tables that the study names.
    """
    tables = _tables(visits, subjects)
    return check_study(_study(study, tables), tables)


def fit(
    study: StudyLike,
    visits: Given | None = None,
    subjects: Given | None = None,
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
    tables = _tables(visits, subjects)
    loaded = _study(study, tables)
    models = fits(loaded) | course_fits(loaded)
    if variant and scenario:
        raise InputError("give `variant` or `scenario`: a scenario varies the primary model.")
    if scenario:
        models = {name: one.study for name, one in scenarios(loaded).items()}
    name = variant or scenario or primary_fit(loaded)
    if name not in models:
        hint = nearest(name, models) if models else "The study has no `scenarios`."
        raise InputError(f"{'scenario' if scenario else 'variant'}: no fit is {name!r}. {hint}")
    if models[name].priors.parameters:
        check_study(loaded, tables)  # A prior may name a parameter of another of the study's fits.
    trial = check_study(override(models[name], {"priors.parameters": {}}), tables).trial

    from jointdyn.inference.fit import fit_model

    cores = cores or min(os.cpu_count() or 1, models[name].sampler.chains)
    return fit_model(models[name], trial, name, cores=cores, compare=compare)


def run(
    study: StudyLike,
    visits: Given | None = None,
    subjects: Given | None = None,
    *,
    options: Sequence[str] = (),
) -> Path:
    """Run the whole workflow under the current folder, and return the folder of results.

    Unless the study is a file that names its own data, it is first saved in inputs/<name>/ with
    the columns that it uses, so that the command line can repeat the run.
    `options` go to Snakemake.
    """
    from jointdyn.pipeline.launch import launch

    tables = _tables(visits, subjects)
    loaded = check(study, visits, subjects).study
    if isinstance(study, Study | Mapping) or tables:
        study = _save_inputs(loaded, tables, Path("inputs", loaded.name))
    results = Path("results", loaded.name).absolute()
    if launch(Path(study), list(options)):
        raise RuntimeError(f"The run did not finish. See the messages above and {results}.")
    return results


def load_fit(folder: str | os.PathLike[str]) -> "Fit":
    """Open a stored fit, such as results/pbc/fits/main."""
    if not Path(folder, "model.json").is_file():
        raise InputError(f"{folder} holds no fit. Give a folder like results/<study>/fits/<fit>.")

    from jointdyn.inference.stored import Fit

    return Fit.load(Path(folder))


def _tables(visits: Given | None, subjects: Given | None) -> dict[str, Given]:
    given = {"visits": visits, "subjects": subjects}
    return {role: table for role, table in given.items() if table is not None}


def _study(study: StudyLike, tables: Mapping[str, Given]) -> Study:
    if isinstance(study, Study):
        return study
    if isinstance(study, Mapping) and isinstance(study.get("data"), Mapping):
        study = {**study, "data": {**{role: role for role in tables}, **study["data"]}}
    return load_study(study)


def _save_inputs(study: Study, tables: Mapping[str, Given], folder: Path) -> Path:
    content = study.model_dump(mode="json", exclude_defaults=True)
    paths = {role: file.path for role, file in raw_files(study).items() if file.path}
    for role, table in {**paths, **tables}.items():
        if isinstance(table, pd.DataFrame):
            content["data"][role] = f"{role}.parquet"
            with atomic(folder / f"{role}.parquet") as scratch:
                _used_part(table, study).to_parquet(scratch, index=False)
        else:
            content["data"][role] = os.path.relpath(Path(table).resolve(), folder.resolve())
    write_text(folder / "study.yaml", yaml.safe_dump(content, sort_keys=False, allow_unicode=True))
    return folder / "study.yaml"


def _used_part(frame: pd.DataFrame, study: Study) -> pd.DataFrame:
    studies = [study, *every_fit(study).values()]
    names = {plain_name(n) for s in studies for n in (*used_columns(s), *baseline_columns(s))}
    used = from_frame(frame, Request("", "", names)).cells
    # Parquet has no column of mixed type.
    return used.apply(lambda cells: cells.map(cell_text) if cells.dtype == object else cells)
