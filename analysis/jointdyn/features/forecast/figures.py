"""The count of events over calendar time, as seen and as forecast."""

from pathlib import Path

import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from jointdyn.assessment.tables import read_table
from jointdyn.figures.sheet import BLUE, GREY, INK, RED, Sheet, band, legend, panels
from jointdyn.study.schema import Study


def write_figures(study: Study, forecast: Path, out: Path) -> dict[str, str]:
    curves = read_table(forecast / "tables" / "forecast_curves.csv")
    with Sheet(out, study) as sheet:
        sheet.save(
            "forecast", events_figure(study, curves), curves.rename(columns={"model": "fit"})
        )
    return sheet.levels


def events_figure(study: Study, curves: pd.DataFrame) -> Figure:
    asked = study.forecast
    assert asked is not None
    figure, (axes,) = panels(height=3.4)
    curves = curves.assign(time=pd.to_datetime(curves["time"])) if asked.has_dates else curves
    own, *others = (rows for _, rows in curves.groupby("model", sort=False))
    past, future = own[own["since_cutoff"] <= 0], own[own["since_cutoff"] >= 0]
    axes.plot(past["time"], past["q50"], color=INK, label="So far")
    band(axes, future["time"], future, BLUE, "Forecast with markers" if others else "Forecast")
    for rows in (rows[rows["since_cutoff"] >= 0] for rows in others):
        axes.plot(rows["time"], rows["q50"], color=RED, label="Without markers")
        axes.plot(rows["time"], rows[["q2.5", "q97.5"]], ":", color=RED, linewidth=1)
    axes.axvline(future["time"].iloc[0], color=GREY, linestyle=":", label="Cutoff")
    for count in asked.targets:
        axes.axhline(count, color=GREY, linewidth=0.8, linestyle="--")
        axes.annotate(
            f"{count:,} events",
            (0, count),
            (4, 3),
            xycoords=axes.get_yaxis_transform(),
            textcoords="offset points",
            fontsize=8,
        )
    if asked.has_dates:
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
    what = study.labels.event(asked.cause or "event")
    axes.set(
        xlabel="Date" if asked.has_dates else f"Calendar time ({study.data.time_unit}s)",
        ylabel="Events in the whole trial" + f"\n({what})" * (what != "the event"),
        ylim=(0, None),
    )
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    legend(figure)
    return figure
