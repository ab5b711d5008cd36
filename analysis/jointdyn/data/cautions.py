"""What is odd about a trial as a whole: refused if it cannot be fitted, and else named.

A caution goes into aggregate files, so it holds counts, and never an id or a measured value.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jointdyn.data import paths
from jointdyn.data.ledger import Floats
from jointdyn.data.records import Records
from jointdyn.data.sources import event_covariates
from jointdyn.study.messages import listing
from jointdyn.study.parts import Event, Marker
from jointdyn.study.schema import Study

_FEWEST_IN_A_PILE, _NEIGHBOURS = 3, 5
# A smaller level is left unnamed, or a caution would tell of one patient's outcome.
_FEWEST_IN_A_NAMED_LEVEL = 3
# Each tied event pulls the hazard towards a spike, and the prior can hold against only a few.
_FEWEST_REFUSED_TIES = 5
_FEWEST_EVENTS = 5
# Under the smallest slip of units, which is weeks taken for months.
_FURTHEST_FOLLOW_UP = 3


def is_pile_up(distances: Floats) -> bool:
    """Whether more values lie on an edge, at distance 0, than rounding to its neighbours explains.

    They must be over twice the commonest neighbour's count, or three Poisson SDs over it.
    """
    on_edge = np.sum(distances == 0)
    # Single precision makes equal distances of those that subtraction left a little apart.
    counts = np.unique(distances[distances > 0].astype(np.float32), return_counts=True)[1]
    usual = counts[:_NEIGHBOURS].max(initial=0)
    return bool(on_edge >= _FEWEST_IN_A_PILE and on_edge > usual + min(usual, 3 * np.sqrt(usual)))


def examine(
    records: Records,
    study: Study,
    covariates: pd.DataFrame,
    series: dict[str, pd.DataFrame],
    events: pd.DataFrame | None,
) -> None:
    """Of the kept subjects. Data that have other problems get only the checks that hold anyway."""
    problems, file = records.ledger.problems, records.visits.origin.name
    is_sound = not problems
    if records.kept.sum() < 2:
        problems.append(f"{file}: a trial needs two or more subjects. Check data.id and the rules.")
        return
    changing = paths.changing(covariates)
    for name, column in paths.held(covariates).drop(columns=changing).items():
        if column.nunique() == 1 and column.notna().all():
            problems.append(
                f"{records.table_for(str(name)).origin.name}, column {name!r}: the covariate is "
                "constant, so its effect cannot be estimated. Take it out of the study."
            )
    if not is_sound:
        return
    for marker in study.markers:
        valued = series[marker.name].dropna(subset="value")
        _variation(records, marker, valued)
        if marker.family.has_cdf:
            _extremes(records, marker, valued)
        _unseen(records, marker, series[marker.name])
    if study.event is not None and events is not None:
        _tied_times(records, study.event, events)
        for name, is_coded in event_covariates(study).items():
            column = paths.every_value(covariates, [name])[name]
            if is_coded or column.dtype == "category" or column.nunique() == 2:
                _empty_levels(records, study.event, events, covariates, column)
        if changing and any(study.event.associations.values()):
            _unknown_past(records, events, covariates)
        _follow_up(records, events, series)
        records.ledger.cautions += _odd_histories(study.event, events)


def _odd_histories(event: Event, events: pd.DataFrame) -> Iterator[str]:
    names = list(event.causes or ())
    if event.recurrent:
        terminal = [at for at, name in enumerate(names, 1) if name not in event.recurrent]
        lengths, ended = events["stop"] - events["entry"], events["cause"].isin(terminal)
        gaps = (events["entry"] - events["stop"].groupby(events["subject"]).shift()).sum()
        if ended.sum() * gaps / lengths.sum() >= _FEWEST_EVENTS and lengths[ended].all():
            yield (
                f"{gaps / (gaps + lengths.sum()):.0%} of follow-up lies between episodes, and no "
                "terminal event came then. Its hazard runs on through that time, so it is "
                "understated if such events are missing. Give each a last row of no length."
            )
    if not event.has_states:
        return
    seen = events[events["cause"] > 0].groupby(["state", "cause"]).size()
    if rare := int(seen.between(1, _FEWEST_EVENTS - 1).sum()):
        yield (
            f"Transitions that were made under {_FEWEST_EVENTS} times: {rare}. Their hazards rest "
            "mostly on the priors. Check their rows, or merge states or causes."
        )
    stayed = events[events["next_state"].isna() & ~events["subject"].duplicated()]
    if event.lower and len(stayed) and (stayed["lower"] == stayed["stop"]).all():
        yield (
            "Nobody who stayed in the first state has an event.lower before the end of follow-up, "
            "so none can have left it unseen. If their last visit was earlier, give it there."
        )


def _variation(records: Records, marker: Marker, rows: pd.DataFrame) -> None:
    ledger, name = records.ledger, marker.name
    place = f"{records.visits.origin.name}, column {marker.value!r}: the marker {name}"
    if rows["value"][rows["censoring"] == 0].nunique() < 2:
        ledger.problems.append(
            f"{place} has under two different measured values. "
            "Check its `value` column and its limits, which are on the recorded scale."
        )
    elif rows.drop_duplicates(["subject", "value", "censoring"])["subject"].is_unique:
        has_errors = marker.family.is_averaged and not marker.family.is_whole
        if has_errors and not rows["subject"][rows["beyond"] == 0].is_unique:
            ledger.problems.append(
                f"{place} is constant within every subject, so the size of its errors cannot be "
                "estimated. Give the column that changes by visit, or use this one as a covariate."
            )
        else:
            each = "is measured once in" if rows["subject"].is_unique else "is constant within"
            ledger.cautions.append(
                f"The marker {name} {each} every subject, so the data say little of how it varies "
                "within one. Check data.id and the marker's `value`."
            )


def _unseen(records: Records, marker: Marker, rows: pd.DataFrame) -> None:
    kinds = marker.family.kinds(rows["value"].to_numpy())
    if unseen := [words for words in marker.family.share_words.values() if not kinds[words].any()]:
        records.ledger.cautions.append(
            f"The marker {marker.name} is never {' or '.join(unseen)}, so the chance of that "
            "rests on the prior. Check the marker's `value` and `outcome`."
        )


def _extremes(records: Records, marker: Marker, rows: pd.DataFrame) -> None:
    values = rows["value"][rows["beyond"] == 0].to_numpy()
    for sign, end, limit, flag in (
        (1, "lowest", "lower_limit", "censored_below"),
        (-1, "highest", "upper_limit", "censored_above"),
    ):
        distances = sign * values - np.min(sign * values, initial=np.inf)
        is_settled = (rows["on_limit"][rows["beyond"] == 0] == -sign).to_numpy()[distances == 0]
        if is_pile_up(distances) and not (marker.at_limit and is_settled.all()):
            records.ledger.cautions.append(
                f"The marker {marker.name} piles up at its {end} value: {np.sum(distances == 0):,} "
                f"of {len(values):,} values equal it, and are taken as measured. If it is a "
                f"detection limit, give `{flag}`, or `{limit}` with `at_limit: censored`."
            )


def _causes(event: Event, events: pd.DataFrame) -> dict[str, pd.Series]:
    """Who had each, by the words that follow "event"."""
    words = [f" of the cause {name}" for name in event.causes or {}] or [""]
    return {cause: events["cause"] == code for code, cause in enumerate(words, 1)}


def _tied_times(records: Records, event: Event, events: pd.DataFrame) -> None:
    seen, last = events[events["cause"] > 0], events["lower"].max()
    if len(seen) >= _FEWEST_REFUSED_TIES and (seen[["lower", "upper"]] == last).all(axis=None):
        text = str(event.time or event.upper)
        records.ledger.problems.append(
            f"{records.table_for(text).origin.name}, column {text!r}: all event times are equal, "
            "and nobody is followed for longer, so no hazard can be estimated. "
            "Give the column that holds each subject's own time."
        )
    for cause, had in _causes(event, events).items():
        if had.sum() > 1 and len(events[had].drop_duplicates(["lower", "upper"])) == 1:
            records.ledger.cautions.append(
                f"All {had.sum():,} event times{cause} are equal, so the shape of the hazard "
                "rests on its prior. Check the event's columns."
            )


def _unknown_past(records: Records, events: pd.DataFrame, covariates: pd.DataFrame) -> None:
    if late := (events.drop_duplicates("subject")["entry"] > 0).sum():
        records.ledger.cautions.append(
            f"Entry is delayed for {late:,} subjects. Allowing for who lasts until then needs "
            f"{listing(paths.changing(covariates))} from time 0, so each one's first value is "
            "taken to have held before it."
        )


def _empty_levels(
    records: Records,
    event: Event,
    events: pd.DataFrame,
    covariates: pd.DataFrame,
    column: pd.Series,
) -> None:
    """`column` has each level that a subject ever has."""
    ends = events["subject"].to_numpy(), events["upper"].to_numpy()
    at_events = paths.covariates_at(covariates, *ends, before=True)[column.name]
    for cause, had in _causes(event, events).items():
        sizes = column.value_counts().sort_index()
        sizes = sizes[~sizes.index.isin(at_events[had.to_numpy()])]
        named = sizes.index[sizes >= _FEWEST_IN_A_NAMED_LEVEL]
        levels = [f"level {listing(named.tolist())}"] if len(named) else []
        if small := len(sizes) - len(named):
            few = f"under {_FEWEST_IN_A_NAMED_LEVEL} subjects"
            levels.append(f"{small} level{'s' * (small > 1)} of {few}")
        if levels:
            records.ledger.cautions.append(
                f"The covariate {column.name} has no events{cause} at {', nor at '.join(levels)}, "
                "so the size of its effect on the event rests on the prior. "
                "Merge levels, or take it out of the event's formula."
            )


def _follow_up(records: Records, events: pd.DataFrame, series: dict[str, pd.DataFrame]) -> None:
    longest = events["upper"].where(events["cause"] > 0, events["lower"]).max()
    for name, rows in series.items():
        last = rows["time"].max()
        if longest > _FURTHEST_FOLLOW_UP * last:
            far = f"about {float(f'{longest / last:.1g}'):,.0f} times" if last > 0 else "far"
            records.ledger.cautions.append(
                f"Follow-up runs {far} past the last visit of the marker {name}, whose course "
                "is unseen for most of it. Check that the times of visits and of the event are "
                f"both in {records.data.time_unit}s."
            )
