"""Start-stop rows, several to a subject, as episodes at risk."""

import numpy as np
import pandas as pd

from jointdyn.data.covariates import read_factor
from jointdyn.data.events import conditions_of, status_of
from jointdyn.data.grid import plain_name
from jointdyn.data.ledger import Floats, Mask
from jointdyn.data.records import SAME, Records
from jointdyn.data.table import Table
from jointdyn.study.parts import Event
from jointdyn.study.source import DAYS_IN

_NONE = -1
_NO_LENGTH = "an episode has no length (an event needs some time at risk before it)"


def read_spans(records: Records, event: Event) -> pd.DataFrame:
    """The `subject`, `start` and `stop` of the sound rows, in order, indexed by their places.

    With states, rows may share a span, as in mstate's long form. All but one are a `repeat`.
    """
    table, start_text, stop_text = records.episodes, str(event.start), str(event.time)
    assert table is not None
    absent = ~records.any_row(table.subject)
    what = f"there is no row in {table.origin.name}"
    records.drop_subjects(table, "missing_event", absent, records.data.id, what)
    start, stop = (_times(records, table, event, key) for key in ("start", "time"))
    remedy = "Count time from an origin no later than entry."
    records.refuse_rows(table, _kept(records, start < 0), start_text, "it is before time 0", remedy)
    is_empty = np.isclose(start, stop, rtol=SAME, atol=0)
    backward = _kept(records, (stop < start) & ~is_empty)
    remedy = "Correct it. Both times count from the same origin, not from the last event."
    records.refuse_rows(table, backward, stop_text, "the episode ends before it starts", remedy)
    spans = pd.DataFrame({"subject": table.subject, "start": start})
    spans["stop"] = np.where(is_empty, start, stop)
    if event.recurrent:  # Follow-up may end while a subject is not at risk of a recurrence.
        own = spans.groupby("subject")
        is_last = spans["stop"] >= own["stop"].transform("max") * (1 - SAME)
        is_last &= (start > own["start"].transform("min")) & ~spans.duplicated()
        is_empty &= ~is_last.to_numpy()
    records.drop_owners(table, "nonpositive_event_time", is_empty, stop_text, _NO_LENGTH)

    unsound = records.any_row(table.subject[~(start >= 0) | np.isnan(stop) | backward | is_empty])
    spans = spans[(records.kept & ~unsound)[table.subject]].sort_values(list(spans.columns))
    repeat = spans.duplicated() & event.has_states
    before = spans["stop"].groupby(spans["subject"]).shift()
    touches = np.isclose(spans["start"], before, rtol=SAME, atol=0)
    spans["stop"] = spans["stop"].mask(touches & (spans["start"] == spans["stop"]), before)
    spans["start"] = spans["start"].mask(touches, before).mask(repeat).ffill()
    reach = spans["stop"].groupby(spans["subject"]).cummax().groupby(spans["subject"]).shift()
    overlaps = (spans["start"] < reach) & ~repeat
    remedy = (
        "Give each stretch of time one row, whose event is the one that ended it. If the table has "
        "a row for each possible transition, name the state at risk in event.state."
    )
    both = _places(table, overlaps | overlaps.shift(-1, fill_value=False))
    records.refuse_rows(table, both, start_text, "the episodes overlap", remedy)
    unsound = records.any_row(spans["subject"][overlaps].to_numpy())
    return spans.assign(repeat=repeat)[~unsound[spans["subject"]]]


def read_episodes(records: Records, event: Event, spans: pd.DataFrame) -> pd.DataFrame:
    """A table like `read_events`'s. Touching rows that no event separates become one."""
    table = records.episodes
    assert table is not None
    cause = _causes(records, table, event)
    free = _free(records, table, event, spans)
    rows = spans.assign(cause=cause[spans.index], free=free[spans.index])
    states: list[str] = []
    if event.state:
        states, codes = read_factor(records, table, event.state, "event.state")
        missing = np.isnan(codes) & ~table.column(event.state, "event.state").spoiled
        records.drop_owners(table, "missing_event", missing, event.state, "the state is missing")
        rows = _collapsed(records, table, event.state, rows.assign(state=codes[spans.index]))
    unsound = records.any_row(rows["subject"][rows.isna().any(axis=1)].to_numpy())
    rows = rows[(records.kept & ~unsound)[rows["subject"]]]
    if event.state:
        rows = _with_next_states(records, table, event, rows, states)
    else:
        _refuse_after_terminal(records, table, event, rows)
    _note_gaps(records, rows)
    return joined(rows, states)


def joined(rows: pd.DataFrame, states: list[str]) -> pd.DataFrame:
    """From sorted rows with `start`, `stop`, `cause`, `free` and, by code, any states."""
    before = rows.groupby("subject")[["stop", "cause"]].shift()
    opens = ((rows["start"] != before["stop"]) | (before["cause"] > 0)).to_numpy()
    last = rows[np.roll(opens, -1)].reset_index(drop=True)
    entry = rows["start"].to_numpy()[opens]
    events = pd.DataFrame(
        {
            "subject": last["subject"],
            "entry": entry,
            "lower": last["free"].clip(entry, last["stop"]),
            "upper": last["stop"].where(last["cause"] > 0, np.inf),
            "cause": last["cause"],
            "stop": last["stop"],
        }
    )
    seen = [states[code] for code in np.unique(last["state"]).astype(int)] if states else []
    for key in ("state", "next_state") if states else ():
        events[key] = pd.Categorical.from_codes(last[key].astype(int), states).set_categories(seen)
    return events


def _kept(records: Records, rows: Mask) -> Mask:
    assert records.episodes is not None
    return rows & records.kept[records.episodes.subject]


def _places(table: Table, chosen: pd.Series) -> Mask:
    return np.isin(np.arange(len(table)), chosen.index[chosen])


def _times(records: Records, table: Table, event: Event, key: str) -> Floats:
    text = getattr(event, key)
    values = records.times(table, text, f"event.{key}")
    missing = np.isnan(values.numbers) & ~values.spoiled
    records.drop_owners(table, "missing_event", missing, text, f"an episode's {key} is missing")
    return values.numbers


def _free(records: Records, table: Table, event: Event, spans: pd.DataFrame) -> Floats:
    """The last time at which each row was known to be free of events. A blank is its end."""
    if event.lower is None:
        return np.full(len(table), np.inf)
    stop = spans["stop"].reindex(range(len(table))).to_numpy()
    lower = records.times(table, event.lower, "event.lower").numbers
    late = lower > stop * (1 + SAME)
    what, remedy = "the interval ends before it starts", "Correct it, or empty it if it is exact."
    records.refuse_rows(table, _kept(records, late), event.lower, what, remedy)
    return np.where(lower < stop * (1 - SAME), lower, np.inf)


def _causes(records: Records, table: Table, event: Event) -> Floats:
    met = []
    for key, text in conditions_of(event).items():
        values = status_of(records, table, text, key)
        missing = np.isnan(values.numbers) & ~values.spoiled
        records.drop_owners(table, "missing_event", missing, text, "an episode's status is missing")
        met.append(values.numbers)
    several = np.sum(met, axis=0) > 1
    remedy = (
        "Make event.causes exclude each other, as in `relapse == 1 and dead == 0`, or give each "
        "event a row and a time of its own."
    )
    records.refuse_rows(table, _kept(records, several), text, "more than one cause holds", remedy)
    return np.where(several, np.nan, np.arange(1.0, len(met) + 1) @ np.array(met))


def _collapsed(records: Records, table: Table, column: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Of the rows that share a span, the one that has its event."""
    span = (~rows["repeat"]).cumsum()
    several = (rows["cause"] > 0).groupby(span).transform("sum") > 1
    mixed = rows["state"].groupby(span).transform("nunique") > 1
    what = "rows for the same stretch of time have several events, or several states"
    remedy = "Keep one state, and at most one event, for each start and stop."
    records.refuse_rows(table, _places(table, several | mixed), column, what, remedy)
    what = "merged with another row for the same stretch of time"
    records.note("episodes", what, "rows", rows["subject"][rows["repeat"]].to_numpy())
    unread = (several | mixed | rows.isna().any(axis=1)).groupby(span).transform("any")
    chosen = rows["cause"].fillna(0).groupby(span).idxmax()
    return rows.assign(cause=rows["cause"].mask(unread)).loc[chosen]


def _refuse_after_terminal(
    records: Records, table: Table, event: Event, rows: pd.DataFrame
) -> None:
    ended = rows["cause"].groupby(rows["subject"]).shift()
    for number, name in enumerate(event.causes or [None], start=1):
        if name in event.recurrent:
            empty = _places(table, (rows["cause"] == number) & (rows["start"] == rows["stop"]))
            records.drop_owners(table, "nonpositive_event_time", empty, str(event.time), _NO_LENGTH)
        else:
            how = "list it" if name else "name it in event.causes, and list it"
            remedy = (
                f"Delete the row. If the event can recur, {how} in event.recurrent; if it leads to "
                "another state, give event.state."
            )
            what = f"the episode comes after {name or 'the event'}, which ends follow-up"
            late = _places(table, ended == number)
            records.refuse_rows(table, late, str(event.start), what, remedy)


def _with_next_states(
    records: Records, table: Table, event: Event, rows: pd.DataFrame, states: list[str]
) -> pd.DataFrame:
    """A cause leads to the state of its own name, or else to whatever most often follows it."""
    follows = rows["state"].groupby(rows["subject"]).shift(-1).fillna(_NONE)
    expected = rows["state"].copy()
    named = {plain_name(state): code for code, state in enumerate(states)}
    for number, name in enumerate(event.causes or (), start=1):
        had = rows["cause"] == number
        # New subjects' histories often stop at an event that does not end follow-up.
        telling = follows[had].where(records.whole | (follows != _NONE)).groupby(rows["state"])
        leads = {state: max(x.mode(), default=_NONE) for state, x in telling}
        # Where nothing follows a transition, the same cause from other states may tell.
        others = set(leads.values()) - {_NONE}
        for state, usual in leads.items():
            if usual == _NONE and len(others) == 1 and state not in others:
                (usual,) = others
            expected[had & (rows["state"] == state)] = named.get(plain_name(name), usual)
    wrong = (follows != _NONE) & (follows != expected)
    loops = (rows["cause"] > 0) & (expected == rows["state"])
    for bad, what, remedy in (
        (
            wrong & (expected == _NONE),
            "the episode comes after an event that ends most subjects' follow-up",
            "Delete the row. If that cause leads to this state, give it the state's name.",
        ),
        (
            wrong & (expected != _NONE),
            "the state does not follow from the episode before it",
            "A state changes only by one of event.causes, which must always lead to the same "
            "state. Correct the state, or the earlier row's event.",
        ),
    ):
        late = _places(table, bad.shift(fill_value=False))
        records.refuse_rows(table, late, str(event.state), what, remedy)
    what = "the event leaves the subject in the same state"
    remedy = "event.state is the state before the event. For repeated events, use event.recurrent."
    records.refuse_rows(table, _places(table, loops), str(event.state), what, remedy)
    return rows.assign(next_state=expected.where(rows["cause"] > 0, _NONE))


def _note_gaps(records: Records, rows: pd.DataFrame) -> None:
    gap = (rows["start"] - rows["stop"].groupby(rows["subject"]).shift()).dropna()
    subjects = rows["subject"][gap.index[gap > 0]].unique()
    records.note("event", "with time not at risk between episodes", "subjects", subjects)
    if len(gap) > 1 and np.allclose(gap * DAYS_IN[records.data.time_unit], 1):
        records.ledger.cautions.append(
            "Every episode starts one day after the one before it ends, and that day is taken as "
            "time not at risk. An episode runs from just after its start, so if follow-up was "
            "unbroken, start each where the last ended."
        )
