"""Results at a prompt and in a notebook: their summaries, and the report's figures of them."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jointdyn.assessment.checks import check_fit
from jointdyn.assessment.draws import Fitted
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.features.prediction.accuracy import Accuracy
from jointdyn.features.prediction.figures import draw_accuracy
from jointdyn.features.prediction.new_data import require_same_reading
from jointdyn.figures.sheet import Gallery, Sheet
from jointdyn.figures.standard import draw_fit
from jointdyn.inference.stored import Fit
from jointdyn.report.text import Html, counted, intervals, plain
from jointdyn.shown import Brief
from jointdyn.study.messages import nearest
from jointdyn.study.schema import Study

_TEXT_ROWS, _HTML_ROWS = 10, 30
_NOT_CONVERGED = "NOT CONVERGED: do not rely on these numbers."
_MIDDLES: dict[object, str] = {"q50": "median", "estimate": "estimate"}


def as_text(brief: Brief) -> str:
    lines = [_NOT_CONVERGED] * (not brief.converged) + [brief.title]
    if len(brief.table):
        lines += [_cells(brief.table[:_TEXT_ROWS]).to_string(index=False, max_colwidth=40)]
    return "\n".join([*lines, _rest(brief.table, _TEXT_ROWS)]).rstrip()


def as_html(brief: Brief) -> str:
    alarm = Html('<p style="color: #fff; background: #b01e1e; padding: 0.4em"><b>{}</b></p>')
    table = _cells(brief.table[:_HTML_ROWS]).to_html(index=False, border=0, escape=True)
    return str(
        Html("{}<p>{}</p>{}<p>{}</p>").format(
            "" if brief.converged else alarm.format(_NOT_CONVERGED),
            brief.title,
            Html(table if len(brief.table) else ""),
            _rest(brief.table, _HTML_ROWS),
        )
    )


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    cells: dict[str, list] = {}
    for name, column in table.items():
        if name in _MIDDLES:
            rows: list = table.assign(q50=column).to_dict("records")
            cells[f"{_MIDDLES[name]} (95% interval)"] = np.where(
                column.isna(), "", intervals(rows)
            ).tolist()
        elif name not in ("q2.5", "q97.5"):
            is_number = column.dtype.kind == "f"
            cells[str(name)] = (
                column.map(partial(plain, digits=4)).replace("nan", "") if is_number else column
            ).tolist()
    return pd.DataFrame(cells)


def _rest(table: pd.DataFrame, shown: int) -> str:
    return f"... and {counted(len(table) - shown, 'more row')}" if len(table) > shown else ""


def drawn(study: Study, name: str | None, draw: Callable[[Sheet], None]) -> Figure:
    """One of the figures that `draw` would save: the first, unless another is named."""
    with Gallery(study) as gallery:
        draw(gallery)
    if name and name not in gallery.figures:
        raise InputError(f"plot: there is no figure {name!r}. {nearest(name, gallery.figures)}")
    return gallery.figures[name or next(iter(gallery.figures))]


def plot_fit(fit: Fit, trial: Trial, name: str | None) -> Figure:
    if fit.subjects is None:
        raise InputError("plot: this fit has no subjects.nc, which its figures need.")
    if (
        not isinstance(trial, Trial)
        or trial.ids.tolist() != fit.subjects["subject"].values.tolist()
    ):
        raise InputError("plot: give the trial that was fitted, `jointdyn.check(study).trial`.")
    require_same_reading(fit.model, trial)
    study = fit.model.study
    tables = check_fit(study, "main", Fitted(fit, trial))
    return drawn(study, name, lambda sheet: draw_fit(sheet, tables))


def plot_accuracy(found: Accuracy, name: str) -> Figure:
    return drawn(found.study, name, lambda on: draw_accuracy(on, found.scores, found.calibration))
