"""What the treatment's template needs besides its tables."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.assessment.curve_words import with_ending
from jointdyn.assessment.tables import stack
from jointdyn.assessment.wording import NO_VERDICT
from jointdyn.features.scenarios.section import PRIMARY
from jointdyn.features.treatment import wording
from jointdyn.features.treatment.results import Contrasts, file_of
from jointdyn.features.treatment.section import (
    EVENT,
    MEDIAN_TIME,
    curve_behind,
    figure_name,
    is_probability,
    is_ratio,
    names_column,
    part_of,
    split,
    subgroup_tree,
)
from jointdyn.report import text
from jointdyn.report.derived import as_shown
from jointdyn.report.page import Report
from jointdyn.report.templates import Macros, where, without
from jointdyn.study.formulas import covariate_names
from jointdyn.study.schema import Study
from jointdyn.study.syntax import variables

_EXTREME = 0.01


def treatment_sections(report: Report) -> Macros:
    found = Contrasts.read(lambda file: wording.as_recorded(report.model, report.read(file)))
    study = with_ending(report.model, found.table.get("quantity", ()))
    worded = (wording.quantity_label, wording.arm_label, wording.against, wording.measure)
    worded += (wording.when, wording.is_shown_as_ratio, wording.subgroup_label, wording.shift_label)  # type: ignore[assignment]
    summary = report.read(f"fits/{report.primary}/summary.csv")
    stored = f"fits/{report.primary}/model.json"
    facts = report.json(stored)["facts"] if report.has(stored) else {}
    return report.template(
        "features/treatment/report",
        found=found,
        held_note=wording.held_note(study, facts.get("changing", [])),
        failed=failed_checks(report, found.table),
        has_direct_path=_has_direct_path(study),
        movement=partial(_movement, report),
        leading=partial(_leading, study),
        naming=partial(_naming, summary),
        **{f.__name__: partial(f, study) for f in worded},
        curve_behind=curve_behind,
        is_ratio=is_ratio,
        **{f.__name__: f for f in (figure_name, file_of, part_of, split, cells, columns_of, stack)},
    )


def failed_checks(report: Report, table: pd.DataFrame) -> dict[str, str]:
    """For each quantity whose own predictive check fails, what the model does not reproduce."""
    statistics, failed = report.read("tables/statistics.csv", report.primary), {}
    for row in table.drop_duplicates("quantity").to_dict("records") if len(table) else []:
        quantity = row["quantity"]
        if (marker := part_of(quantity)) == EVENT:
            if row.get("p_check", 1) < _EXTREME:
                failed[quantity] = "the number of events in each arm over time"
            continue
        name, visual = (
            report.study.labels.name(marker),
            report.read(f"figures/visual_check-{marker}.csv"),
        )
        is_average = wording.averaged_marker(report.model, quantity) is not None
        if len(visual) and visual["p_value"].iloc[0] < _EXTREME:
            failed[quantity] = f"the distribution of {name} in each arm over time"
        for own in statistics.to_dict("records"):
            is_own = own["statistic"].startswith("drift" if is_average else "share")
            if is_own and own["marker"] == marker and abs(own["p_value"] - 0.5) > 0.5 - _EXTREME:
                failed[quantity] = (
                    f"the course of {name} over time"
                    if is_average
                    else f"the {own['statistic']} in {name}"
                )
    return failed


def _movement(report: Report, parameter: str) -> list[str]:
    """The range of an effect's median over each set of other fits that support a verdict."""
    found = []
    for file, words, own in (
        ("findings", "in the other variants", {"fit": report.primary}),
        ("scenarios", "in the scenarios", {"scenario": PRIMARY}),
        ("sensitivity", "under weaker and stronger priors", {"power": 1}),
    ):
        rows = without(where(report.read(f"tables/{file}.csv"), parameter=parameter), **own)
        rows = without(rows, verdict=NO_VERDICT)
        if len(rows := where(rows, comparable=True) if "comparable" in rows else rows):
            shown = pd.DataFrame(map(as_shown, rows.to_dict("records")))  # type: ignore[arg-type]
            width = (shown["q97.5"] - shown["q2.5"]).median()
            ends = (text.to_error(x, width) for x in shown["q50"].agg(["min", "max"]))
            found.append(f"{' to '.join(dict.fromkeys(ends))} {words}")
    return found


def _has_direct_path(study: Study) -> bool:
    of_event = covariate_names(study.model_copy(update={"markers": []}))
    return study.treatment is not None and study.treatment.column in of_event


def _leading(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """The primary quantity with its usual companions, and any other that has a stated margin."""
    assert study.treatment is not None
    primary, margin = table["quantity"][table["primary"]].iloc[0], study.treatment.margin
    asked = table["quantity"].isin([primary, *(margin if isinstance(margin, dict) else [])])
    is_then = table["time"].fillna(study.treatment.main_time) == study.treatment.main_time
    if part_of(primary) == EVENT:
        same_cause = table["quantity"].map(
            lambda x: (part_of(x), split(x)[1]) == (EVENT, split(primary)[1])
        )
        if study.event and study.event.has_histories:
            same_cause = table["quantity"].map(part_of) == EVENT
        chosen = table[is_then & (asked | same_cause)]
    else:
        chosen = table[(is_then & asked) | (table["quantity"] == primary)]
    return chosen.sort_values("quantity", key=lambda names: names != primary, kind="stable")


def cells(table: pd.DataFrame, prefix: str = "") -> pd.Series:
    """Intervals, with one format for each quantity."""
    found = pd.Series(text.BLANK, table.index, object)
    for quantity, rows in table.groupby("quantity"):
        if quantity == MEDIAN_TIME:
            found[rows.index] = [_median(row, prefix) for row in rows.to_dict("records")]
        elif not (prefix in ("arm_", "reference_") and is_ratio(str(quantity))):
            rows = rows.dropna(subset=f"{prefix}q50")
            is_sized = not is_probability(str(quantity))
            records: list[Any] = rows.to_dict("records")
            found[rows.index] = text.intervals(records, prefix=prefix, most=None if is_sized else 3)
    return found


def _median(row: Mapping[Any, Any], prefix: str) -> str:
    """An arm's may only be known to be over the horizon, and a difference only on one side."""
    middle, lower, upper = values = [row[prefix + key] for key in ("q50", "q2.5", "q97.5")]
    places = max(2 - int(np.floor(np.log10(row["horizon"]))), 0)
    beyond = f"> {row['horizon']:g}"
    words = [text.fixed(x, places) if np.isfinite(x) or not prefix else beyond for x in values]
    if prefix and np.isinf(lower):
        return beyond
    if not np.isnan(middle):
        return "{} ({} to {})".format(*words)
    if np.isfinite(lower) != np.isfinite(upper):
        return f"> {words[1]}" if np.isfinite(lower) else f"< {words[2]}"
    return f"{words[1]} to {words[2]}" if np.isfinite(lower) else text.BLANK


def columns_of(subgroup: str) -> list[str]:
    return variables(subgroup_tree(subgroup))


def _naming(summary: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The parameters whose terms hold all of these columns."""
    names = summary.get("parameter", [])
    return summary.loc[[all(names_column(name, x) for x in columns) for name in names]]
