"""The cores, memory and time that a job asks of a cluster, from the size of its trial."""

import csv
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jointdyn.errors import InputError
from jointdyn.store.runner import Order
from jointdyn.study.parts import Marker
from jointdyn.study.schema import Sampler

MOST_THREADS = 4
# The trial on which costs are measured has about this many measurements a subject.
_MEASUREMENTS = 8
# A raw table is judged by its bytes, before anything has read it.
_BYTES_A_SUBJECT = 200
# Sampling time grows faster than the subjects, and a nonlinear marker's by far the most.
_SAMPLING_POWER, _NONLINEAR_SAMPLING, _NONLINEAR = 1.3, 40, 4
_COMPILING_SECONDS = 30
# A shorter job gains little from more cores, and with one it leaves the queue sooner.
_SHARED_FROM_SECONDS = 60
_TIME_MARGIN, _MEMORY_MARGIN, _FEWEST_MINUTES = 5, 2, 10
_TIME_A_RETRY, _MEMORY_A_RETRY = 3, 2


@dataclass(frozen=True)
class Request:
    """In the names and units of Snakemake's resources: `runtime` is in minutes."""

    threads: int
    mem_mb: int
    runtime: int


@dataclass(frozen=True)
class Cost:
    """One core's time and the peak memory: of any job, and more for each thousand subjects.

    They are as benchmarks/growth.py measures them, with no margin. A costly job's is for one fit.
    """

    seconds: float
    seconds_a_thousand: float
    megabytes: float
    megabytes_a_thousand: float


_FITTING, _SUMMARISING = Cost(10, 20, 600, 115), Cost(10, 10, 450, 40)


def require_plain_folder(folder: Path) -> None:
    """Snakemake writes the folder in a job's command as Python would quote it, not as a shell."""
    if found := sorted(set(str(folder)) & set('$`"\\')):
        raise InputError(
            f"Cluster jobs cannot start in {folder}, as its path has {' and '.join(found)}. "
            "Rename the folder, or run from another."
        )


def request(id_: str, orders: Mapping[str, Order], attempt: int = 1) -> Request:
    """The time is that on one core, so it holds however few cores the job is given."""
    job = orders[id_].job
    cost = _FITTING if job.costly else _SUMMARISING
    thousands = size(id_, orders) / 1000
    nonlinear = not all(Marker.model_validate(m).curve.is_linear for m in job.study["markers"])
    if job.costly:
        fits = job.arguments.get("last", 1) - job.arguments.get("first", 1) + 1
        seconds = cost.seconds_a_thousand * max(thousands, thousands**_SAMPLING_POWER)
        seconds *= _NONLINEAR_SAMPLING if nonlinear else 1
        seconds = (cost.seconds + seconds) * fits * _length(job.study["sampler"])
    else:
        seconds = cost.seconds + cost.seconds_a_thousand * thousands
        seconds *= _NONLINEAR if nonlinear else 1
    threads = MOST_THREADS if seconds >= _SHARED_FROM_SECONDS or attempt > 1 else 1
    minutes = _TIME_MARGIN * (seconds + _COMPILING_SECONDS * job.costly) / 60
    megabytes = _MEMORY_MARGIN * (cost.megabytes + cost.megabytes_a_thousand * thousands)
    return Request(
        threads,
        100 * math.ceil(megabytes / 100) * _MEMORY_A_RETRY ** (attempt - 1),
        max(math.ceil(minutes), _FEWEST_MINUTES) * _TIME_A_RETRY ** (attempt - 1),
    )


def size(id_: str, orders: Mapping[str, Order]) -> float:
    """In subjects with one marker and eight visits. It is exact once the data are prepared."""
    order = orders[id_]
    upstream = [orders[i] for i in order.records if orders[i].job.step == "data"]
    counts = [Path(order.results, data.job.folder, "counts.csv") for data in upstream]
    if prepared := [_prepared_size(file) for file in counts if file.is_file()]:
        return max(prepared)
    if tables := [each.study["data"] for each in (order, *upstream) if each.job.sources]:
        file = Path(tables[0]["folder"], Path(tables[0]["visits"]).expanduser())
        return file.stat().st_size / _BYTES_A_SUBJECT if file.is_file() else 0
    return _planned_size(order.job.study)


def _prepared_size(counts: Path) -> float:
    with counts.open(encoding="utf-8-sig", newline="") as stream:
        kept = [row for row in csv.DictReader(stream) if row["what"] == "kept"]
    subjects = max(int(row["number"]) for row in kept if row["unit"] == "subjects")
    markers = [int(row["number"]) for row in kept if row["unit"] == "rows"]
    return sum(max(subjects, measurements / _MEASUREMENTS) for measurements in markers or [0])


def _planned_size(study: Mapping[str, Any]) -> float:
    if not (design := study["simulation"]) or not design["visits"]:
        return design["subjects"] if design else 0
    visits, span = design["visits"], design["follow_up"]
    count = len(visits["times"] or ()) or span * (visits["rate"] or 1 / visits["every"])
    return design["subjects"] * (len(study["markers"]) or 1) * max(1, count / _MEASUREMENTS)


def _length(sampler: Mapping[str, Any]) -> float:
    """The iterations asked for, over the default's. Fewer may be extended, so they save none."""
    asked, usual = (
        each["chains"] * (each["warmup"] + each["draws"])
        for each in (sampler, Sampler().model_dump())
    )
    return max(asked / usual, 1)
