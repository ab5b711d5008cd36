"""The visual predictive check of one marker: a column of panels for each arm."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jointdyn.assessment.visual import PERCENTILES
from jointdyn.figures.scales import axis_label, recorded_ticks
from jointdyn.figures.sheet import BLUE, GREY, INK, RED, Sheet, legend, time_label, wrapped
from jointdyn.study.labels import capital
from jointdyn.study.parts import Marker

_MOST_COLUMNS = 4


def visual_check(sheet: Sheet, marker: Marker, table: pd.DataFrame) -> None:
    panel = table["statistic"].mask(table["statistic"].isin(PERCENTILES), "")
    arms, kinds = table["arm"].nunique(), panel.nunique()
    columns = min(arms, _MOST_COLUMNS) if arms > 1 or kinds < 3 else 2
    figure, panels = sheet.panels(arms * kinds, columns, 2.9 if kinds < 2 else 2.0, sharex=True)
    free = iter(panels)
    for kind, of_kind in table.groupby(panel, sort=False):
        values = of_kind[["observed", "q2.5", "q97.5"]].to_numpy()
        reach = (0, min(1.1 * np.nanmax(values), 1)) if kind else _reach(values)
        margin = 0.04 * (np.ptp(reach) or 1)
        for at, (arm, rows) in enumerate(of_kind.groupby("arm", sort=False)):
            axes = next(free)
            axes.use_sticky_edges = False
            axes.set_ylim(reach[0] - margin, reach[1] + margin)
            for _, own in rows.groupby("statistic"):
                _statistic(axes, own, reach)
            title = sheet.study.labels.term(f"{rows['by'].iloc[0]}[{arm}]")
            axes.set_title(wrapped(capital(title), 30) if arms > 1 else "")
            if not kind:
                recorded_ticks(axes.yaxis, marker)
            if at % columns == 0:
                label = capital(str(kind)) or axis_label(sheet.study, marker)
                axes.set_ylabel(wrapped(label, 26))
    figure.supxlabel(time_label(sheet.study))
    legend(figure, 3)
    sheet.save(f"visual_check-{marker.name}", figure, table)


def _reach(values: np.ndarray) -> tuple[float, float]:
    """A band of a few survivors can be vast, and would flatten all the rest."""
    every, seen = (x[np.isfinite(x)] for x in (values, values[:, 0]))
    if not len(seen):
        return (every.min(), every.max()) if len(every) else (0, 1)
    room = np.ptp(seen) or np.inf
    return max(every.min(), seen.min() - room), min(every.max(), seen.max() + room)


def _statistic(axes: Axes, rows: pd.DataFrame, reach: tuple[float, float]) -> None:
    name, time = rows["statistic"].iloc[0], rows["time"]
    is_outer = PERCENTILES.get(name, 0.5) != 0.5
    low, high = (rows[key].clip(*axes.get_ylim()) for key in ("q2.5", "q97.5"))
    axes.bar(
        rows["from"],
        high - low,
        rows["to"] - rows["from"],
        low,
        align="edge",
        color=GREY if is_outer else BLUE,
        alpha=0.3,
        label="replicated" + " 10th and 90th percentiles" * is_outer + ", 95%",
    )
    seen = rows["observed"].clip(*reach)
    axes.plot(time, seen, "--" if is_outer else "-", color=INK, linewidth=0.8)
    is_outside = (rows["observed"] < rows["q2.5"]) | (rows["observed"] > rows["q97.5"])
    for chosen, colour, label in ((~is_outside, INK, "observed"), (is_outside, RED, "outside")):
        finite = chosen & np.isfinite(rows["observed"])
        if finite.any():
            label = label.replace("outside", "observed, outside its band")
            axes.plot(time[finite], seen[finite], "o", color=colour, markersize=4, label=label)
        for end, symbol in ((-np.inf, "v"), (np.inf, "^")):
            if (beyond := chosen & (rows["observed"] == end)).any():
                label = "observed, off the scale" if colour == INK else ""
                axes.plot(time[beyond], seen[beyond], symbol, color=colour, ms=5, label=label)
