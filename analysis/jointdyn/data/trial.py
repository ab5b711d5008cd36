"""A prepared trial: all that a model may know of the data."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True)
class Scaling:
    """A marker is modelled as (transformed value - centre) / scale."""

    centre: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class Count:
    """How many rows or subjects of one part of the data met with one fate.

    `ids` names the subjects concerned, for `jointdyn check`. They are not stored.
    """

    part: str
    what: str
    unit: str
    number: int
    ids: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Trial:
    """Subjects are numbered from 0 in the order of `ids`. Times are in the data's unit.

    covariates: a row a subject, with the columns that formulas use, as floats or categoricals
        (whose first category is the reference). Those that change are as `data.paths` says.
    measurements: for each marker, rows sorted by `subject` and `time`, with `value` on the
        modelled scale and `censoring`: 0 measured, -1 under `value`, +1 over it. `lower_limit`
        and `upper_limit` are each row's limits on that scale, infinite where there is none.
        `value` is NaN at a zero that the family models apart. A family may add columns.
    episodes: rows sorted by `subject` and `start`, each at risk over (`start`, `stop`].
        `transition` is 0 if none ended it, else 1, 2, ... in the order of `event.causes`.
        It is known not to have come by `free_until`, which is `stop` unless it is only known
        to lie in an interval. Every subject has a row, and the first `start` is their entry.
        With states, `state` is the one at risk, and `next_state` the one that the transition
        leads to: none, if that ends follow-up. Both are categoricals of the states at risk.
    counts: every row and subject that was kept or left out.
    cautions: what is odd but can be fitted, in sentences that name no subject and no value.
    conditions: for each condition that chose or read rows, whether aggregate files may show it.
    has_histories: whether a subject may have several events. With recurrences, the last episode
        may have no length: follow-up ended while the subject was not at risk of one.
    calendar: if the trial was cut for a forecast, a row a subject: how long before the cutoff they
        entered (`followed`), and whether they are `ongoing`.
    """

    ids: NDArray[np.str_]
    covariates: pd.DataFrame
    measurements: dict[str, pd.DataFrame]
    episodes: pd.DataFrame | None
    scalings: dict[str, Scaling] = field(default_factory=dict)
    counts: tuple[Count, ...] = ()
    cautions: tuple[str, ...] = ()
    conditions: dict[str, bool] = field(default_factory=dict)
    has_histories: bool = False
    calendar: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def events(self) -> pd.DataFrame | None:
        """A row a subject: their `entry`, and their last episode's end in (`lower`, `upper`].

        Exact: lower == upper. Right-censored: upper is infinite. Left-censored: lower is 0.
        `cause` is the transition. There is none if a subject may have several events.
        """
        if (stays := self.stays) is None:
            return None
        entry = stays.drop_duplicates("subject")["entry"].to_numpy()
        last = stays.drop_duplicates("subject", keep="last", ignore_index=True)
        return last.drop(columns="subject").assign(entry=entry)

    @cached_property
    def stays(self) -> pd.DataFrame | None:
        """The same with a row for each episode and its `subject`, which leaves out any gaps."""
        if (rows := self.episodes) is None or self.has_histories:
            return None
        upper = rows["stop"].where(rows["transition"] > 0, np.inf)
        columns = {"subject": rows["subject"], "entry": rows["start"], "lower": rows["free_until"]}
        return pd.DataFrame(columns | {"upper": upper, "cause": rows["transition"]})

    @property
    def next_states(self) -> dict[tuple[str, int], str | None]:
        """Where each cause that was seen to end a state leads. None ends follow-up."""
        assert self.episodes is not None
        seen = self.episodes[self.episodes["transition"] > 0].sort_values(["state", "transition"])
        rows = zip(seen["state"], seen["transition"], seen["next_state"], strict=True)
        return {(state, int(cause)): None if pd.isna(to) else to for state, cause, to in rows}

    def valued(self, marker: str) -> pd.DataFrame:
        """The measurements that have a value on the modelled scale, and so bear on the mean."""
        return self.measurements[marker].dropna(subset="value", ignore_index=True)

    def take(self, subjects: NDArray[np.intp]) -> "Trial":
        """The trial of these subjects, renumbered in the order given. They may repeat."""
        chosen = pd.DataFrame({"subject": subjects, "position": np.arange(len(subjects))})

        def rows_of(table: pd.DataFrame) -> pd.DataFrame:
            rows = chosen.merge(table, on="subject").drop(columns="subject")
            return rows.rename(columns={"position": "subject"})

        measurements = {name: rows_of(table) for name, table in self.measurements.items()}
        episodes = None if self.episodes is None else rows_of(self.episodes)
        covariates = self.covariates.iloc[subjects].reset_index(drop=True)
        tables = self.ids[subjects], covariates, measurements, episodes
        return Trial(*tables, self.scalings, (), (), self.conditions, self.has_histories)


def episodes_of(events: pd.DataFrame) -> pd.DataFrame:
    """One episode for each row of a table like `Trial.events`, which may name its `subject`."""
    entry, lower, upper = (events[key].to_numpy(float) for key in ("entry", "lower", "upper"))
    cause = events["cause"].to_numpy(np.int64)
    episodes = pd.DataFrame(
        {
            "subject": np.arange(len(events)),
            "start": entry,
            "stop": np.where(cause > 0, upper, np.maximum(lower, entry)),
            "transition": cause,
            "free_until": lower,
        }
    )
    stated = events.filter(["subject", "stop", "state", "next_state"]).reset_index(drop=True)
    return episodes.assign(**{str(name): column for name, column in stated.items()})
