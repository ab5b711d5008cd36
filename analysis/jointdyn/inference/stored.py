"""A finished fit, and its folder of plain files. Opening one does not need PyMC."""

import json
import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from jointdyn.data.export import export_csv, read_export
from jointdyn.errors import InputError
from jointdyn.files import atomic, read_json, sha256, write_json
from jointdyn.model.groups import SMALL_WITHHELD
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population
from jointdyn.model.tensors import Array, Arrays
from jointdyn.shown import Brief, Shown, notebook
from jointdyn.study.conditions import rewrite, table_role, withholding
from jointdyn.study.schema import Study
from jointdyn.study.source import SIMULATED

if TYPE_CHECKING:
    from jointdyn.data.trial import Trial

FORMAT = 2
_STUDY_KEYS = {
    *("name", "seed", "data", "markers", "event"),
    *("effects", "approach", "time_scale", "priors"),
}
_FILES = ("posterior.nc", "subjects.nc", "summary.csv", "diagnostics.json", "model.json")
_ENGINE: Any = "h5netcdf"


def variable_name(parameter: str) -> str:
    """NetCDF and xarray keep "/" for groups."""
    return parameter.replace("/", "\N{DIVISION SLASH}")


def model_to_json(model: JointModel) -> dict[str, Any]:
    """Aggregate: a condition that may name subjects is withheld."""
    study = rewrite(_settings(model.study), withholding(model.facts.get("cleared", ())))
    priors = [
        {"parameter": label, "prior": str(prior), "on": parameter.prior_on.get(label)}
        for parameter in model.parameters
        if not parameter.exchangeable
        for label, prior in zip(parameter.labels, parameter.priors, strict=True)
    ]
    return {"format": FORMAT, "study": study, "priors": priors, "facts": model.facts}


def model_from_json(stored: dict[str, Any]) -> JointModel:
    if stored["format"] > FORMAT:
        raise InputError("This fit was stored by a newer jointdyn. Upgrade to open it.")
    return JointModel(Study.model_validate(stored["study"]), stored["facts"])


def _settings(study: Study) -> dict[str, Any]:
    """A table's role stands for its path, which belongs to one machine."""
    settings = study.model_dump(mode="json", include=_STUDY_KEYS)
    return rewrite(
        settings, lambda key, text: text if text == SIMULATED else table_role(key) or text
    )


def _upgraded(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Format 1 lacks the row filters and the seed, which the record of the fit's job holds."""
    posterior = sha256(folder / "posterior.nc")
    for step in ("fit", "scenario", "fold"):
        for path in folder.resolve().parent.parent.glob(f"steps/{step}/*.json"):
            with suppress(ValueError, KeyError):  # A damaged record is none.
                record = read_json(path)
                if any(file["sha256"] == posterior for file in record["outputs"].values()):
                    recorded = record["job"]["study"]
                    return stored | {"study": {key: recorded[key] for key in _STUDY_KEYS}}
    return stored | {"facts": stored["facts"] | {"filters_unknown": True}}


def _require_replaceable(folder: Path) -> None:
    """Only a fit that was saved by hand gives way to another."""
    present = [folder / name for name in _FILES if os.path.lexists(folder / name)]
    if not present:
        return
    parents = folder.resolve().parents
    if (
        any(path.is_symlink() or path.stat().st_nlink > 1 for path in present)
        or any((up / name).exists() for up in parents[:2] for name in ("steps", "manifest.json"))
        or "_store" in (up.name for up in parents)
    ):
        raise InputError(
            f"{folder} holds a run's fit, and is left as it is. Choose another folder."
        )
    try:
        is_fit = {"format", "study", "facts"} <= set(read_json(folder / "model.json"))
    except (OSError, ValueError, TypeError):
        is_fit = False
    if not is_fit:
        raise InputError(
            f"{present[0]} is not part of a saved fit, and is left as it is. Choose another folder."
        )


@dataclass(frozen=True, repr=False)
class Fit(Shown):
    """`posterior` is an ArviZ tree of population draws, and `subjects` is patient-level.

    posterior: the groups `posterior` and `prior` (a variable for each row of `summary`),
        `log_prior` (by parameter key), `sample_stats`, and any `mixture` weights and locations.
    subjects: over thinned draws (`sample`, at `chain` and `draw`), the `effects` and the marginal
        `log_likelihood`; then the leave-one-out results. A fit opened without it can still predict.
    """

    model: JointModel
    posterior: xr.DataTree
    summary: pd.DataFrame
    diagnostics: dict[str, Any]
    subjects: xr.Dataset | None

    @property
    def converged(self) -> bool:
        return self.diagnostics["converged"]

    @cached_property
    def population(self) -> Population:
        return Population(self.model)

    def draws(self, parameter: str, group: str = "posterior") -> Array:
        """By chain and draw."""
        return self.posterior[group][variable_name(parameter)].to_numpy()

    def values(self, chain: Array, draw: Array) -> Arrays:
        """The model's `p` at these draws, with a leading draw axis."""
        named: Arrays = {}
        for parameter in self.model.parameters:
            if parameter.exchangeable:
                named[parameter.key] = self.draws(parameter.key, "mixture")[chain, draw]
            else:
                named |= {label: self.draws(label)[chain, draw] for label in parameter.labels}
        return self.population.from_named(named)

    def thinned_values(self, count: int) -> Arrays:
        """`values` at up to `count` evenly spaced draws, chain after chain, as many from each."""
        chains, length = (self.posterior["posterior"].sizes[axis] for axis in ("chain", "draw"))
        draws = np.unique(np.linspace(0, length - 1, max(count // chains, 1)).round().astype(int))
        return self.values(np.repeat(np.arange(chains), len(draws)), np.tile(draws, chains))

    def plot(self, trial: "Trial", name: str | None = None) -> Any:
        """One of the report's figures, such as "survival". By default it is the findings'."""
        return notebook().plot_fit(self, trial, name)

    def to_arviz(self) -> xr.DataTree:
        """For `az.loo` and `az.compare`: the draws that have each subject's marginal likelihood."""
        if self.subjects is None or "log_likelihood" not in self.subjects:
            raise InputError(
                "This fit has no marginal likelihoods. Fit it with `compare=True`, or open one of "
                "a run's fits/ that has its subjects.nc."
            )
        values = self.subjects["log_likelihood"].astype(float).set_index(sample=["chain", "draw"])
        values = values.unstack("sample").transpose("chain", "draw", "subject")
        posterior = self.posterior["posterior"].to_dataset().sel(draw=values["draw"])
        likelihood = values.to_dataset(name="marginal")
        return xr.DataTree.from_dict({"posterior": posterior, "log_likelihood": likelihood})

    def _brief(self) -> Brief:
        study, sizes = self.model.study, self.posterior["posterior"].sizes
        parts = [study.labels.name(marker.name) for marker in study.markers]
        parts += [study.labels.event()] if study.event else []
        title = (
            f"Fit of {', '.join(parts)}{' (simulated data)' * study.data.is_simulated}: "
            f"{'converged, ' * self.converged}{sizes['chain']} chains of {sizes['draw']:,} draws, "
            f"R-hat up to {self.summary['r_hat'].max():.3f}."
        )
        return Brief(title, self.summary[["parameter", "q50", "q2.5", "q97.5"]], self.converged)

    def save(self, folder: Path | str) -> None:
        """It replaces a fit that was saved there before, but no run's fit and no other file."""
        folder, study = Path(folder), self.model.study
        folder.mkdir(parents=True, exist_ok=True)
        _require_replaceable(folder)
        # The effect of a centre of a few subjects tells of them, so it is kept with theirs.
        shared, private = self.posterior.copy(), {}
        for centres in self.model.centres:
            name = variable_name(centres.key)
            every = self.posterior["mixture"].dataset[name]
            shared[f"mixture/{name}"] = every * ~centres.is_small
            private[name] = (("every_chain", "every_draw", f"{name} centre"), every.to_numpy())
        with ExitStack() as stack:
            # They take their names in reverse order, once all are written.
            def scratch(name: str) -> Path:
                return stack.enter_context(atomic(folder / name))

            write_json(scratch("model.json"), model_to_json(self.model))
            write_json(scratch("diagnostics.json"), self.diagnostics)
            export_csv(self.summary, scratch("summary.csv"), simulated=study.data.is_simulated)
            # Through memory, since HDF5 crashes when a write fails, as on a full disk.
            scratch("posterior.nc").write_bytes(shared.to_netcdf(engine=_ENGINE))
            if self.subjects is not None:
                # Being patient-level, this file can hold the conditions that name subjects.
                whole = self.subjects.assign_attrs(study=json.dumps(_settings(study)))
                scratch("subjects.nc").write_bytes(whole.assign(private).to_netcdf(engine=_ENGINE))
            # Without model.json, a mixture of two fits' files cannot be opened.
            for name in ("model.json", "subjects.nc"):
                (folder / name).unlink(missing_ok=True)

    @classmethod
    def load(cls, folder: Path | str) -> "Fit":
        """Subjects' arrays are read only as far as they are indexed."""
        folder = Path(folder)
        stored, path = read_json(folder / "model.json"), folder / "subjects.nc"
        subjects = xr.open_dataset(path, engine=_ENGINE) if path.exists() else None
        if subjects is not None and subjects.sizes.get("effect") == 0:
            subjects.load()  # HDF5 cannot index an empty array.
        if stored["format"] == 1:
            stored = _upgraded(stored, folder)
        elif subjects is not None and "study" in subjects.attrs:
            stored["study"] = json.loads(subjects.attrs.pop("study"))
        model, posterior = (
            model_from_json(stored),
            xr.load_datatree(folder / "posterior.nc", engine=_ENGINE),
        )
        if model.centres and subjects is None:
            model = JointModel(model.study, model.facts | {SMALL_WITHHELD: True})
        for name in (variable_name(centres.key) for centres in model.centres):
            if subjects is not None:
                shared = posterior["mixture"].dataset[name]
                posterior[f"mixture/{name}"] = shared.copy(data=subjects[name].to_numpy())
                subjects = subjects.drop_vars(name)
        return cls(
            model,
            posterior,
            read_export(folder / "summary.csv", usecols=lambda name: name != "simulated"),
            read_json(folder / "diagnostics.json"),
            subjects,
        )
