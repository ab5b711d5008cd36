"""The data as they stood at the cutoff. What came later is set aside before anything is learnt."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from jointdyn.data.expressions import Values, bare_column, evaluate, evaluate_time
from jointdyn.data.ledger import Floats, Mask
from jointdyn.data.records import SAME, Records
from jointdyn.errors import InputError
from jointdyn.features.forecast.section import Forecast
from jointdyn.study.messages import refuse
from jointdyn.study.source import DAYS_IN

_ONE_VALUE = "Give each subject one value."
_MOST_PLACES = 6


class Cut:
    """Making one takes the later subjects and visits out of `records`.

    `followed` is each subject's time from entry to the cutoff.
    """

    def __init__(self, records: Records, asked: Forecast) -> None:
        self.records, self.asked = records, asked
        self.followed = self._followed()
        self._set_aside(self.followed <= 0, "entered at or after the cutoff")
        refuse(records.ledger.problems)
        if not records.kept.any():
            raise InputError(
                f"forecast.cutoff: nobody entered before {asked.cutoff}. It is a time on the same "
                f"calendar as the column {asked.entered!r}."
            )
        if records.visits is not records.subjects:
            self._cut_visits()

    def _cut_visits(self) -> None:
        """`records.tables` keeps every row, as a subject's event may stand on their last alone."""
        records, every = self.records, self.records.visits
        followed = self.followed[every.subject]
        late = (followed <= 0) | (records.visit_times().numbers > followed * (1 + SAME))
        records.note("visits", "set aside: after the cutoff", "rows", every.subject[late])
        joined = every.joined and every.joined.take(~late)
        records.visits = replace(every.take(~late), subject=every.subject[~late], joined=joined)
        if records.subjects is None:
            self._set_aside(~records.any_row(records.visits.subject), "no row by the cutoff")

    def _set_aside(self, subjects: Mask, why: str) -> None:
        chosen = np.flatnonzero(subjects & self.records.kept)
        self.records.note("subjects", f"set aside: {why}", "subjects", chosen)
        self.records.kept[chosen] = False

    def _followed(self) -> Floats:
        records, text, key = self.records, self.asked.entered, "forecast.entered"
        table = records.table_for(text)
        column = bare_column(table, text, key)
        if column is not None and column.spoiled.all():
            refuse(records.ledger.problems)
        if (column is not None and column.holds_dates) != self.asked.has_dates:
            kinds = ("a date", "numbers") if self.asked.has_dates else ("a number", "dates")
            raise InputError(
                f"{table.origin.name}, column {text!r}: forecast.cutoff is {kinds[0]}, and these "
                f"are {kinds[1]}. Make both dates like 2020-01-31, or both numbers."
            )
        if column is not None and self.asked.has_dates:
            entered, unit = Values(column.days(), column.spoiled), DAYS_IN[records.data.time_unit]
            cutoff = float((date.fromisoformat(str(self.asked.cutoff)) - date(1970, 1, 1)).days)
        else:
            entered, unit, cutoff = evaluate_time(table, text, key), 1, float(self.asked.cutoff)
        entered = records.by_subject(table, entered, text, _ONE_VALUE)
        missing = ~np.isfinite(entered.numbers) & ~entered.spoiled
        records.drop_subjects(table, "missing_time", missing, text, "the time of entry is missing")
        return (cutoff - entered.numbers) / unit

    def censor(self, events: pd.DataFrame) -> pd.DataFrame:
        """The events, with follow-up ended at the cutoff, and whether each subject is `ongoing`."""
        records, end, had = self.records, events["lower"].to_numpy(), events["cause"].to_numpy() > 0
        beyond = records.kept & (end > self.followed * (1 + SAME))
        later = np.flatnonzero(had & beyond)
        records.note("event", "set aside: after the cutoff", "subjects", later)
        had = records.kept & had & ~beyond
        slack = self._slack(end[had])
        reached = records.kept & ~had & (end > self.followed - slack)
        ongoing = reached
        if (text := self.asked.ongoing) is not None:
            # A flag in a later file tells of that file's end, and longer follow-up overrules it.
            ongoing = records.kept & (end > self.followed + slack) | beyond & (events["cause"] > 0)
            ongoing = np.asarray(ongoing | self._flagged(text, records.kept & ~had & ~ongoing))
        records.note("event", "of all, ongoing at the cutoff", "subjects", np.flatnonzero(ongoing))
        return events.assign(
            lower=np.where(reached, self.followed, end),
            upper=events["upper"].mask(beyond, np.inf),
            cause=events["cause"].mask(beyond, 0),
            followed=self.followed,
            ongoing=ongoing,
        )

    def _flagged(self, text: str, needed: Mask) -> Mask:
        records, table = self.records, self.records.table_for(text)
        flags = evaluate(table, text, "forecast.ongoing", truth=True, strict=True)
        flags = records.by_subject(table, flags, text, _ONE_VALUE)
        unknown = needed & np.isnan(flags.numbers) & ~flags.spoiled
        remedy = "Fill the cell, or say with is.na(...) what an empty one means."
        records.refuse_subjects(table, unknown, text, "it is not known who is ongoing", remedy)
        return needed & (flags.numbers == 1)

    def _slack(self, times: Floats) -> float:
        """A censoring time nearer to the cutoff than this is the cutoff, rounded.

        That is the last decimal place of the event times, or a day if that is more.
        """
        places = (10.0**-k for k in range(_MOST_PLACES) if np.allclose(times, times.round(k), 0))
        longest = np.nanmax(self.followed, initial=0)
        day = min(1 / DAYS_IN[self.records.data.time_unit], longest / 100)
        return max(next(places, 0.0), day) * (1 - 1e-6)
