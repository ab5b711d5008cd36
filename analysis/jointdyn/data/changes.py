"""Reading covariates that change, from start-stop rows or visits, and where a model takes them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jointdyn.data import paths
from jointdyn.data.expressions import Values
from jointdyn.data.ledger import Floats, Mask
from jointdyn.data.records import SAME, Records
from jointdyn.data.table import Table
from jointdyn.study.association import read_term
from jointdyn.study.formulas import formula_names, read_formula
from jointdyn.study.messages import listing
from jointdyn.study.schema import Study


@dataclass(frozen=True)
class Series:
    """`rows` has each `subject`'s `value` from a `time` on, indexed by places in `table`."""

    table: Table
    rows: pd.DataFrame
    at_visits: bool
    unread: Mask  # the subjects with a cell that is already reported

    def first_values(self, subjects: int) -> Floats:
        return self.rows.groupby("subject")["value"].first().reindex(range(subjects)).to_numpy()


def read_series(
    records: Records, table: Table, name: str, values: Values, time: Values, at_visits: bool
) -> Series:
    rows = pd.DataFrame({"subject": table.subject, "time": time.numbers, "value": values.numbers})
    part, filled = f"covariate {name}", ~np.isnan(values.numbers) & records.kept[table.subject]
    if at_visits:
        untimed = filled & np.isnan(time.numbers) & ~time.spoiled
        what = f"a value of {name} has no time"
        records.drop_rows(part, "missing_time", untimed, str(records.data.time), what)
    blank = rows[~filled & records.kept[table.subject] & ~values.spoiled]
    records.note(part, "blank, so the last value holds", "rows", blank["subject"].to_numpy())
    rows = rows[filled].dropna().sort_values(list(rows.columns)).drop_duplicates()
    clash = np.isin(np.arange(len(table)), rows.index[rows.duplicated(["subject", "time"], False)])
    what, remedy = "the covariate has two values at one time", "Correct or empty one."
    if not at_visits:
        remedy += " To give each transition its own effect, use one plain column for them all."
    records.refuse_rows(table, clash, name, what, remedy)
    unread = records.any_row(table.subject[values.spoiled | time.spoiled]) | values.spoiled.all()
    missing = ~records.any_row(rows["subject"].to_numpy()) & ~unread
    records.drop_subjects(table, "missing_covariate", missing, name, f"{name} is missing")
    return Series(table, rows, at_visits, unread)


def settle_late(records: Records, name: str, series: Series, entry: Floats) -> None:
    """A value that was first known later would tell the model who lasted until then."""
    first = series.rows.groupby("subject")["time"].min().reindex(range(len(entry))).to_numpy()
    late = records.kept & ~series.unread & (first > entry * (1 + SAME))
    what, rule = f"{name} has no value at entry", records.data.rules.late_covariate
    if rule == "first":
        what = "has no value at entry: the first is used"
        records.note(f"covariate {name}", what, "subjects", np.flatnonzero(late))
    elif rule == "drop":
        records.drop_subjects(series.table, "late_covariate", late, name, what)
    else:
        remedy = (
            "Add a row with it, or let the subject enter when it is first known. "
            "`data.rules.late_covariate` may also be `first`, to carry that value back, or `drop`."
        )
        records.refuse_subjects(series.table, late, name, what, remedy)


def with_changes(
    records: Records, covariates: pd.DataFrame, changes: dict[str, Series], entry: Floats
) -> pd.DataFrame:
    """For the kept subjects' `covariates`, which then show the values at `entry`."""
    kept, renumbered = records.kept, np.cumsum(records.kept) - 1
    for name, series in changes.items():
        rows = series.rows[kept[series.rows["subject"]]]
        movers = rows.groupby("subject")["value"].nunique().loc[lambda count: count > 1].index
        records.note(f"covariate {name}", "changes", "subjects", movers.to_numpy())
        rows = rows.assign(subject=renumbered[rows["subject"]])
        if records.whole and (column := covariates[name]).dtype == "category":
            used, rows["value"] = np.unique(rows["value"].to_numpy(int), return_inverse=True)
            covariates[name] = column.cat.set_categories(column.cat.categories[used])
        if len(movers):
            covariates = paths.with_records(covariates, name, rows, series.at_visits)
    return paths.after(covariates, entry[kept])


def changing_problems(study: Study, covariates: pd.DataFrame) -> Iterator[str]:
    """Where the model needs one value a subject, and a covariate changes."""
    moving, remedy = paths.changing(covariates), "or give it a column of its first value."

    def refused(key: str, names: Iterable[str], why: str) -> Iterator[str]:
        if found := [name for name in names if name in moving]:
            yield f"{key}: {listing(found)} changes within subjects, and {why}, {remedy}"

    grouping = "a subject belongs to one group for good. Use it as a covariate"
    sections = {marker.name: marker.formulas for marker in study.markers}
    for name, formulas in (
        sections | {"event": study.event.formulas if study.event else {}}
    ).items():
        for key, formula in formulas.items():
            yield from refused(f"{name}.{key}", read_formula(formula).groups, grouping)
    for marker in study.markers:
        why = "this describes a subject's whole course. Put it in `fixed` or a `mean`'s expression"
        for key in (key for key in marker.formulas if key not in marker.timed_keys):
            yield from refused(f"{marker.name}.{key}", formula_names(marker.formulas[key]), why)
    if (event := study.event) is None:
        return
    yield from refused("event.strata", event.stratum_columns, grouping)
    why = "these terms stretch the whole time since the start. Use proportional_hazards"
    for key, formula in event.formulas.items():
        if key.partition(".")[0] not in event.part.changing_keys:
            yield from refused(f"event.{key}", formula_names(formula), why)
    for key, terms in event.associations.items():
        for term in terms if key.partition(".")[0] not in event.part.changing_keys else ():
            names = formula_names(read_term(term).by or "1")
            for link in () if event.part.standardises_effects else read_term(term).links:
                # A linear marker's slope includes what covariates add to it.
                fixed = sections[link.marker].get("fixed", "1") if link.effect == "time" else "1"
                crossed = (x for x in read_formula(fixed).terms if "time" in x)
                names += [name for x in crossed for name in formula_names(":".join(x))]
            yield from refused(f"event.{key} ({term})", dict.fromkeys(names), why)
