"""Time and peak memory of each rule of a finished run, as a Markdown table.

python benchmarks/rules.py results/a5055
"""

import sys
from pathlib import Path

import pandas as pd

from jointdyn.store.records import read_records


def job_usage(results: Path) -> pd.DataFrame:
    """A row for each job that ran, in the order in which they started."""
    records = (record for record in read_records(results) if record.usage)
    usage = pd.DataFrame({"rule": record.job.step, **record.usage} for record in records)
    return usage.sort_values("started", kind="stable")


def main(results: Path) -> None:
    usage = job_usage(results)
    table = usage.groupby("rule", sort=False).agg(
        jobs=("seconds", "size"),
        seconds=("seconds", "sum"),
        longest=("seconds", "max"),
        cpu_seconds=("cpu_seconds", "sum"),
        peak_memory_mb=("peak_memory_mb", "max"),
    )
    print(table.to_markdown(floatfmt=".0f"))
    started = pd.to_datetime(usage["started"])
    ended = started + pd.to_timedelta(usage["seconds"], unit="s")
    print(f"\nFirst start to last end: {(ended.max() - started.min()).total_seconds():.0f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
