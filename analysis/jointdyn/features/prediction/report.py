"""The report's account of how well the model predicts."""

import pandas as pd

from jointdyn.report.page import Report
from jointdyn.report.text import (
    BLANK,
    Html,
    bullets,
    counted,
    fixed,
    folded,
    join,
    paragraph,
    warning,
)

_SOURCE = "tables/accuracy.csv"
_WINDOW = ["cause", "landmark", "horizon"]
_MEASURES = {
    "auc": "AUC",
    "brier": "Brier score",
    "observed_minus_predicted": "Observed less predicted",
}


def section(report: Report) -> Html:
    if (asked := report.model.prediction) is None:
        return Html()
    if (table := report.read(_SOURCE)).empty:
        return warning("The accuracy of predictions could not be computed. See the logs.")
    best = table["validation"].iloc[-1]
    names = {"in-sample": "In-sample", "cross-validated": f"Cross-validated ({asked.folds} folds)"}
    parts = [
        paragraph(
            "Each subject who is event-free at a landmark gets a risk for the window that follows, "
            "from their measurements so far. It is set beside that of a Cox model on the baseline "
            "covariates alone. Intervals are from resampling subjects, with the predictions fixed."
        ),
        *_cautions(report, table),
        _in_words(report, table[table["validation"] == best], names[best]),
        _scores(report, table[table["validation"] == best], names[best]),
    ]
    if best != "in-sample":
        scores = _scores(report, table[table["validation"] == "in-sample"], names["in-sample"])
        parts.append(folded("In-sample accuracy, which is optimistic", scores))
    captions = {
        "accuracy": "Discrimination and overall error in each window, with 95% intervals.",
        "calibration": f"{names[best]} calibration: the Kaplan-Meier or Aalen-Johansen risk, with "
        "its 95% interval, in groups by predicted risk.",
        "predictions": "In-sample predictions for the subjects at the 10th, 50th and 90th "
        "percentiles of risk: means and 95% bands, from the measurements up to the landmark.",
    }
    return join([*parts, *(report.figure(name, caption) for name, caption in captions.items())])


def _cautions(report: Report, table: pd.DataFrame) -> list[Html]:
    asked, found = report.model.prediction, []
    assert asked is not None
    if (table["validation"] == "in-sample").all():
        cause = "A fold's fit failed, so these" if asked.folds else "These"
        found.append(
            f"{cause} figures are in-sample: the same subjects were fitted, which flatters them."
        )
    if empty := sorted(set(asked.landmarks) - set(table["landmark"])):
        found.append(f"Nobody is at risk at the landmarks {', '.join(f'{x:g}' for x in empty)}.")
    if most := table["unreliable"].max():
        found.append(f"In a window, up to {counted(most, 'risk')} rest on few effective draws.")
    return [warning("{}", text) for text in found]


def _window(report: Report, cause: str, landmark: float, horizon: float) -> str:
    span = f"{report.study.data.time_unit.capitalize()} {landmark:g} to {landmark + horizon:g}"
    return span if cause == "event" else f"{span}, {cause}"


def _interval(row: pd.Series) -> str:
    middle, lower, upper = (fixed(row[key], 3) for key in ("estimate", "q2.5", "q97.5"))
    return BLANK if pd.isna(row["estimate"]) else f"{middle} ({lower} to {upper})"


def _in_words(report: Report, table: pd.DataFrame, validation: str) -> Html:
    if not table["converged"].all():
        return warning("A fit did not converge, so these figures support no conclusion.")
    lines = []
    for window, rows in table[table["measure"] == "auc"].groupby(_WINDOW, sort=False):
        joint, reference, gain = (row for _, row in rows.iterrows())
        if pd.isna(gain["estimate"]):
            claim = "no AUC, as nobody had the event or nobody was followed to the end"
        else:
            verdict = (
                "the joint model discriminates better"
                if gain["q2.5"] > 0
                else "the joint model discriminates worse"
                if gain["q97.5"] < 0
                else "the difference is within its error"
            )
            values = (fixed(row["estimate"], 2) for row in (joint, reference))
            claim = "AUC {} against {}; {}".format(*values, verdict)
        lines.append(f"{_window(report, *window)}: {claim}.")
    return paragraph("{}, against baseline covariates alone:", validation) + bullets(lines)


def _scores(report: Report, table: pd.DataFrame, validation: str) -> Html:
    cells = []
    for (*window, model), rows in table.groupby([*_WINDOW, "model"], sort=False):
        first, heads = rows.iloc[0], model == "joint"
        counts = {"At risk": "at_risk", "Events": "events", "Censored": "censored"}
        if report.model.event and report.model.event.causes:
            counts["Other causes"] = "competing"
        cells.append(
            {"Window": _window(report, *window) if heads else ""}
            | {title: f"{first[key]:,}" if heads else "" for title, key in counts.items()}
            | {"Model": model}
            | {_MEASURES[row["measure"]]: _interval(row) for _, row in rows.iterrows()}
            | {"converged": first["converged"]}
        )
    caption = (
        f"{validation} accuracy, weighted for censoring, with 95% intervals. An event comes before "
        "a censoring at the same time, and equal risks count a half in the AUC."
    )
    return report.table(pd.DataFrame(cells), caption, _SOURCE)
