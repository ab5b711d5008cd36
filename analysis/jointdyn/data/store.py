"""A prepared trial as plain files that read back exactly, and as a fingerprint."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from jointdyn.data import paths
from jointdyn.data.export import export_csv
from jointdyn.data.markers import MEASUREMENT_COLUMNS
from jointdyn.data.trial import Count, Scaling, Trial, episodes_of
from jointdyn.errors import InputError
from jointdyn.files import atomic, read_json, write_json

FORMAT_VERSION = 3
_WHOLE_NUMBERS = ("subject", "censoring", "transition")
_STATES = ("state", "next_state")
# About 10 digits: spreadsheets and SAS transport files change the last few of a number's 16.
_BITS = 32


def counts_table(trial: Trial) -> pd.DataFrame:
    """Every row and subject kept or left out. It names no subject."""
    rows = [(count.part, count.what, count.unit, count.number) for count in trial.counts]
    return pd.DataFrame(rows, columns=["part", "what", "unit", "number"])


def save_trial(trial: Trial, folder: Path, *, simulated: bool = False) -> None:
    """Users' text goes in JSON alone, where no spreadsheet can take it for a formula."""
    for name, rows in trial.measurements.items():
        _write_numbers(rows, folder / f"marker-{name}.csv")
    if trial.episodes is not None:
        _write_numbers(_coded(trial.episodes), folder / "events.csv")
    write_json(folder / "cautions.json", {"cautions": list(trial.cautions)})
    counts = counts_table(trial)
    export_csv(counts, folder / "counts.csv", simulated=simulated)
    covariates: dict[Any, dict[str, Any]] = {
        name: {
            "levels": list(column.cat.categories) if column.dtype == "category" else None,
            "values": column.tolist(),
        }
        for name, column in paths.held(trial.covariates).items()
    }
    for name in paths.changing(trial.covariates):
        covariates[name]["at_visits"] = paths.steps_of(trial.covariates, name)[0].at_visits
        covariates[name]["changes"] = paths.records_of(trial.covariates, name).to_dict("list")
    content = {
        "format_version": FORMAT_VERSION,
        "simulated": simulated,
        "markers": list(trial.measurements),
        "has_events": trial.episodes is not None,
        "has_histories": trial.has_histories,
        "states": _states(trial),
        "scalings": {name: asdict(scaling) for name, scaling in trial.scalings.items()},
        "counts": counts.to_dict("records"),
        "conditions": trial.conditions,
        "ids": trial.ids.tolist(),
        "covariates": covariates,
        "calendar": None if trial.calendar is None else trial.calendar.to_dict("list"),
    }
    write_json(folder / "trial.json", content)


def load_trial(folder: Path) -> Trial:
    content = read_json(folder / "trial.json")
    if content["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer jointdyn. Upgrade to read it.")
    covariates = {
        name: np.array(column["values"], float)
        if column["levels"] is None
        else pd.Categorical(column["values"], column["levels"])
        for name, column in content["covariates"].items()
    }
    table = pd.DataFrame(covariates, index=pd.RangeIndex(len(content["ids"])))
    for name, own in content["covariates"].items():
        if "changes" in own:
            table = paths.with_records(table, name, pd.DataFrame(own["changes"]), own["at_visits"])
    episodes = _read_numbers(folder / "events.csv") if content["has_events"] else None
    if episodes is not None and content["format_version"] == 1:
        episodes = episodes_of(episodes)  # That format had a row a subject.
    if episodes is not None and (states := content.get("states")):
        for key in _STATES:
            episodes[key] = pd.Categorical.from_codes(episodes[key].to_numpy(int), states)
    return Trial(
        np.array(content["ids"], dtype=str),
        table,
        {name: _read_numbers(folder / f"marker-{name}.csv") for name in content["markers"]},
        episodes,
        {name: Scaling(**scaling) for name, scaling in content["scalings"].items()},
        tuple(Count(**count) for count in content["counts"]),
        tuple(read_cautions(folder)),
        content.get("conditions", {}),
        content.get("has_histories", False),
        pd.DataFrame(content["calendar"]) if content.get("calendar") else None,
    )


def read_cautions(folder: Path) -> list[str]:
    """A folder of format 1 has none."""
    path = folder / "cautions.json"
    return list(read_json(path)["cautions"]) if path.is_file() else []


def data_digest(trial: Trial) -> str:
    """The same in every file format and row order."""
    digest = hashlib.sha256(json.dumps(trial.ids.tolist()).encode())
    for name, column in paths.held(trial.covariates).items():
        digest.update(json.dumps(name).encode())
        is_factor = column.dtype == "category"
        digest.update(json.dumps(column.tolist()).encode() if is_factor else _rounded(column))
    for name in paths.changing(trial.covariates):
        records, column = paths.records_of(trial.covariates, name), trial.covariates[name]
        levels = list(column.cat.categories) if column.dtype == "category" else None
        at_visits = paths.steps_of(trial.covariates, name)[0].at_visits
        digest.update(json.dumps([name, levels, at_visits]).encode() + _rounded(records))
    for name, rows in trial.measurements.items():
        digest.update(json.dumps([name, len(rows)]).encode())
        values, scaling = rows["value"], trial.scalings.get(name, Scaling())
        if scaling != Scaling():
            # Centring can leave a value that is all rounding error, so move it away from 0.
            values = values + 1 / 3
            digest.update(
                _rounded(pd.Series([scaling.centre / scaling.scale + 1 / 3, scaling.scale]))
            )
        digest.update(_rounded(rows[["subject", "time", "censoring"]].assign(value=values)))
        if further := [*rows.columns.difference(MEASUREMENT_COLUMNS)]:
            digest.update(_rounded(rows[further]))
    if trial.events is not None:
        digest.update(_rounded(trial.events))
    if trial.episodes is not None and (len(trial.episodes) > len(trial) or trial.has_histories):
        digest.update(_rounded(_coded(trial.episodes)) + "\n".join(_states(trial)).encode())
    return digest.hexdigest()


def _states(trial: Trial) -> list[str]:
    if trial.episodes is None or "state" not in trial.episodes:
        return []
    return list(trial.episodes["state"].cat.categories)


def _coded(episodes: pd.DataFrame) -> pd.DataFrame:
    return episodes.assign(**{key: episodes[key].cat.codes for key in _STATES if key in episodes})


def _rounded(numbers: pd.DataFrame | pd.Series) -> bytes:
    mantissa, exponent = np.frexp(numbers.to_numpy(float))
    rounded = np.ldexp(np.round(mantissa * 2.0**_BITS), exponent - _BITS) + 0.0
    return rounded.astype("<f8").tobytes()


def _write_numbers(frame: pd.DataFrame, path: Path) -> None:
    with atomic(path) as scratch:
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), scratch)


def _read_numbers(path: Path) -> pd.DataFrame:
    frame = pyarrow.csv.read_csv(path).to_pandas()
    return frame.astype({name: np.int64 if name in _WHOLE_NUMBERS else float for name in frame})
