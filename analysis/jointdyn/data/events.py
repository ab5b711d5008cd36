"""Each subject's event, as an interval and a cause."""

import re
from operator import itemgetter

import numpy as np
import pandas as pd

from jointdyn.data.columns import Column
from jointdyn.data.expressions import Values, bare_column, evaluate, possible_columns
from jointdyn.data.ledger import Floats, Mask
from jointdyn.data.records import SAME, Records
from jointdyn.data.table import Table
from jointdyn.data.visits import settle_repeats, usable_rows
from jointdyn.seeds import generator
from jointdyn.study.parts import Event

_REVERSED = re.compile(r"cnsr|(?<![a-z])(cens(or(ed|ing)?)?|alive)(?![a-z])", re.IGNORECASE)
_MOST_CODES = 12
_ONE_VALUE = (
    "Give each subject one value, or use a subjects table. Start-stop rows need event.start."
)


def read_events(records: Records, event: Event, time: Values, seed: int) -> pd.DataFrame:
    """A row for each subject. Those that are refused or left out may hold NaN."""
    if event.time is not None:
        text, end, cause = event.time, _time(records, event, "time"), _cause(records, event)
        lower, upper = end, np.where(cause > 0, end, np.inf)
        impossible = end <= 0
    else:
        if event.first_decrease is not None:
            text = str(records.data.time)
            lower, upper = _first_decrease(records, event, time, seed)
        else:
            text, (lower, upper) = str(event.upper), _interval(records, event)
        cause = np.where(np.isnan(upper), np.nan, np.isfinite(upper))
        impossible = (lower < 0) | (upper <= 0)
    table, rule = records.table_for(text), "nonpositive_event_time"
    records.drop_subjects(table, rule, impossible, text, "the event time is zero or negative")
    entry = np.zeros(len(records.ids))
    if event.entry is not None:
        entry = _time(records, event, "entry")
        table = records.table_for(event.entry)
        remedy = "Count time from an origin no later than entry."
        records.refuse_subjects(
            table, records.kept & (entry < 0), event.entry, "entry is before time 0", remedy
        )
        last = lower if event.time is not None else upper
        never = (last <= entry * (1 + SAME)) & ~impossible
        records.drop_subjects(table, rule, never, event.entry, "follow-up ends at or before entry")
        # A subject is known to be free of the event at entry.
        lower = np.maximum(lower, entry)
    upper = np.where(impossible, np.nan, upper)
    events = pd.DataFrame({"entry": entry, "lower": lower, "upper": upper, "cause": cause})
    if event.time is not None and event.lower is not None:
        events = events.assign(lower=last_free(records, event.lower, end).clip(entry), stop=end)
    return events.assign(subject=np.arange(len(events)))


def last_free(records: Records, text: str, first: Floats) -> Floats:
    """When each subject was last known not to have had their `first` event. A blank is exact."""
    lower = subject_times(records, text, "event.lower").numbers
    late = records.kept & (lower > first * (1 + SAME))
    what, remedy = "the interval ends before it starts", "Correct it, or empty it if it is exact."
    records.refuse_subjects(records.table_for(text), late, text, what, remedy)
    return np.where(lower < first * (1 - SAME), lower, first)


def terminal_times(event: Event, events: pd.DataFrame, subjects: int) -> Floats:
    """When an event ended each subject's follow-up. It is infinite for the others."""
    names = enumerate(event.causes or (), start=1)
    goes_on = events["cause"].isin([number for number, name in names if name in event.recurrent])
    if "next_state" in events:
        goes_on = events["next_state"].notna()
    ends = np.full(subjects, np.inf)
    np.minimum.at(ends, events["subject"], events["upper"].mask(goes_on).fillna(np.inf))
    return ends


def count_events(records: Records, event: Event, events: pd.DataFrame) -> None:
    """Count the kept subjects' events, and refuse a trial without any."""
    lower, upper = events["lower"], events["upper"]
    if event.has_states:  # An event that ends follow-up is exact, whatever came before it unseen.
        lower = lower.mask(events["next_state"].isna(), upper)
    seen = events["cause"] > 0
    kinds = {
        "at a known time": seen & (lower == upper),
        "left-censored": seen & (lower == 0),
        "interval-censored": seen & (lower > 0) & (lower < upper),
        "right-censored": ~seen,
        "of all, with delayed entry": (events["entry"] > 0) & ~events["subject"].duplicated(),
    }
    unit = "subjects" if events["subject"].is_unique else "episodes"
    for what, which in kinds.items():
        records.ledger.count("event", what, unit, int(which.sum()), what == "right-censored")
    causes = {f"causes.{name}": text for name, text in (event.causes or {}).items()}
    key = "status" if event.status else "upper" if event.upper else "first_decrease"
    for code, (name, text) in enumerate((causes or {key: getattr(event, key)}).items(), 1):
        number = int((events["cause"] == code).sum())
        if causes:
            records.ledger.count("event", f"of all, by {name.partition('.')[2]}", unit, number)
        is_read = not records.ledger.problems if "stop" in events else events["cause"].notna().all()
        if not number and is_read:
            records.ledger.problems.append(
                f"{records.table_for(text).origin.name}: there are no events: no subject has one "
                f"by event.{name} ({text!r}). Check how the column is coded."
            )


def _time(records: Records, event: Event, key: str) -> Floats:
    values = subject_times(records, getattr(event, key), f"event.{key}")
    return _required(records, values, getattr(event, key), f"the event's {key} is missing")


def subject_times(records: Records, text: str, key: str) -> Values:
    table = records.table_for(text)
    values = records.times(table, text, key, endless=key == "event.upper")
    return records.by_subject(table, values, text, _ONE_VALUE)


def _required(
    records: Records, values: Values, text: str, what: str, optional: Mask | bool = False
) -> Floats:
    missing = np.isnan(values.numbers) & ~(values.spoiled | optional)
    records.drop_subjects(records.table_for(text), "missing_event", missing, text, what)
    return values.numbers


def conditions_of(event: Event) -> dict[str, str]:
    """Each cause's condition, by its key."""
    if event.status is not None:
        return {"event.status": event.status}
    return {f"event.causes.{name}": text for name, text in (event.causes or {}).items()}


def status_of(records: Records, table: Table, text: str, key: str) -> Values:
    _refuse_reversed(table, text, key)
    return evaluate(table, text, key, truth=True, strict=records.whole)


def happened(records: Records, text: str, key: str, optional: Mask | bool = False) -> Floats:
    """Whether each subject meets a condition. It may be missing for those that are `optional`."""
    table = records.table_for(text)
    values = records.by_subject(table, status_of(records, table, text, key), text, _ONE_VALUE)
    return _required(records, values, text, "the event's status is missing", optional)


def _cause(records: Records, event: Event) -> Floats:
    if not (conditions := conditions_of(event)):
        return np.zeros(len(records.ids))
    met = [happened(records, text, key) for key, text in conditions.items()]
    several, text = records.kept & (np.sum(met, axis=0) > 1), list(conditions.values())[-1]
    what, remedy = "more than one cause holds", "Make event.causes exclude each other."
    records.refuse_subjects(records.table_for(text), several, text, what, remedy)
    _count_codes(records, list(zip(conditions.values(), met, strict=True)))
    return np.arange(1.0, len(met) + 1) @ np.array(met)


def _refuse_reversed(table: Table, text: str, key: str) -> None:
    """A bare column whose name says that 1 is no event is never taken at face value."""
    column = bare_column(table, text, key)
    if column is None or not _REVERSED.search(column.name) or column.spoiled.all():
        return
    if not column.texts.str.lower().isin(["censored", "alive"]).any():
        table.origin.ledger.problems.append(
            f"{table.origin.name}, column {column.name!r}: by its name, 1 may mean censored. "
            f"Write `{key}: {text} == 0` if so, as for ADaM's CNSR, and else `== 1`."
        )
        column.spoiled[:] = True


def _count_codes(records: Records, conditions: list[tuple[str, Floats]]) -> None:
    """Show how each value of a status column was taken, so that a stray one is seen."""
    by_column: dict[str, tuple[Table, Column, list[Floats]]] = {}
    for text, met in conditions:
        table = records.table_for(text)
        columns = [column for name in possible_columns(text) for column in table.find(name)]
        # A value for each subject is an id, which the counts must not show.
        if len(columns) == 1 and len(columns[0].distinct) <= min(_MOST_CODES, len(records.ids) - 1):
            by_column.setdefault(columns[0].name, (table, columns[0], []))[2].append(met)
    for name, (table, column, causes) in by_column.items():
        seen, decides_alone = np.any(causes, axis=0), len(causes) == len(conditions)
        for code, label in sorted(enumerate(column.texts), key=itemgetter(1)):
            subjects = records.kept & records.any_row(table.subject[column.codes == code])
            meaning = "censored" if decides_alone else "no event of this cause"
            what = f"{label!r} is taken as {'an event' if seen[subjects].any() else meaning}"
            records.ledger.count(f"column {name}", what, "subjects", int(subjects.sum()))


def _interval(records: Records, event: Event) -> tuple[Floats, Floats]:
    """An empty lower end is 0 and an empty upper end is infinite, as in R's interval2."""
    lower, upper = (
        subject_times(records, getattr(event, x), f"event.{x}") for x in ("lower", "upper")
    )
    spoiled = lower.spoiled | upper.spoiled
    either = Values(np.fmin(lower.numbers, upper.numbers), spoiled)
    _required(records, either, str(event.lower), "both ends of the event's interval are missing")
    start = np.where(np.isnan(lower.numbers), 0, lower.numbers)
    end = np.where(np.isnan(upper.numbers), np.inf, upper.numbers)
    table, what = records.table_for(str(event.upper)), "the interval ends before it starts"
    remedy = "Correct it. For a right-censored subject, leave the upper end empty."
    records.refuse_subjects(table, records.kept & (end < start), str(event.upper), what, remedy)
    return start, np.where(spoiled, np.nan, end)


def _first_decrease(
    records: Records, event: Event, time: Values, seed: int
) -> tuple[Floats, Floats]:
    """Each subject's (lower, upper]. With no decrease, lower is the last informative visit."""
    known = len(records.ledger.problems)
    series = _searched_series(records, event, time, seed)
    subject, value, when = series["subject"], series["value"], series["time"]
    values = value.groupby(subject)
    reference = values.shift() if event.decrease_from == "previous" else values.transform("first")
    margin = SAME * reference.abs()
    before = when.groupby(subject).shift().clip(lower=0)
    decrease = value < reference - margin
    clear_at = when
    if event.decrease_from == "confirmed":
        low = decrease & (value <= reference - event.decrease_fraction * reference.abs() + margin)
        decrease = low & low.groupby(subject).shift(-1, fill_value=False)
        # A low last value may be the start of a decrease that no visit could confirm.
        clear_at = when.mask(low, before)
    lower, upper = np.zeros(len(records.ids)), np.full(len(records.ids), np.inf)
    last = ~subject.duplicated(keep="last")
    lower[subject[last]] = clear_at[last].clip(lower=0)
    first = subject[decrease].drop_duplicates()
    lower[first], upper[first] = before[first.index], when[first.index]
    if len(records.ledger.problems) > known or time.spoiled.any():
        upper[np.isinf(upper)] = np.nan  # Unread cells may hide a decrease.
    few = records.kept & (np.bincount(subject, minlength=len(records.ids)) < 2)
    what = "kept with under two values, so that no decrease could be seen"
    records.note("event", what, "subjects", np.flatnonzero(few))
    return lower, upper


def _searched_series(records: Records, event: Event, time: Values, seed: int) -> pd.DataFrame:
    text, table = str(event.first_decrease), records.visits
    values = evaluate(table, text, "event.first_decrease").numbers.copy()
    for name in sorted(possible_columns(text)):
        for column in table.find(name):
            column.refuse_codes_for_missing(column.numbers())
    infinite = np.isinf(values)
    records.refuse_rows(table, infinite, text, "the value is infinite", "Correct or empty it.")
    rows = usable_rows(records, "event", np.isfinite(values), time, None)
    series = pd.DataFrame(
        {"subject": table.subject, "time": time.numbers, "value": values, "censoring": 0}
    )
    series = settle_repeats(records, "event", text, series[rows])
    # Repeats that the rule keeps are one visit here: neither of them comes first.
    series = series.groupby(["subject", "time"], as_index=False)["value"].mean()
    if event.decrease_permuted:
        shuffle = generator(seed, "decrease_permuted").random(len(series))
        series["value"] = series["value"].to_numpy()[np.lexsort((shuffle, series["subject"]))]
    thinned = series.groupby("subject").cumcount() % event.decrease_every != 0
    records.ledger.count("event", "left out by event.decrease_every", "rows", int(thinned.sum()))
    records.ledger.count("event", "searched for a decrease", "rows", int((~thinned).sum()), True)
    return series[~thinned]
