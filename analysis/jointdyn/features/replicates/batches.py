"""Running a batch of replicates in one process, and reading the batches back."""

import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import process_time
from typing import Any

import pandas as pd

from jointdyn.assessment.tables import read_table, stack, write_table
from jointdyn.data.export import export_csv
from jointdyn.study.batches import Batched
from jointdyn.study.schema import Study

CONVERGED, NOT_CONVERGED, FAILED = "converged", "not converged", "failed"
OUTCOMES = "outcomes"
# The diagnostics that each replicate keeps among its facts.
GATE = ("max_r_hat", "min_ess_bulk", "min_ess_tail", "divergences")
_LOST = "its batch did not finish"


@dataclass(frozen=True)
class Replicate:
    """All that is kept of one. `facts` are its cells in outcomes.csv."""

    converged: bool
    facts: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


def run_batch(replicate: Callable[[int], Replicate], first: int, last: int, out: Path) -> None:
    """Write outcomes.csv and each named table. A replicate that raises is recorded as failed."""
    rows: list[dict[str, Any]] = []
    tables: dict[str, list[pd.DataFrame]] = {}
    for number in range(first, last + 1):
        started, row = process_time(), dict[str, Any](replicate=number)
        try:
            kept = replicate(number)
        except (MemoryError, OSError):
            raise  # The machine's fault is no result: the next run tries this batch again.
        except Exception as error:
            traceback.print_exc()
            row |= {"status": FAILED, "error": f"{type(error).__name__}: {error}"}
        else:
            row |= {"status": CONVERGED if kept.converged else NOT_CONVERGED, "error": None}
            row |= kept.facts
            for name, table in kept.tables.items():
                tables.setdefault(name, []).append(led_by(table, replicate=number))
        rows.append(row | {"cpu_seconds": round(process_time() - started, 2)})
        print(f"replicate {number}: {row['status']}", file=sys.stderr, flush=True)
    for name, parts in (tables | {OUTCOMES: [pd.DataFrame(rows)]}).items():
        if len(table := stack(parts)):
            export_csv(table, out / f"{name}.csv", simulated=True)


def read_batches(
    folders: Mapping[str, Path], batched: Batched, group: str, name: str = OUTCOMES
) -> pd.DataFrame:
    """One table of a group's batches. The outcomes have a row for every replicate asked for."""
    parts = []
    for label, numbers in batched.batches(group).items():
        if label in folders:
            parts.append(read_table(folders[label] / f"{name}.csv"))
        elif name == OUTCOMES:
            parts.append(pd.DataFrame({"replicate": numbers, "status": FAILED, "error": _LOST}))
    return stack(parts).drop(columns="simulated", errors="ignore")


def led_by(table: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    return table.assign(**labels)[[*labels, *table.columns]]


def write_tables(tables: Mapping[str, pd.DataFrame], out: Path, study: Study) -> None:
    """A summary's tables, but for those with no rows."""
    for name, table in tables.items():
        if len(table):
            write_table(table, out / "tables" / f"{name}.csv", study)
