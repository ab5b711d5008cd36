"""How a trial records what happened: the event's columns, and a laboratory's cells."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from jointdyn.model.tensors import Array, Arrays
from jointdyn.simulation.columns import flag_of
from jointdyn.simulation.design import Cohort
from jointdyn.study.parts import Event, Marker

_UNTRANSFORMED: dict[str, Callable[[Array], Array]] = {
    "identity": np.positive,
    "log": np.exp,
    "log10": lambda value: 10**value,
}


def event_columns(
    event: Event, cohort: Cohort, visits: pd.DataFrame, time: Array, cause: Array
) -> Arrays:
    columns = {event.entry: cohort.entry} if event.entry else {}
    if event.time is not None:
        statuses = enumerate((event.causes or {"": str(event.status)}).values(), start=1)
        columns[event.time] = np.minimum(time, cohort.end)
        return columns | {name: (cause == number).astype(np.int64) for number, name in statuses}
    # The event is noticed at the next visit that takes place.
    after = visits["time"] >= time[visits["subject"]]
    lower = visits["time"].mask(after).groupby(visits["subject"]).max()
    upper = visits["time"].where(after).groupby(visits["subject"]).min()
    return columns | {str(event.lower): lower.to_numpy(), str(event.upper): upper.to_numpy()}


def marker_columns(marker: Marker, value: Array, covariates: pd.DataFrame) -> Arrays:
    """As a laboratory reports it: beyond a limit, a cell such as `<50`, and the study's flag."""
    with np.errstate(over="ignore"):
        recorded = _UNTRANSFORMED[marker.transform](value)
    flags = [flag_of(text) for text in (marker.censored_below, marker.censored_above) if text]
    cells, columns = recorded, {}
    for name, _ in flags:
        unflagged = min({0, 1, 2} - {code for column, code in flags if column == name})
        columns[name] = np.full(len(value), unflagged)
    for stated, flag, sign, passes in (
        (marker.lower_limit, marker.censored_below, "<", np.less),
        (marker.upper_limit, marker.censored_above, ">", np.greater),
    ):
        if stated is not None:
            given = covariates[stated].to_numpy() if isinstance(stated, str) else stated
            limit = np.broadcast_to(given, value.shape)
            beyond, cells = passes(recorded, limit), cells.astype(object)
            cells[beyond] = [f"{sign}{x}".removesuffix(".0") for x in limit[beyond].tolist()]
            if flag:
                name, code = flag_of(flag)
                columns[name][beyond] = code
    return {marker.value: cells} | columns
