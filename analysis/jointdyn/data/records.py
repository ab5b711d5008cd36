"""The visits, subjects and episodes tables, joined by id."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from jointdyn.data.expressions import (
    Values,
    bare_column,
    chosen_rows,
    evaluate_time,
    possible_columns,
)
from jointdyn.data.ledger import Floats, Indices, Ledger, Mask
from jointdyn.data.limits import MAX_ID_LENGTH, MAX_NUMBER, MAX_SUBJECTS
from jointdyn.data.table import Source, Table, read_table
from jointdyn.data.trial import Count
from jointdyn.errors import InputError
from jointdyn.study.messages import listing, refuse
from jointdyn.study.source import DAYS_IN, Data

# Times that differ by less than this share are the same time, in whatever unit.
SAME = 1e-9
_SUMMARY_ROWS = ["total", "totals", "grand total", "sum", "mean", "average"]
_SERIAL_DATES_FROM = 10_000


class Records:
    """Subjects are numbered in the order of `ids`, which no order of rows can change.

    `kept` marks the subjects that no rule has left out.
    """

    def __init__(
        self, data: Data, sources: Mapping[str, Source], wanted: set[str], whole: bool
    ) -> None:
        self.data, self.whole, self.ledger = data, whole, Ledger()
        self.unfiltered: list[Table] = []
        self._has_visits = "visits" in sources
        self._has_roll = bool(data.subjects or data.episodes)
        tables = {role: self._read(role, source, wanted) for role, source in sources.items()}
        self.subjects = tables.get("subjects")
        # The first table that there is says who the subjects are.
        roles = [role for role in ("subjects", "episodes", "visits") if role in tables]
        self._roll = tables[roles[0]]
        self.ids = self._distinct_ids(self._roll)
        self.kept = np.ones(len(self.ids), bool)
        self.ledger.count("subjects", "found", "subjects", len(self.ids), always=True)
        self._roll.subject = self._number(self._roll)
        if self.subjects is not None:
            self._roll = self.subjects = self._one_row_each(self.subjects)
        tables |= {roles[0]: self._roll}
        tables |= {role: self._join(role, tables[role], roles[0]) for role in roles[1:]}
        self.tables, self.episodes = [tables[role] for role in roles], tables.get("episodes")
        self.visits = tables.get("visits", self.tables[-1])

    def table_for(self, text: str) -> Table:
        """Where a subject-level value is read: the first table that has the columns."""
        held = {x for x in possible_columns(text) if any(table.find(x) for table in self.tables)}
        return next((table for table in self.tables if all(map(table.find, held))), self.visits)

    def visit_times(self) -> Values:
        """A study with no marker need have none."""
        if self.data.time is None or not self._has_visits:
            return Values(np.zeros(len(self.visits)), np.zeros(len(self.visits), bool))
        return self.times(self.visits, self.data.time, "data.time")

    def times(self, table: Table, text: str, key: str, endless: bool = False) -> Values:
        """Elapsed times in the study's unit, from numbers or dates. If `endless`, Inf is one."""
        column = bare_column(table, text, key)
        if column is not None and column.holds_dates:
            if self.data.start is None:
                remedy = "Name the column of each subject's start date in data.start."
                column.refuse(column.codes >= 0, "is a date, not an elapsed time", remedy)
                return Values(np.full(len(table), np.nan), np.ones(len(table), bool))
            days = column.days() - self._start.numbers[table.subject]
            # Rounding undoes the error of subtracting two large numbers.
            elapsed = np.round(days * 86_400) / 86_400 / DAYS_IN[self.data.time_unit]
            return Values(elapsed, column.spoiled | self._start.spoiled[table.subject])
        values = evaluate_time(table, text, key)
        if column is not None:
            column.refuse_labelled_codes(values.numbers)
            values = Values(values.numbers, column.spoiled.copy())
        bad = (np.abs(values.numbers) > MAX_NUMBER) & ~(endless & (values.numbers == np.inf))
        self.refuse_rows(table, bad, text, "the time is infinite or far too large", "Correct it.")
        known = values.numbers[np.isfinite(values.numbers)]
        if self.data.start and known.size and known.min() > _SERIAL_DATES_FROM:
            bad = ~np.isnan(values.numbers)
            what = "these look like a spreadsheet's serial numbers for dates"
            self.refuse_rows(table, bad, text, what, "Write dates like 2020-01-31.")
        return Values(np.where(bad, np.nan, values.numbers), values.spoiled | bad)

    def by_subject(self, table: Table, values: Values, text: str, remedy: str) -> Values:
        """One value for each subject. It need stand on only one of the subject's rows."""
        least, varying = self.spread_within(table, values.numbers)
        if varying.any():
            rows = pd.DataFrame({"subject": table.subject, "value": values.numbers})
            changes = varying[table.subject] & ~np.isnan(values.numbers) & ~rows.duplicated()
            what = "the value varies within the subject"
            self.refuse_rows(table, changes.to_numpy(), text, what, remedy)
        spoiled = varying | self.any_row(table.subject[values.spoiled])
        return Values(np.where(spoiled, np.nan, least), spoiled)

    def spread_within(self, table: Table, numbers: Floats) -> tuple[Floats, Mask]:
        """Each subject's least value, and whether it has another."""
        least, most = np.full((2, len(self.ids)), np.nan)
        np.fmin.at(least, table.subject, numbers)
        np.fmax.at(most, table.subject, numbers)
        return least, self.kept & ~np.isclose(least, most, rtol=SAME, atol=0, equal_nan=True)

    def any_row(self, subjects: Indices) -> Mask:
        return np.bincount(subjects, minlength=len(self.ids)) > 0

    def refuse_rows(self, table: Table, bad: Mask, column: str, what: str, remedy: str) -> None:
        if bad.any():
            ids = self.ids[np.unique(table.subject[bad])]
            self.ledger.problems.append(
                f"{table.origin.name}, column {column!r}, row "
                f"{listing(np.unique(table.rows[bad]))} (subject {listing(ids)}): {what}. {remedy}"
            )

    def refuse_subjects(self, table: Table, bad: Mask, column: str, what: str, remedy: str) -> None:
        """Report each subject at its first row."""
        if bad.any():
            if not self.any_row(table.subject)[bad].all():
                table = self._roll  # Only there does every subject have a row.
            first = ~pd.Series(table.subject).duplicated().to_numpy()
            self.refuse_rows(table, bad[table.subject] & first, column, what, remedy)

    def drop_rows(self, part: str, rule: str, bad: Mask, column: str, what: str) -> None:
        """Count these visits as left out if the study's rule says so, and else refuse them."""
        if getattr(self.data.rules, rule) == "drop":
            self.note(part, f"left out: {what}", "rows", self.visits.subject[bad])
        else:
            remedy = f"Correct it, or leave such values out with `data.rules.{rule}: drop`."
            self.refuse_rows(self.visits, bad, column, what, remedy)

    def drop_owners(self, table: Table, rule: str, rows: Mask, column: str, what: str) -> None:
        """As `drop_subjects`, for the subjects of these rows, which a refusal names."""
        self.drop_subjects(table, rule, self.any_row(table.subject[rows]), column, what, rows)

    def drop_subjects(
        self, table: Table, rule: str, bad: Mask, column: str, what: str, rows: Mask | None = None
    ) -> None:
        """Leave these subjects out if the study's rule says so, and else refuse them."""
        bad = bad & self.kept
        if getattr(self.data.rules, rule) == "drop":
            self.note("subjects", f"left out: {what}", "subjects", np.flatnonzero(bad))
            self.kept &= ~bad
        else:
            remedy = f"Correct it, or leave such subjects out with `data.rules.{rule}: drop`."
            if rows is None:
                self.refuse_subjects(table, bad, column, what, remedy)
            else:
                self.refuse_rows(table, rows & bad[table.subject], column, what, remedy)

    def note(self, part: str, what: str, unit: str, subjects: Indices) -> None:
        """Count rows or subjects, given the subject of each."""
        if len(subjects):
            ids = tuple(self.ids[np.unique(subjects)].tolist())
            self.ledger.counts.append(Count(part, what, unit, len(subjects), ids))

    @cached_property
    def _start(self) -> Values:
        name = str(self.data.start)
        table = self.table_for(name)
        column = table.column(name, "data.start")
        days = Values(column.days(), column.spoiled)
        start = self.by_subject(table, days, name, "Give each subject one start date.")
        missing = np.isnan(start.numbers) & ~start.spoiled
        self.drop_subjects(table, "missing_time", missing, name, "the start date is missing")
        return Values(start.numbers, start.spoiled | missing)

    def _read(self, role: str, source: Source, wanted: set[str]) -> Table:
        table = read_table(source, role, wanted, self.data, self.ledger)
        if len(table.find(self.data.id)) != 1:
            table.column(self.data.id, "data.id")
            refuse(self.ledger.problems)
        self.unfiltered.append(table)
        empty = "it has no rows of data. Export the table again."
        if condition := getattr(self.data, f"{role}_where"):
            key = f"data.{role}_where"
            empty = f"{key} chooses none of its rows. Correct it." if len(table) else empty
            table = table.take(chosen_rows(table, condition, key, self.whole, role))
        ids = table.column(self.data.id, "data.id")
        remedy = "Give every row its id, and delete rows of totals, units or notes."
        ids.refuse(ids.codes < 0, "the id is missing", remedy)
        summary = ids.spread(ids.texts.str.lower().str.rstrip(":").isin(_SUMMARY_ROWS), False)
        ids.refuse(summary, "marks a row of totals, not a subject", "Delete the row.")
        table = table.take(~ids.spoiled)
        if not len(table) and (self.whole or role == "subjects" or not self._has_roll):
            refuse(self.ledger.problems or [f"{table.origin.name}: {empty}"])
        return table

    def _distinct_ids(self, table: Table) -> np.ndarray:
        column = table.column(self.data.id, "data.id")
        ids = column.texts[column.in_use]
        if len(ids) > MAX_SUBJECTS or ids.str.len().max() > MAX_ID_LENGTH:
            raise InputError(
                f"{table.origin.name}: jointdyn reads at most {MAX_SUBJECTS:,} subjects, with ids "
                f"of at most {MAX_ID_LENGTH} characters. Is data.id the right column?"
            )
        # Shorter ids first, so that 2 comes before 10.
        return np.array(sorted(ids.tolist(), key=lambda text: (len(text), text)), dtype=str)

    def _number(self, table: Table) -> Indices:
        column = table.column(self.data.id, "data.id")
        return column.spread(pd.Index(self.ids).get_indexer(column.texts), -1)

    def _one_row_each(self, subjects: Table) -> Table:
        subjects.column(self.data.id, "data.id").refuse(
            pd.Series(subjects.subject).duplicated(keep=False).to_numpy(),
            "is a repeated id",
            "Keep one row for each subject, or choose rows with data.subjects_where. "
            "Start-stop rows go in data.episodes.",
        )
        table = subjects.take(np.unique(subjects.subject, return_index=True)[1])
        table.subject = np.arange(len(self.ids))
        return table

    def _join(self, role: str, table: Table, roll: str) -> Table:
        subject = self._number(table)
        matched, ids = subject >= 0, table.column(self.data.id, "data.id")
        if self.data.rules.unmatched_id == "refuse":
            ids.refuse(
                ~matched,
                f"is not an id in {self._roll.origin.name}",
                "Ids are labels, so 007 is not 7. Correct them, or leave these rows out with "
                "`data.rules.unmatched_id: drop`.",
            )
        elif not matched.all():
            lost = tuple(sorted(ids.texts.iloc[np.unique(ids.codes[~matched])]))
            what = f"left out: the id is not in the {roll} table"
            self.ledger.counts.append(Count(role, what, "rows", int((~matched).sum()), lost))
        table = table.take(matched)
        table.subject = subject[matched]
        if self.subjects is not None:
            table.joined = self.subjects.take(table.subject)
        unseen = np.flatnonzero(~self.any_row(table.subject))
        self.note("subjects", f"with no row in the {role} table", "subjects", unseen)
        return table
