"""A finished fit, and its folder of plain files. Opening one needs neither PyMC nor nutpie."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointdyn.data.export import export_csv
from jointdyn.errors import InputError
from jointdyn.files import atomic, read_json, write_json
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population
from jointdyn.model.tensors import Array, Arrays
from jointdyn.study.schema import Study
from jointdyn.study.source import SIMULATED

FORMAT = 1
_STUDY_KEYS = {"name", "data", "markers", "event", "effects", "approach", "time_scale", "priors"}
_ENGINE: Any = "h5netcdf"


def variable_name(parameter: str) -> str:
    """NetCDF and xarray keep "/" for groups."""
    return parameter.replace("/", "\N{DIVISION SLASH}")


def model_to_json(model: JointModel) -> dict[str, Any]:
    study = model.study.model_dump(mode="json", include=_STUDY_KEYS, exclude_unset=True)
    # Paths belong to one machine, and row filters may list ids.
    study["data"] |= dict.fromkeys(("subjects", "visits_where", "subjects_where"))
    study["data"]["visits"] = SIMULATED if model.study.data.is_simulated else ""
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


@dataclass(frozen=True)
class Fit:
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

    def save(self, folder: Path | str) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with atomic(folder / "posterior.nc") as scratch:
            self.posterior.to_netcdf(scratch, engine=_ENGINE)
        if self.subjects is not None:
            with atomic(folder / "subjects.nc") as scratch:
                self.subjects.to_netcdf(scratch, engine=_ENGINE)
        export_csv(
            self.summary, folder / "summary.csv", simulated=self.model.study.data.is_simulated
        )
        write_json(folder / "model.json", model_to_json(self.model))
        write_json(folder / "diagnostics.json", self.diagnostics)

    @classmethod
    def load(cls, folder: Path | str) -> "Fit":
        """Subjects' arrays are read only as far as they are indexed."""
        folder = Path(folder)
        subjects = folder / "subjects.nc"
        return cls(
            model_from_json(read_json(folder / "model.json")),
            xr.load_datatree(folder / "posterior.nc", engine=_ENGINE),
            pd.read_csv(folder / "summary.csv", usecols=lambda name: name != "simulated"),
            read_json(folder / "diagnostics.json"),
            xr.open_dataset(subjects, engine=_ENGINE) if subjects.exists() else None,
        )
