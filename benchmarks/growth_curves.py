"""The table and the curves of growth.py."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rules import job_usage

from jointdyn.figures.sheet import COLOURS, GREY, legend, panels, styled

MEASURES = {"cpu_seconds": "Processor seconds", "peak_memory_mb": "Peak memory, MB"}
KINDS = {"rule": "Rules", "command": "Commands", "call": "Python calls"}


def present(rows: dict[int, list[dict[str, Any]]], results: dict[int, Path], out: Path) -> None:
    """A rule's figures are those of its largest job."""
    tables = []
    for subjects, measured in rows.items():
        rules = job_usage(results[subjects]).groupby("rule", sort=False)[list(MEASURES)].max()
        rules = rules.reset_index(names="name").assign(kind="rule")
        tables += [table.assign(subjects=subjects) for table in (rules, pd.DataFrame(measured))]
    found = pd.concat(tables).pivot_table(list(MEASURES), ["kind", "name"], "subjects", sort=False)
    print(_table(found).to_markdown(index=False, floatfmt=".1f", intfmt=","))
    for subjects, folder in results.items():
        print(f"report at {subjects:,}: {(folder / 'report.html').stat().st_size / 1e6:.2f} MB")
    with styled():
        _draw(found, out / "growth.png")


def _table(found: pd.DataFrame) -> pd.DataFrame:
    """The power is that of the subjects, between the two largest sizes."""
    seconds, memory = (found[measure] for measure in MEASURES)
    table = seconds.rename(columns="{:,}: s".format)
    if len(sizes := seconds.columns[-2:]) == 2:
        table["power"] = np.log(seconds[sizes[1]] / seconds[sizes[0]]) / np.log(sizes[1] / sizes[0])
    return table.join(memory.round().astype(int).rename(columns="{:,}: MB".format)).reset_index()


def _draw(found: pd.DataFrame, file: Path) -> None:
    """The pieces that take longest are named, each in one colour wherever it appears."""
    longest = found["cpu_seconds"].iloc[:, -1].groupby("name").max().nlargest(len(COLOURS))
    colours = dict(zip(longest.index, COLOURS, strict=True))
    figure, axes = panels(len(MEASURES) * len(KINDS), len(KINDS), 2.3, sharex=True, sharey="row")
    for row, (measure, label) in zip(np.reshape(axes, (2, -1)), MEASURES.items(), strict=True):
        for panel, kind in zip(row, KINDS, strict=True):
            for name, values in found.loc[kind, measure].iterrows():
                if name in colours:
                    panel.plot(values, ".-", color=colours[name], label=name, zorder=3)
                else:
                    panel.plot(values, color=GREY, linewidth=0.6, label="the rest")
            panel.set_xscale("log")
            panel.set_xticks(values.index, [f"{subjects:,}" for subjects in values.index])
        row[0].set_ylabel(label)
    for panel, title in zip(axes, KINDS.values(), strict=False):
        panel.set(title=title, yscale="log")
        panel.yaxis.set_major_formatter("{x:g}")
    axes[-1].set_ylim(bottom=0)
    figure.supxlabel("Subjects")
    legend(figure, columns=len(COLOURS) + 1)
    figure.savefig(file, dpi=110, metadata={"Software": None})
