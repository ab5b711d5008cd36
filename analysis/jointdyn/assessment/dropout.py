"""New subjects in the places of a trial's own, whose visits end at events of their own."""

import numpy as np
import pandas as pd

from jointdyn.data import paths
from jointdyn.data.trial import Trial
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.incidence import Incidence
from jointdyn.model.standing import places, standing_in
from jointdyn.model.tensors import Array, Arrays

_STEPS = 20
_MOST_LOANS, _MOST_ENTRANTS, _DONORS = 200, 40, 30


def loans(events: pd.DataFrame, group: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Follow-up without the event: a `subject` has the visits of a `donor` `after` a time.

    One who had the event goes on as a random subject of their group who was still followed then,
    and so on until a donor is censored. That draws the censoring time from its Kaplan-Meier law,
    given that it came after the event.
    """
    entry, end = events["entry"].to_numpy(), events["lower"].to_numpy()
    ended = events["cause"].to_numpy() > 0
    order = np.lexsort((~ended, end, group))
    place, last = np.argsort(order), np.searchsorted(group[order], group, side="right") - 1
    subject = holder = np.flatnonzero(ended)
    found = [(subject[:0], subject[:0], end[:0])]
    for _ in range(_MOST_LOANS):
        goes_on = ended[holder] & (place[holder] < last[holder])
        subject, holder = subject[goes_on], holder[goes_on]
        if not len(subject):
            break
        donor = order[rng.integers(place[holder], last[holder]) + 1]
        is_in = entry[donor] <= end[holder]
        found.append(tuple(x[is_in] for x in (subject, donor, end[holder])))
        holder = np.where(is_in, donor, holder)
    columns = map(np.concatenate, zip(*found, strict=True))
    return pd.DataFrame(dict(zip(("subject", "donor", "after"), columns, strict=True)))


def continued(
    covariates: pd.DataFrame, events: pd.DataFrame, group: Array, rng: np.random.Generator
) -> pd.DataFrame:
    """After a subject's end, what changes goes on as for one of their group who was followed on.

    Of some such donors, it is the one whose values were then nearest to theirs.
    """
    if not (names := paths.changing(covariates)):
        return covariates
    count, entry = len(events), events["entry"].to_numpy()
    end = events["lower"].to_numpy() * (1 + 1e-6)
    order = np.lexsort((end, group))
    place, last = np.argsort(order), np.searchsorted(group[order], group, side="right") - 1
    others = order[rng.integers(np.minimum(place + 1, last), last + 1, (_DONORS, count))]
    everyone = np.vstack([np.arange(count), others])
    then = paths.covariates_at(covariates, everyone.ravel(), np.tile(end, _DONORS + 1))
    distance = np.where((entry[others] <= end) & (end[others] > end), 0, np.inf)
    for name in names:
        values = paths.numbers_of(then[name]).reshape(everyone.shape)
        apart = np.abs(values[1:] - values[0])
        distance += apart > 0 if then[name].dtype == "category" else apart / (values.std() or 1)
    donor, is_found = (
        others[distance.argmin(axis=0), np.arange(count)],
        distance.min(axis=0) < np.inf,
    )
    for name in names:
        steps = paths.steps_of(covariates, name).copy()
        for subject in order[is_found[order]][::-1]:  # A donor's own future is there by then.
            steps[subject] = steps[subject].then(end[subject], steps[donor[subject]])
        covariates = paths.with_steps(covariates, name, steps)
    return covariates


def planned_visits(
    trial: Trial, name: str, lent: pd.DataFrame | None, events: pd.DataFrame | None
) -> pd.DataFrame:
    """A marker's rows had nobody had the event. Those that are not `own` have a donor's values."""
    rows = trial.measurements[name].assign(own=True)
    if lent is None or events is None:
        return rows
    # Within an interval that holds the event, nothing says whose visits had ended.
    end = events["lower"].where(events["cause"] > 0, np.inf).to_numpy()
    rows = rows[rows["time"] <= end[rows["subject"]]]
    more = lent.merge(rows.rename(columns={"subject": "donor"}), on="donor").assign(own=False)
    more = more[more["time"] > more["after"]]
    return pd.concat([rows, more[rows.columns]]).sort_values(["subject", "time"], ignore_index=True)


class NewSubjects:
    """Each has the covariates and the entry of one of the trial's, and is followed to `last`."""

    def __init__(self, evaluator: Evaluator, trial: Trial, last: Array | None) -> None:
        self.evaluator, self.covariates = evaluator, trial.covariates
        self.before = self.after = None
        if not (event := evaluator.model.event) or trial.episodes is None:
            return
        if (tested := event.entries(trial)).any():
            self.before = Incidence(evaluator, trial.covariates, tested[:, None] * [0, 1])
        first, scheme = trial.episodes.drop_duplicates("subject"), Scheme.of_parts(event.causes)
        entry = first[["start"]].to_numpy()
        if last is not None:
            shares = np.linspace(0, 1, _STEPS + 1) ** 1.5
            self.times = entry + (last[:, None] - entry).clip(0) * shares
            standing = standing_in(scheme, places(scheme, first), entry[:, 0])
            self.after = Incidence(evaluator, trial.covariates, self.times, standing)

    def effects(self, p: Arrays, rng: np.random.Generator) -> Array:
        """Of those who last until entry. If no candidate does, the likelier ones stand in."""
        count = len(self.covariates)
        effects = chosen = self.evaluator.draw_effects(rng, p, self.covariates)
        waiting, total = np.ones(count, bool), np.zeros(count)
        for _ in range(_MOST_ENTRANTS):
            if self.before is None or not waiting.any():
                break
            chance = np.exp(-self.before.increments(p, effects).sum(axis=(0, 2)))
            luck = rng.random((2, count))
            total += chance
            lasts = luck[0] < chance
            chosen = np.where(waiting & (lasts | (luck[1] * total < chance)), effects, chosen)
            waiting &= ~lasts
            effects = self.evaluator.draw_effects(rng, p, self.covariates)
        return chosen

    def ends(self, p: Arrays, effects: Array, rng: np.random.Generator) -> Array:
        """When an event of any cause ends each one's visits, or infinity."""
        count = len(self.covariates)
        if self.after is None:
            return np.full(count, np.inf)
        steps = self.after.ending(p, effects)
        left = rng.standard_exponential((count, 1)) - (steps.cumsum(axis=1) - steps)
        lived = np.minimum(left.clip(0), steps.clip(1e-300)) / steps.clip(1e-300)
        ends = self.times[:, 0] + (lived * np.diff(self.times)).sum(axis=1)
        return np.where(lived[:, -1] < 1, ends, np.inf)
