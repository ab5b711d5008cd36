"""A first look at a simulated trial: the markers' courses and the times to the event."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from jointdyn.data.store import load_trial
from jointdyn.data.trial import Trial
from jointdyn.figures.scales import marker_axis
from jointdyn.figures.sheet import BLUE, COLOURS, GREY, Sheet, legend, time_label
from jointdyn.study.schema import Study
from jointdyn.study.source import SIMULATED

_MOST_COURSES = 500


def write_figures(study: Study, data: Path, out: Path) -> dict[str, str]:
    return draw_trial(study, load_trial(data), out)


def draw_trial(study: Study, trial: Trial, out: Path) -> dict[str, str]:
    data = study.data.model_copy(update={"visits": SIMULATED})
    with Sheet(out, study.model_copy(update={"data": data})) as sheet:
        if study.markers:
            _courses(sheet, trial)
        if study.event and trial.episodes is not None:
            _times(sheet, trial.episodes, len(trial))
    return sheet.levels


def _courses(sheet: Sheet, trial: Trial) -> None:
    figure, panels = sheet.panels(len(sheet.study.markers), columns=2, height=3.2)
    tables = []
    for axes, marker in zip(panels, sheet.study.markers, strict=True):
        rows, scaling = trial.measurements[marker.name], trial.scalings[marker.name]
        rows = rows[rows["subject"] < _MOST_COURSES]
        rows = rows.assign(value=scaling.centre + scaling.scale * rows["value"])
        starts = np.flatnonzero(np.diff(rows["subject"])) + 1
        lines = np.split(rows[["time", "value"]].to_numpy(), starts)
        alpha = min(0.6, 5 / np.sqrt(len(lines)))
        axes.add_collection(LineCollection(lines, color=BLUE, linewidth=0.6, alpha=alpha))
        axes.autoscale()
        axes.set_xlabel(time_label(sheet.study))
        marker_axis(axes.yaxis, sheet.study, marker)
        shown = rows.assign(marker=marker.name, id=trial.ids[rows["subject"]])
        tables.append(shown[["marker", "id", "time", "value", "censoring"]])
    sheet.save("simulated_courses", figure, pd.concat(tables), patient_level=True)


def _times(sheet: Sheet, episodes: pd.DataFrame, subjects: int) -> None:
    """Every event and each censoring. An event between visits is counted when it is seen."""
    assert sheet.study.event is not None
    events = episodes[(episodes["transition"] > 0) | ~episodes["subject"].duplicated(keep="last")]
    time = events["stop"]
    edges = np.linspace(0, time.max(), min(round(np.sqrt(len(events))), 30) + 1)
    names = [*(sheet.study.event.causes or ["event"]), "censored"]
    figure, (axes,) = sheet.panels(height=3.0)
    below, tables = np.zeros(len(edges) - 1), []
    for at, name in enumerate(names):
        cause = (at + 1) % len(names)
        density = np.histogram(time[events["transition"] == cause], edges)[0] / subjects / edges[1]
        colour = COLOURS[at % len(COLOURS)] if cause else GREY
        label = f" {sheet.study.labels.event(name) if cause else name}"
        axes.bar(edges[:-1], density, edges[1], below, align="edge", fc=colour, ec="w", label=label)
        below += density
        columns = {"cause": name, "from": edges[:-1], "to": edges[1:], "density": density}
        tables.append(pd.DataFrame(columns))
    each = (
        f"Events a subject a {sheet.study.data.time_unit}" if len(events) > subjects else "Density"
    )
    axes.set(xlabel=time_label(sheet.study), ylabel=each, ylim=(0, 1.05 * below.max()))
    legend(figure)
    sheet.save("simulated_times", figure, pd.concat(tables), patient_level=True)
