"""Figures that check the computation and the priors."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jointdyn.assessment.tables import stack
from jointdyn.assessment.wording import cause_name
from jointdyn.figures.events import curve_label, nonparametric_curve
from jointdyn.figures.sheet import Sheet
from jointdyn.figures.style import (
    BLUE,
    COLOURS,
    INK,
    legend,
    marker_label,
    time_label,
    wrapped,
)
from jointdyn.study.parts import Marker


def rank_plots(sheet: Sheet, ranks: pd.DataFrame) -> None:
    groups, chains = ranks.groupby("parameter", sort=False), ranks["chain"].unique()
    figure, panels = sheet.panels(
        len(groups), 3, 0.5 + 0.35 * len(chains), sharex=True, sharey=True
    )
    even = ranks["count"].mean()
    # Chains are stacked, with room for the highest bar.
    height = even / max(1.5 * even, 1.05 * ranks["count"].max())
    for axes, (parameter, rows) in zip(panels, groups, strict=True):
        for at, (_, chain) in enumerate(rows.groupby("chain")):
            edges, tops = np.linspace(0, 1, len(chain) + 1), at + height * chain["count"] / even
            axes.stairs(tops, edges, baseline=at, fill=True, color=COLOURS[at % 6], alpha=0.75)
        axes.hlines(np.arange(len(chains)) + height, 0, 1, color=INK, linewidth=0.6, linestyle="--")
        axes.set_title(wrapped(str(parameter), 32))
    panels[0].set_yticks(np.arange(len(chains)) + height / 2, [str(chain) for chain in chains])
    figure.supxlabel("Rank among all chains' draws, as a share")
    figure.supylabel("Chain")
    sheet.save("ranks", figure, ranks)


def prior_predictions(
    sheet: Sheet,
    markers: list[Marker],
    predicted: pd.DataFrame,
    periods: pd.DataFrame,
    events: pd.DataFrame,
) -> None:
    causes = [rows for _, rows in events.groupby("cause", sort=False)] if len(events) else []
    count = len(markers) + len(causes)
    figure, panels = sheet.panels(count, 2 if count == 4 else 3, 2.7)
    periods = periods.assign(time=(periods["from"] + periods["to"]) / 2)[
        ["marker", "time", "observed"]
    ]
    for axes, marker in zip(panels, markers, strict=False):
        rows, seen = (table[table["marker"] == marker.name] for table in (predicted, periods))
        _prior_bands(axes, rows)
        axes.plot(
            seen["time"], seen["observed"], "o", color=INK, markersize=3, label="observed mean"
        )
        reach, size = (
            rows[["q2.5", "q97.5"]].abs().max(axis=None),
            max(seen["observed"].abs().max(), 1),
        )
        if reach > 50 * size:
            _squeezed_axis(axes, size, reach)
        axes.set(ylabel=f"P({marker.name})" if marker.family.is_binary else marker_label(marker))
    for axes, rows in zip(panels[len(markers) :], causes, strict=True):
        _prior_bands(axes, rows)
        nonparametric_curve(axes, rows)
        title = cause_name(rows["cause"].iloc[0]) if causes[1:] else ""
        axes.set(ylabel=curve_label(rows), ylim=(-0.02, 1.02), title=title)
    figure.supxlabel(time_label(sheet.study))
    legend(figure)
    sheet.save("prior_predictive", figure, stack([predicted, periods, events]))


def _squeezed_axis(axes: Axes, size: float, reach: float) -> None:
    """Linear over the data's size, and logarithmic out to the reach of a vague prior."""
    first, last = np.ceil(np.log10([size, min(reach, 1e200)]))
    axes.set_yscale("symlog", linthresh=10**first, linscale=(last - first) / 2)
    ticks = 10 ** np.unique(np.linspace(first, last, 3).round())
    axes.set_yticks(np.r_[-ticks[::-1] if axes.dataLim.y0 < 0 else [], 0, ticks])
    axes.set_ylim(-(10**last) if axes.dataLim.y0 < 0 else 0, 10**last)
    axes.yaxis.set_major_formatter("{x:g}")


def _prior_bands(axes: Axes, rows: pd.DataFrame) -> None:
    for low, high, share, alpha in (("q2.5", "q97.5", 95, 0.18), ("q25", "q75", 50, 0.35)):
        label = f"prior {share}% band"
        axes.fill_between(
            rows["time"], rows[low], rows[high], color=BLUE, alpha=alpha, lw=0, label=label
        )
