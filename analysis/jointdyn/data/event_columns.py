"""A subject's event times in columns of their own, as episodes with their states."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jointdyn.data.episodes import joined
from jointdyn.data.events import happened, last_free, read_events, subject_times
from jointdyn.data.expressions import Values
from jointdyn.data.ledger import Floats
from jointdyn.data.records import SAME, Records
from jointdyn.study.parts import FIRST_STATE, Event


def read_event_columns(records: Records, event: Event, time: Values) -> pd.DataFrame:
    """A table like `read_episodes`'s. A cause that `times` leaves out ends follow-up at `time`."""
    causes = event.causes or {}
    numbers = {name: number for number, name in enumerate(causes, start=1)}
    final = {name: text for name, text in causes.items() if name not in event.times}
    ends = read_events(records, event.model_copy(update={"causes": final, "lower": None}), time, 0)
    entry, end = ends["entry"].to_numpy(), ends["lower"].to_numpy()
    last = ends["cause"].map(dict(enumerate([0, *map(numbers.get, final)])))
    parts = [ends[["subject"]].assign(stop=end, cause=last, column=event.time, is_last=True)]
    for name in event.times:
        for text, when in _occurrences(records, event, name, end):
            when = np.where(np.isclose(when, end, rtol=SAME, atol=0), end, when)
            table, what = records.table_for(text), f"{name} comes after follow-up has ended"
            remedy = f"Correct it, or event.time ({event.time})."
            records.refuse_subjects(table, records.kept & (when > end), text, what, remedy)
            what = f"the time of {name} is zero or negative"
            records.drop_subjects(table, "nonpositive_event_time", when <= 0, text, what)
            own = ends[["subject"]].assign(stop=when, cause=numbers[name], column=text)
            parts.append(own[(when > 0) & (when <= end)].assign(is_last=False))
    rows = pd.concat(parts, ignore_index=True).sort_values(["subject", "stop", "is_last"])
    rows = rows[(records.kept & ends.notna().all(axis=1).to_numpy())[rows["subject"]]]

    before = rows.groupby("subject")[["stop", "cause"]].shift()
    tied = np.isclose(rows["stop"], before["stop"], rtol=SAME, atol=0)
    if event.recurrent:  # Death may come on the day of a recurrence.
        tied &= ~rows["is_last"].to_numpy()
    _refuse_ties(records, rows[tied & (rows["cause"] > 0)])
    rows["start"] = np.fmax(before["stop"], entry[rows["subject"]])
    rows["free"], states = np.inf, []
    if event.lower:
        first = rows.groupby("subject")["stop"].first().reindex(range(len(entry))).to_numpy()
        lower = last_free(records, event.lower, first)[rows["subject"]]
        rows["free"] = np.where(before["stop"].isna(), lower, np.inf)
    if event.has_states:
        states = [FIRST_STATE, *causes]
        rows["state"] = before["cause"].fillna(0)
        rows["next_state"] = rows["cause"].mask(rows["is_last"], -1)
    # Events before entry say which state a subject enters in, and nothing more.
    is_seen = (rows["stop"] > rows["start"]) | (rows["is_last"] & (rows["cause"] > 0))
    return joined(rows[is_seen], states)


def _occurrences(
    records: Records, event: Event, name: str, end: Floats
) -> Iterator[tuple[str, Floats]]:
    """Each of a cause's columns, with its time for the subjects who had the event."""
    key, stated = f"event.times.{name}", event.times[name]
    had = happened(records, (event.causes or {})[name], f"event.causes.{name}") == 1
    for text in [stated] if isinstance(stated, str) else stated:
        times, own = subject_times(records, text, key), had
        if isinstance(stated, dict):
            # A blank time has a blank status, and neither is missing.
            own = had & (happened(records, stated[text], key, np.isnan(times.numbers)) == 1)
        if not isinstance(stated, list):
            missing = own & np.isnan(times.numbers) & ~times.spoiled
            what = f"{name} happened, and its time is missing"
            records.drop_subjects(records.table_for(text), "missing_event", missing, text, what)
        early = records.kept & ~had & (times.numbers < end * (1 - SAME))
        if isinstance(stated, str) and early.any() and event.has_states and not event.lower:
            records.ledger.cautions.append(
                f"For {early.sum():,} subjects, {name} is censored before follow-up ends, and they "
                "are taken to be free of it to the end. If it could have come unseen, give the "
                "last time that each was known to be free of it in event.lower."
            )
        yield text, np.where(own, times.numbers, np.nan)


def _refuse_ties(records: Records, tied: pd.DataFrame) -> None:
    remedy = (
        "Move one slightly. Or, if the column also records the other event, leave those out of its "
        "cause, as in `progressed == 1 and pfs_time < os_time`."
    )
    for text, rows in tied.groupby("column"):
        table, bad = records.table_for(str(text)), records.any_row(rows["subject"].to_numpy())
        records.refuse_subjects(table, bad, str(text), "two events are at the same time", remedy)
