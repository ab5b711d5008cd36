"""Tables of results: writing, reading, and the round grids that fill them."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jointdyn.data.export import export_csv, read_export
from jointdyn.study.schema import Study

# These hold names, however much one may look like a number.
_LABELS = (
    *("fit", "scenario", "marker", "part", "cause", "id", "parameter", "term"),
    *("arm", "level", "against", "data", "design", "true_fit", "against", "stratum", "centre"),
)


def write_table(table: pd.DataFrame, path: Path, study: Study) -> None:
    export_csv(table, path, simulated=study.data.is_simulated)


def read_table(path: Path) -> pd.DataFrame:
    """An absent table is an empty one."""
    if not path.is_file():
        return pd.DataFrame()
    labels = dict.fromkeys(_LABELS, str)
    return read_export(path, dtype=labels, keep_default_na=False, na_values=[""])


def labelled(table: pd.DataFrame, fit: str, converged: bool) -> pd.DataFrame:
    """With the fit's name and whether it converged in front, and then any marker or cause."""
    leading = ["fit", "converged", *(key for key in ("marker", "cause") if key in table)]
    table = table.assign(fit=fit, converged=converged)
    return table[[*leading, *table.columns.drop(leading)]]


def stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()


def gather(checks: Mapping[str, Path], name: str) -> pd.DataFrame:
    """One table of the checks step, for all of these fits."""
    return stack([read_table(folder / f"{name}.csv") for folder in checks.values()])


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def round_grid(end: float, most: int = 60) -> NDArray[np.float64]:
    """Up to `most` even steps from 0 towards `end`. Being round, none is a patient's own time."""
    step = round_step(end / most)
    return np.array([float(f"{step * at:.10g}") for at in range(int(end / step + 1e-9) + 1)])
