"""Figures that check a fit: its event curves and baselines, its chains, and its priors."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from jointdyn.assessment.curve_words import curve_words, with_ending
from jointdyn.assessment.tables import stack
from jointdyn.assessment.wording import comparison_name, term_name
from jointdyn.figures.scales import marker_axis
from jointdyn.figures.sheet import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    Sheet,
    band,
    fit_label,
    legend,
    time_label,
    wrapped,
)
from jointdyn.study.labels import capital
from jointdyn.study.parts import Marker
from jointdyn.study.schema import Study


def nonparametric_curve(axes: Axes, rows: pd.DataFrame) -> None:
    name = rows["estimator"].iloc[0]
    steps = "default" if name == "Turnbull" else "steps-mid"
    axes.plot(
        rows["time"], rows["nonparametric"], color=INK, linewidth=1, drawstyle=steps, label=name
    )
    if len((limits := rows.filter(like="nonparametric_q").dropna(axis=1)).columns):
        axes.plot(
            rows["time"], limits, ":", color=INK, linewidth=0.7, label=["its 95% interval"] * 2
        )


def curve_label(study: Study, rows: pd.DataFrame) -> str:
    if rows["quantity"].iloc[0] != "survival":
        return "Cumulative incidence"
    return wrapped(f"Probability of being {study.labels.free()}")


def survival(sheet: Sheet, table: pd.DataFrame) -> None:
    figure, panels, groups = _by_fit_and_cause(sheet, table, sharey=True)
    for axes, rows in zip(panels, groups, strict=True):
        band(axes, rows["time"], rows, label="model, 95% band")
        nonparametric_curve(axes, rows)
    panels[0].set_ylim(0, 1.02 if table["quantity"].iloc[0] == "survival" else None)
    figure.supylabel(curve_label(sheet.study, table))
    legend(figure)
    sheet.save("survival", figure, table)


def baseline_hazards(sheet: Sheet, table: pd.DataFrame) -> None:
    figure, panels, groups = _by_fit_and_cause(sheet, table, sharey=False)
    for axes, rows in zip(panels, groups, strict=True):
        strata = rows.groupby(rows.get("stratum", rows["cause"] * 0).fillna(""), sort=False)
        for (stratum, own), colour in zip(strata, cycle(COLOURS)):
            band(axes, own["time"], own, colour, sheet.study.labels.term(str(stratum)) or None)
        axes.set_ylim(bottom=0)
    if "stratum" in table:
        legend(figure)
    figure.supylabel(f"Hazard per {sheet.study.data.time_unit},\nwith every term at its average")
    sheet.save("baseline_hazards", figure, table)


def ratios_over_time(sheet: Sheet, table: pd.DataFrame) -> None:
    study, curves = sheet.study, table.groupby(["cause", "term"], sort=False)
    figure, panels = sheet.panels(len(curves), 2, 2.8, sharex=True)
    for axes, (_, rows) in zip(panels, curves, strict=True):
        axes.axhline(1, color=GREY, linewidth=0.8)
        band(axes, rows["time"], rows)
        row = rows.iloc[0]
        cause = f"{study.labels.event(row['cause'])}: " * (table["cause"].nunique() > 1)
        words = f"{cause}{term_name(study, row['term'])}, {comparison_name(study, row)}"
        axes.set(title=wrapped(capital(words), 55), yscale="log")
        low, high = axes.get_ylim()
        ticks = LogLocator(subs=(1, 2, 5), numticks=12) if high > 6 * low else MaxNLocator(6)
        axes.yaxis.set_major_locator(ticks)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())
    figure.supylabel("Hazard ratio")
    figure.supxlabel(time_label(study))
    sheet.save("ratios_over_time", figure, table)


def _by_fit_and_cause(sheet: Sheet, table: pd.DataFrame, sharey: bool) -> tuple:
    groups = [rows for _, rows in table.groupby(["fit", "cause"], sort=False)]
    several_fits, competing = table["fit"].nunique() > 1, table["cause"].nunique() > 1
    columns = 2 if len(groups) == 4 or competing else 3
    height = 3.2 if len(groups) == 1 else 2.2
    figure, panels = sheet.panels(len(groups), columns, height, sharex=True, sharey=sharey)
    for axes, rows in zip(panels, groups, strict=True):
        cause = capital(sheet.study.labels.event(rows["cause"].iloc[0]))
        names = [fit_label(rows)] * several_fits + [cause] * competing
        axes.set_title(wrapped(": ".join(names)))
    figure.supxlabel(time_label(sheet.study))
    return figure, panels, groups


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
    if markers:
        middle = (periods["from"] + periods["to"]) / 2
        periods = periods.assign(time=middle)[["marker", "time", "observed"]]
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
            axes.set_ylabel(wrapped(capital(sheet.study.labels.modelled(marker))))
        else:
            marker_axis(axes.yaxis, sheet.study, marker, "Share with" * marker.family.is_binary)
    for axes, rows in zip(panels[len(markers) :], causes, strict=True):
        _prior_bands(axes, rows)
        nonparametric_curve(axes, rows)
        cause, quantity = rows[["cause", "quantity"]].iloc[0]
        if cause == quantity:  # A curve of a history, of which a count has no upper limit.
            words = curve_words(with_ending(sheet.study, events["quantity"]), quantity)
            top = 4 * rows["nonparametric"].max() if quantity.startswith("count(") else 1
            axes.set(ylabel=wrapped(capital(words), 26), ylim=(-0.02 * top, 1.02 * top))
        else:
            title = capital(sheet.study.labels.event(cause)) if causes[1:] else ""
            axes.set(ylabel=curve_label(sheet.study, rows), ylim=(-0.02, 1.02), title=title)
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
