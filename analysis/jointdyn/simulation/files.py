"""A simulated trial on disk: the workflow's step, and what `jointdyn simulate` writes."""

from pathlib import Path

import yaml

from jointdyn.data.export import export_csv
from jointdyn.files import write_text
from jointdyn.simulation.trial import Simulated, simulate_trial
from jointdyn.study.schema import Study


def write_simulation(study: Study, out: Path) -> None:
    simulated = simulate_trial(study)
    _write_tables(simulated, out)
    write_truth(simulated, out)


def _write_tables(simulated: Simulated, out: Path) -> None:
    for role, table in simulated.tables.items():
        export_csv(table, out / f"{role}.csv")


def write_truth(simulated: Simulated, out: Path) -> None:
    export_csv(simulated.truth, out / "truth.csv")


def write_table_and_study(simulated: Simulated, out: Path) -> None:
    study = simulated.study
    # Simulated data bear on no published finding, though their file looks like any other.
    dropped: dict = {"simulation": True, "findings": {"published"}}
    content = study.model_dump(mode="json", exclude_defaults=True, exclude=dropped)
    content["data"] |= {role: f"{role}.csv" for role in simulated.tables}
    content |= {"name": f"{study.name}-simulated", "title": f"A trial simulated from {study.name}"}
    _write_tables(simulated, out)
    write_text(out / "study.yaml", yaml.safe_dump(content, sort_keys=False, allow_unicode=True))
