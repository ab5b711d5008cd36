"""Which tables and keys describe a subject's events, and why the others do not go together."""

from collections.abc import Iterator

from jointdyn.study.messages import nearest
from jointdyn.study.parts import FIRST_STATE, Event
from jointdyn.study.schema import Study
from jointdyn.study.source import TABLES


def table_problems(study: Study) -> Iterator[str]:
    data, event = study.data, study.event
    reads_visits = study.markers or data.varying or (event and event.first_decrease)
    if data.visits is None and reads_visits:
        yield "data.visits: give the table of measurements, with a row for each visit."
    elif not any(getattr(data, role) for role in TABLES):
        yield "data: give a table in `subjects` or `episodes`."
    if reads_visits and data.time is None:
        yield "data.time: give the column of the visits' times."
    if len({len(columns) for columns in data.wide.values()}) > 1 or [] in data.wide.values():
        yield "data.wide: each list needs the same number of visits. Write null for a blank one."
    if event is None:
        return
    yield from (f"event.{problem}" for problem in (*_episode_keys(event), *_history_keys(event)))
    if data.episodes and event.start is None:
        yield "event.start: data.episodes has start-stop rows, so name the column of their starts."
    if event.start and not data.episodes and not data.is_simulated:
        yield (
            "event.start: it is a column of data.episodes. Give that table, which may be the same "
            "file as data.visits. For one late start a subject, use event.entry."
        )


def _episode_keys(event: Event) -> Iterator[str]:
    causes = event.causes or {}
    if event.start and event.time is None:
        yield "time: give the column in which each episode ends."
    if event.start and event.entry:
        yield "entry: a subject enters at their first `start`. Remove the key."
    for key in ("recurrent", "state"):
        if getattr(event, key) and not (event.start or event.times):
            yield f"{key}: give start-stop rows in data.episodes with event.start, or event.times."
    for key in ("recurrent", "state", "times"):
        if getattr(event, key) and not causes:
            yield f"{key}: name each kind of event in `causes`, in place of `status`."
    for key in ("recurrent", "times") if causes else ():
        for name in (name for name in getattr(event, key) if name not in causes):
            yield f"{key}: there is no cause {name!r}. {nearest(name, causes)}"
    if event.times and (event.start or event.state):
        yield "times: it is for a row a subject, and gives the states. Remove `start` and `state`."
    if event.times and event.recurrent and set(event.times) != set(event.recurrent):
        yield "times: give the columns of each recurrent cause. The others end follow-up at `time`."
    if FIRST_STATE in event.times:
        yield f"times: `{FIRST_STATE}` is the state before any event. Rename that cause."
    if event.recurrent and event.state:
        yield "recurrent: with `state`, any transition may repeat. Remove one of the keys."


def _history_keys(event: Event) -> Iterator[str]:
    causes = event.causes or {}
    for name, key in event.by_transition.items():
        state, _, cause = name.rpartition(".")
        if not causes:
            yield f"{key}: a mapping is by cause, and there are no `causes`. Give one value."
        elif cause not in causes:
            yield f"{key}: there is no cause {cause!r}. {nearest(cause, causes)}"
        elif state and not event.has_states:
            yield f"{key}: {name!r} names a state, and there is no `state`. Write {cause}."
    if not event.has_histories:
        remedy = "Give `recurrent` or `state`, or remove the key."
        if event.frailty:
            yield f"frailty: one event a subject says too little of a frailty. {remedy}"
        if any(part.transition.on_gap_clock for part in event.parts):
            yield f"clock: a gap clock restarts after an event, and none has a sequel. {remedy}"
    if event.recurrent and event.lower:
        yield "lower: recurrences need exact times. Remove the key."
