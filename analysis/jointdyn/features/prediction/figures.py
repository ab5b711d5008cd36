"""Subjects' dynamic predictions, and their accuracy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jointdyn.assessment.curve_words import curve_words, with_ending
from jointdyn.assessment.tables import read_table, stack
from jointdyn.data.store import load_trial
from jointdyn.features.prediction.accuracy import JOINT, REFERENCE
from jointdyn.features.prediction.dynamic import Forecast, look_ahead
from jointdyn.figures.markers import zeros_at_foot
from jointdyn.figures.scales import marker_axis
from jointdyn.figures.sheet import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    RED,
    Sheet,
    legend,
    panels,
    time_label,
    wrapped,
)
from jointdyn.inference.stored import Fit
from jointdyn.model.events.scheme import SURVIVAL, split
from jointdyn.study.labels import capital
from jointdyn.study.schema import Study

_MOST_SUBJECTS, _MOST_PANELS = 6, 12
_MODELS = {JOINT: (BLUE, "Joint model"), REFERENCE: (RED, "Baseline covariates only")}


def forecast_figure(study: Study, found: Forecast, ids: Sequence[str] | None = None) -> Figure:
    subjects = found.subjects.set_index("id")
    ids = list(subjects.index[:_MOST_SUBJECTS]) if ids is None else ids
    study, shown = with_ending(study, found.event.get("quantity", ())), _event_panels(found.event)
    columns = len(study.markers) + len(shown)
    figure, axes = panels(len(ids) * columns, columns, height=2.2, sharey="col")
    for at, id_ in enumerate(ids):
        row, subject = axes[at * columns : (at + 1) * columns], subjects.loc[id_]
        courses, history, event = (
            t[t["id"] == id_] if "id" in t else t
            for t in (found.markers, found.history, found.event)
        )
        last = (courses if study.markers else event)["time"].max()
        for panel, marker in zip(row, study.markers, strict=False):
            _marker(panel, marker.name, courses, history[history["marker"] == marker.name])
            marker_axis(panel.yaxis, study, marker, width=26)
        for place, (panel, names) in enumerate(zip(row[len(study.markers) :], shown, strict=True)):
            _event(panel, study, event, names, 1 + place * len(shown[0]))
            panel.set_xlim(row[0].get_xlim())
        for panel in row:
            panel.axvline(subject["landmark"], color=GREY, linestyle=":", label="Landmark")
            if (right := panel.get_xlim()[1]) > found.follow_up_end < last:
                label = "Past the trial's follow-up"
                panel.axvspan(found.follow_up_end, right, color=GREY, alpha=0.2, lw=0, label=label)
                panel.set_xlim(right=right)
        faults = {"NOT CONVERGED": "converged", "NOT RELIABLE": "reliable"}
        marks = [words for words, sound in faults.items() if not subject[sound]]
        marks += ["UNUSUAL"] if subject["unusual"] else []
        row[0].set_title(", ".join([f"{study.data.id} {id_[:40]}", *marks]))
        if subject["reason"]:
            reasons = wrapped(str(subject["reason"]).replace("; ", "\n"), 110 // max(columns, 2))
            row[-1].set_title(reasons, loc="right", color=RED, fontsize=8)
    figure.supxlabel(time_label(study))
    legend(figure, columns=3)
    return figure


def _marker(axes: Axes, name: str, courses: pd.DataFrame, history: pd.DataFrame) -> None:
    bands = (("measurement", 0.1, "A measurement, 95%"), ("mean", 0.25, "Expected value, 95%"))
    for kind, alpha, label in bands:
        rows = courses[courses["quantity"] == f"{kind}({name})"]
        _band(axes, rows, BLUE, alpha, label)
    middle = rows["mean"].fillna(rows["q50"])
    axes.plot(rows["time"], middle, color=BLUE, marker="." if len(rows) < 5 else "")
    zeros_at_foot(axes, history["time"][history["value"].isna()])
    signs = {0: ("o", "Measured"), -1: ("v", "Under the limit"), 1: ("^", "Over the limit")}
    for side, (sign, label) in signs.items():
        if len(points := history[history["censoring"] == side]):
            axes.plot(points["time"], points["value"], sign, color=INK, markersize=3, label=label)


def _event_panels(curves: pd.DataFrame) -> list[list[str]]:
    """The curves of each: chances, and then any counts."""
    names = list(curves["quantity"].unique()) if len(curves) else []
    states, risks, counts = (
        [name for name in names if split(name)[0] == kind]
        for kind in ("state", "incidence", "count")
    )
    ending = [SURVIVAL] * (SURVIVAL in names)
    chances = ending + states if states else ending + risks if counts else risks or ending
    return [own for own in (chances, counts) if own]


def _event(axes: Axes, study: Study, curves: pd.DataFrame, names: list[str], first: int) -> None:
    for at, name in enumerate(names, start=first):
        rows, colour = curves[curves["quantity"] == name], COLOURS[at % len(COLOURS)]
        _band(axes, rows, colour, 0.2)
        kind, part = split(name)
        words = {"survival": study.labels.free(), "state": f"state {study.labels.name(part)}"}
        label = words.get(kind) or study.labels.event(part) + ", count" * (kind == "count")
        axes.plot(rows["time"], rows["mean"], color=colour, label=f" {capital(label)}")
    titles = {"incidence": "Cumulative incidence", "count": "Expected further events"}
    title = titles.get(split(names[0])[0], "Probability")
    if len(names) == 1 and kind != "count":
        title = wrapped(capital(curve_words(study, name)), 26)
        axes.lines[-1].set_label("_")
    axes.set_ylabel(title)
    if kind != "count":
        axes.set_ylim(0, 1.02)


def _band(axes: Axes, rows: pd.DataFrame, colour: str, alpha: float, label: str = "") -> None:
    limits = rows["q2.5"], rows["q97.5"]
    if len(rows) == 1:
        axes.vlines(rows["time"], *limits, color=colour, alpha=alpha, linewidth=6, label=label)
    else:
        axes.fill_between(rows["time"], *limits, color=colour, alpha=alpha, lw=0, label=label)


def write_figures(
    study: Study, name: str, accuracy: Path, fit: Path, data: Path, out: Path
) -> dict[str, str]:
    scores, calibration, risks = (
        read_table(accuracy / "tables" / f"{file}.csv")
        for file in ("accuracy", "calibration", "risks")
    )
    with Sheet(out, study) as sheet:
        draw_accuracy(sheet, scores, calibration)
        _examples(sheet, name, Fit.load(fit), data, risks)
    return sheet.levels


def draw_accuracy(sheet: Sheet, scores: pd.DataFrame, calibration: pd.DataFrame) -> None:
    _scores(sheet, scores)
    if len(calibration):
        _calibration(sheet, calibration)


def _window(study: Study, cause: str, landmark: float, horizon: float) -> str:
    span = f"{study.data.time_unit} {landmark:g} to {landmark + horizon:g}"
    return span if cause == "event" else f"{study.labels.event(cause)}, {span}"


def _scores(sheet: Sheet, table: pd.DataFrame) -> None:
    keys = ["cause", "landmark", "horizon"]
    windows = list(table[keys].drop_duplicates().itertuples(index=False, name=None))
    figure, axes = sheet.panels(2, 2, height=0.9 + 0.55 * len(windows), sharey=True)
    titles = {"auc": "AUC (higher is better)", "brier": "Brier score (lower is better)"}
    shown = table[table["model"].isin(_MODELS) & table["measure"].isin(titles)]
    for panel, (measure, title) in zip(axes, titles.items(), strict=True):
        series = shown[shown["measure"] == measure].groupby(["model", "validation"], sort=False)
        for at, ((model, validation), rows) in enumerate(series):
            places = [windows.index(window) for window in rows[keys].itertuples(index=False)]
            y = np.array(places) + 0.17 * (at - (len(series) - 1) / 2)
            colour, label = _MODELS[model]
            panel.hlines(y, rows["q2.5"], rows["q97.5"], color=colour)
            face = "white" if validation == "in-sample" else colour
            panel.plot(rows["estimate"], y, "o", c=colour, mfc=face, label=f"{label}, {validation}")
        panel.set_xlabel(title)
    axes[0].set_yticks(range(len(windows)), [_window(sheet.study, *window) for window in windows])
    axes[0].set_ylim(len(windows) - 0.5, -0.5)
    legend(figure, columns=2)
    sheet.save("accuracy", figure, shown)


def _calibration(sheet: Sheet, table: pd.DataFrame) -> None:
    """Cross-validated, where there are such figures."""
    validation = table["validation"].iloc[-1]
    shown = table[table["validation"] == validation]
    windows = list(shown.groupby(["cause", "landmark", "horizon"], sort=False))[:_MOST_PANELS]
    figure, axes = sheet.panels(len(windows), height=2.7)
    for panel, (window, groups) in zip(axes, windows, strict=True):
        most = 1.05 * max(groups[["predicted", "q97.5"]].max())
        panel.plot([0, most], [0, most], color=GREY, linewidth=0.8)
        for model, (colour, label) in _MODELS.items():
            rows = groups[groups["model"] == model]
            panel.vlines(rows["predicted"], rows["q2.5"], rows["q97.5"], color=colour, linewidth=1)
            panel.plot(rows["predicted"], rows["observed"], "o", c=colour, ms=4, label=label)
        panel.set_title(_window(sheet.study, *window))
    figure.supxlabel(f"Predicted risk ({validation})")
    figure.supylabel("Observed risk")
    legend(figure)
    sheet.save("calibration", figure, stack([groups for _, groups in windows]))


def _examples(sheet: Sheet, name: str, fit: Fit, data: Path, risks: pd.DataFrame) -> None:
    """The subjects at the 10th, 50th and 90th percentiles of risk, in the middle window."""
    keys = ["validation", "cause", "landmark", "horizon"]
    windows = [rows for key, rows in risks.groupby(keys, sort=False) if key[0] == "in-sample"]
    ranked = windows[len(windows) // 2].sort_values("risk")
    chosen = ranked.iloc[np.unique((np.array([0.1, 0.5, 0.9]) * len(ranked)).astype(int))]
    trial = load_trial(data)
    group = trial.take(pd.Index(trial.ids).get_indexer(chosen["id"]))
    landmarks = chosen["landmark"].to_numpy(float)
    found = look_ahead(fit, group, landmarks, risks["horizon"].max(), seed=sheet.study.seed)
    table = stack([found.event, found.markers]).assign(fit=name, converged=fit.converged)
    sheet.save("predictions", forecast_figure(sheet.study, found), table, patient_level=True)
