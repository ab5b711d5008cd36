"""Figures of the markers: the data, individual fits, residuals and replicated means."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jointdyn.assessment.tables import round_step, stack
from jointdyn.figures.scales import axis_label, marker_axis, recorded_ticks
from jointdyn.figures.sheet import (
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    Sheet,
    band,
    fit_label,
    legend,
    time_label,
    wrapped,
)
from jointdyn.study.labels import capital
from jointdyn.study.parts import Marker

_MOST_LINES, _MOST_POINTS = 100, 3000


def trajectories(sheet: Sheet, markers: list[Marker], fitted: pd.DataFrame) -> None:
    figure, panels = sheet.panels(len(markers), 2, 3.0)
    shown = []
    for axes, marker in zip(panels, markers, strict=True):
        rows = fitted[fitted["marker"] == marker.name]
        ids = rows["id"].unique()
        chosen = ids[:: -(-len(ids) // _MOST_LINES)]
        rows = rows.loc[rows["id"].isin(chosen), ["marker", "id", "time", "observed", "censoring"]]
        if not marker.family.is_binary:
            lines = [own[["time", "observed"]].to_numpy() for _, own in rows.groupby("id")]
            axes.add_collection(LineCollection(lines, color=BLUE, alpha=0.35, linewidth=0.7))
        _points(axes, rows["time"], rows, size=4, colour=BLUE)
        counted = f"{len(chosen)} of {len(ids):,}" if len(chosen) < len(ids) else f"{len(ids)}"
        axes.set(xlabel=time_label(sheet.study), title=f"{counted} subjects")
        marker_axis(axes.yaxis, sheet.study, marker)
        shown.append(rows)
    if fitted["censoring"].any() or fitted["observed"].isna().any():
        legend(figure)
    sheet.save("trajectories", figure, stack(shown), patient_level=True)


def distributions(sheet: Sheet, markers: list[Marker], fitted: pd.DataFrame) -> None:
    figure, panels = sheet.panels(len(markers), 2, 2.5)
    tables = []
    for axes, marker in zip(panels, markers, strict=True):
        rows = fitted[fitted["marker"] == marker.name]
        if zeros := rows["observed"].isna().sum():
            axes.set_title(f"Not shown: {zeros:,} zeros")
        rows = rows.dropna(subset="observed")
        step = round_step((np.ptp(rows["observed"]) or 1) / 35)
        discrete = marker.family.is_whole
        step = max(step, 1) if discrete else step
        cell = np.floor(rows["observed"] / step + 1e-9).rename("cell")
        counts = rows["censoring"].ne(0).groupby(cell).agg(["size", "sum"])
        left = np.round(counts.index.to_numpy() * step, 12)
        table = pd.DataFrame({"marker": marker.name, "from": left, "to": np.round(left + step, 12)})
        table["measured"] = (counts["size"] - counts["sum"]).to_numpy()
        table["beyond_limit"] = counts["sum"].to_numpy()
        bars: dict[str, Any] = {
            "width": step,
            "align": "edge",
            "edgecolor": "white",
            "linewidth": 0.4,
        }
        left = left - 0.5 * discrete
        axes.bar(left, table["measured"], color=BLUE, label="measured", **bars)
        if table["beyond_limit"].any():
            label = "beyond the limit, shown at it"
            axes.bar(
                left,
                table["beyond_limit"],
                bottom=table["measured"],
                color=RED,
                label=label,
                **bars,
            )
        axes.set(ylabel="Measurements", ylim=(0, 1.05 * counts["size"].max()))
        axes.locator_params(axis="x", integer=discrete)
        marker_axis(axes.xaxis, sheet.study, marker)
        tables.append(table)
    if fitted["censoring"].any():
        legend(figure)
    sheet.save("distributions", figure, stack(tables))


def individual_fits(
    sheet: Sheet, marker: Marker, fitted: pd.DataFrame, curves: pd.DataFrame
) -> None:
    ids = curves["id"].unique()
    points = fitted[fitted["id"].isin(ids)].drop(columns=["fitted", "residual"])
    figure, panels = sheet.panels(len(ids), 4, 1.55, sharex=True, sharey=True)
    for axes, subject in zip(panels, ids, strict=True):
        curve, own = curves[curves["id"] == subject], points[points["id"] == subject]
        band(axes, curve["time"], curve, label="fitted course, 95% band")
        _points(axes, own["time"], own, size=12, colour=INK)
        axes.set_title(f"Subject {subject[:18]}")
        axes.locator_params(nbins=4)
    # Under a detection limit a band can fall without bound, and would flatten all the rest.
    low, high = points["observed"].min(), points["observed"].max()
    reach = (high - low or 1) * np.array([-0.45, 0.45])
    panels[0].set_ylim(*np.clip(panels[0].get_ylim(), low + reach[0], high + reach[1]))
    figure.supxlabel(time_label(sheet.study))
    recorded_ticks(panels[0].yaxis, marker)
    figure.supylabel(axis_label(sheet.study, marker))
    legend(figure)
    sheet.save(
        f"individual_fits-{marker.name}", figure, stack([curves, points]), patient_level=True
    )


def observed_against_fitted(sheet: Sheet, markers: list[Marker], fitted: pd.DataFrame) -> None:
    figure, panels = sheet.panels(2 * len(markers), 2, 2.7)
    shown = []
    for left, right, marker in zip(panels[::2], panels[1::2], markers, strict=True):
        rows = fitted[fitted["marker"] == marker.name].dropna(subset="observed")
        # At random, since every k-th row could be the same visit of each subject.
        rows = rows.sample(min(len(rows), _MOST_POINTS), random_state=0).sort_index()
        _points(left, rows["fitted"], rows, size=6, colour=BLUE)
        if not marker.family.has_percentiles:
            tenths = rows.groupby(np.ceil(10 * rows["fitted"].rank(pct=True)))
            left.plot(
                tenths["fitted"].mean(), tenths["observed"].mean(), "o", color=INK, markersize=4
            )
            left.set_title("Black: means by tenth of fitted value")
        middle = rows["observed"].mean()
        left.axline((middle, middle), slope=1, color=GREY, linewidth=0.8)
        marker_axis(left.xaxis, sheet.study, marker, "Fitted")
        marker_axis(left.yaxis, sheet.study, marker, "Observed")
        _points(right, rows["time"], rows.assign(observed=rows["residual"]), size=6, colour=BLUE)
        right.axhline(0, color=GREY, linewidth=0.8)
        right.set(xlabel=time_label(sheet.study), ylabel="Quantile residual")
        shown.append(rows)
    if fitted["censoring"].any():
        legend(figure)
    sheet.save("observed_fitted", figure, stack(shown), patient_level=True)


def residual_quantiles(sheet: Sheet, table: pd.DataFrame) -> None:
    """`table` has a `law` for each marker and fit."""
    groups = table.groupby(["marker", "fit"], sort=False)
    figure, panels = sheet.panels(len(groups), 2 if len(groups) == 4 else 3, 2.6, sharey=True)
    for axes, ((marker, _), rows) in zip(panels, groups, strict=True):
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        band(axes, rows["normal"], rows)
        title = wrapped(f"{capital(sheet.study.labels.name(str(marker)))}: {rows['law'].iloc[0]}")
        axes.set_title(f"{title}\nfit {fit_label(rows)}")
    figure.supxlabel("Standard normal quantile")
    figure.supylabel("Quantile residual")
    sheet.save("residual_qq", figure, table)


def replicated_means(sheet: Sheet, markers: list[Marker], periods: pd.DataFrame) -> None:
    figure, panels = sheet.panels(len(markers), 2, 2.7)
    for axes, marker in zip(panels, markers, strict=True):
        rows = periods[periods["marker"] == marker.name]
        width, middle = rows["to"] - rows["from"], (rows["from"] + rows["to"]) / 2
        spread = rows["q97.5"] - rows["q2.5"]
        label = "replicated mean, 95% interval"
        axes.use_sticky_edges = False
        axes.bar(
            middle,
            spread,
            width,
            rows["q2.5"],
            color=BLUE,
            alpha=0.3,
            edgecolor="white",
            label=label,
        )
        axes.plot(middle, rows["observed"], "o", color=INK, markersize=4, label="observed mean")
        axes.set_xlabel(time_label(sheet.study))
        marker_axis(axes.yaxis, sheet.study, marker)
    legend(figure)
    sheet.save("posterior_predictive", figure, periods)


def typical_courses(sheet: Sheet, markers: list[Marker], courses: pd.DataFrame) -> None:
    figure, panels = sheet.panels(len(markers), 2, 2.7)
    for axes, marker in zip(panels, markers, strict=True):
        rows = courses[courses["marker"] == marker.name]
        band(axes, rows["time"], rows)
        axes.set_xlabel(time_label(sheet.study))
        marker_axis(axes.yaxis, sheet.study, marker)
    sheet.save("typical_course", figure, courses)


def zeros_at_foot(axes: Axes, x: pd.Series) -> None:
    """A two-part outcome's zeros have no place on its scale."""
    if len(x):
        style: dict[str, Any] = {"color": GREEN, "markersize": 4, "alpha": 0.7, "clip_on": False}
        foot = axes.get_xaxis_transform()
        axes.plot(x, np.full(len(x), 0.02), "x", transform=foot, label="zero", **style)


def _points(axes: Axes, x: pd.Series, rows: pd.DataFrame, size: float, colour: str) -> None:
    zeros_at_foot(axes, x[rows["observed"].isna()])
    kinds = {
        0: ("o", "measured"),
        -1: ("v", "under the limit, shown at it"),
        1: ("^", "over the limit, shown at it"),
    }
    for side, (symbol, label) in kinds.items():
        if (chosen := rows["censoring"] == side).any():
            style: dict[str, Any] = {
                "color": RED if side else colour,
                "s": 2 * size if side else size,
            }
            y = rows["observed"][chosen]
            axes.scatter(
                x[chosen], y, marker=symbol, label=label, alpha=0.7, lw=0, zorder=3, **style
            )
