"""A prepared trial from the tables that a simulation wrote."""

import tempfile
from pathlib import Path

from jointdyn.data.export import read_export
from jointdyn.data.prepare import prepare
from jointdyn.data.trial import Trial
from jointdyn.study.schema import Study
from jointdyn.study.source import TABLES


def prepare_simulated(study: Study, folder: Path) -> Trial:
    """In a table of our own, a level such as -ve has a guard for spreadsheets."""
    with tempfile.TemporaryDirectory() as plain:
        tables = {}
        for role in (role for role in TABLES if (folder / f"{role}.csv").exists()):
            tables[role] = Path(plain, f"{role}.csv")
            table = read_export(folder / f"{role}.csv", dtype=str, keep_default_na=False)
            table.to_csv(tables[role], index=False)
        return prepare(study, tables)
