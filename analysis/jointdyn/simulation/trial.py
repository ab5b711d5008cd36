"""A whole simulated trial, as the raw table that a real one would be read from."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from jointdyn.data.paths import changing, held
from jointdyn.data.prepare import prepare
from jointdyn.data.trial import Scaling, Trial
from jointdyn.errors import InputError
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.joint import JointModel
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Array, Arrays
from jointdyn.seeds import generator
from jointdyn.shown import Brief, Shown
from jointdyn.simulation.columns import event_columns, marker_columns, plain_study
from jointdyn.simulation.design import (
    Cohort,
    design_problems,
    draw_cohort,
    draw_pauses,
    plan_visits,
    with_changes,
)
from jointdyn.simulation.event_times import draw_histories, standing_at
from jointdyn.simulation.histories import as_seen, episode_columns, terminal_times
from jointdyn.simulation.stated import generating_model, stated_values
from jointdyn.simulation.truth import true_values
from jointdyn.study.generating import design_of, generating_study
from jointdyn.study.messages import listing, refuse
from jointdyn.study.schema import Study

_MOST_COHORTS = 100


@dataclass(frozen=True, repr=False)
class Simulated(Shown):
    """`study` reads the raw `visits`, and any `episodes`. `effects` has a row for each subject.

    `model` and `values` are what it was drawn from, on the scales that the study file states.
    """

    study: Study
    visits: pd.DataFrame
    effects: pd.DataFrame
    model: JointModel
    values: Arrays
    episodes: pd.DataFrame | None = None

    def _brief(self) -> Brief:
        title = f"A simulated trial of {len(self.effects):,} subjects. These are its `visits`."
        return Brief(title, self.visits)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        more = {} if self.episodes is None else {"episodes": self.episodes}
        return {"visits": self.visits} | more

    @cached_property
    def trial(self) -> Trial:
        return prepare(generating_study(self.study), self.tables)

    @cached_property
    def truth(self) -> pd.DataFrame:
        """By the names in summary.csv, and on the scales of a fit of the generating model."""
        fitted = JointModel.for_trial(generating_study(self.study), self.trial)
        return true_values(self.model, self.values, fitted)


def simulate_trial(study: Study, *replicate: int | str) -> Simulated:
    """Each `replicate` has random streams of its own."""
    simulator = Simulator(study, *replicate)
    return simulator.draw(simulator.stated())


class Simulator:
    """The subjects and their planned visits come first, and fix the model's codings and knots."""

    def __init__(
        self, study: Study, *replicate: int | str, evaluator: Evaluator | None = None
    ) -> None:
        """`evaluator` brings a model that is fixed already."""
        self.design, self.replicate = design_of(study), replicate
        self.study, changed = plain_study(study)
        if changed and study.data.is_simulated:
            raise InputError(
                "data.visits: a simulated table has a plain column for each value, so it "
                f"cannot supply {listing(changed)}. Give each a name of its own, or remove it. "
                "The event takes `time` with `status` or `causes`, or `lower` and `upper`; and "
                "`entry` if and only if there is a simulation.entry. A history takes `start` too."
            )
        self.source = generating_study(self.study)
        refuse(f"simulation.{problem}" for problem in design_problems(self.design, self.source))
        self.cohort = self._cohort(0)
        self.visits = self._visits(self.cohort)
        measured = {m.name: self.visits[self.visits[f"has {m.name}"]] for m in self.source.markers}
        self.evaluator = evaluator or Evaluator(
            generating_model(self.source, self.cohort, measured)
        )
        self.model = self.evaluator.model

    def stated(self) -> Arrays:
        """The study file's parameters, with centres that are drawn anew."""
        p = stated_values(self.model, self.design.parameters)
        for centres in self.model.centres:
            rng = self._stream("centres", centres.key)
            p[centres.key] = rng.normal(0, p[centres.sd], len(p[centres.key]))
        return p

    def _stream(self, *names: str | int) -> np.random.Generator:
        seed = self.study.seed if self.design.seed is None else self.design.seed
        return generator(seed, "simulation", *self.replicate, *names)

    def _cohort(self, batch: int) -> Cohort:
        return draw_cohort(self.design, self.source.data.levels, self._stream("cohort", batch))

    def _visits(self, cohort: Cohort) -> pd.DataFrame:
        visits = plan_visits(self.design, cohort, self._stream("visits"))
        for marker in self.source.markers:
            luck = self._stream("missing", marker.name).random(len(visits))
            visits[f"has {marker.name}"] = luck >= self.design.missing.get(marker.name, 0)
        return visits

    def _fates(self, p: Arrays, cohort: Cohort, batch: int) -> tuple[Array, pd.DataFrame]:
        """The effects, and the episodes."""
        effects = self.evaluator.draw_effects(self._stream("effects", batch), p, cohort.covariates)
        if (event := self.model.event) is None:
            return effects, pd.DataFrame({"subject": np.arange(len(cohort)), "stop": cohort.end})
        # Lasting until entry is a test of the subject only where the likelihood takes it for one.
        is_tested = bool(event.first_exits) | (cohort.entry >= cohort.end)
        standing = standing_at(cohort.entry * ~is_tested, event.causes[0].transition.state)
        standing["resumes"], rng = cohort.entry, self._stream("events", batch)
        pause = partial(draw_pauses, self.design, self._stream("pauses", batch))
        return effects, draw_histories(
            self.evaluator, p, effects, cohort.covariates, standing, cohort.end, rng, pause
        )

    def _entrants(self, p: Arrays) -> tuple[Cohort, Array, pd.DataFrame]:
        """Whoever has the event before entry is never seen, and another subject takes the place."""
        entrants, effects, episodes = self.cohort.take(np.arange(0)), [], []
        for batch in range(_MOST_COHORTS):
            cohort = self._cohort(batch) if batch else self.cohort
            drawn, rows = self._fates(p, cohort, batch)
            seen = np.flatnonzero(rows.drop_duplicates("subject")["stop"].to_numpy() > cohort.entry)
            seen = seen[: self.design.subjects - len(entrants)]
            rows = rows[rows["subject"].isin(seen)]
            episodes.append(rows.assign(subject=len(entrants) + seen.searchsorted(rows["subject"])))
            effects.append(drawn[:, seen])
            entrants = entrants.followed_by(cohort.take(seen))
            if len(entrants) == self.design.subjects:
                return entrants, np.hstack(effects), pd.concat(episodes, ignore_index=True)
        raise InputError("simulation.entry: almost nobody lasts until entry. Make it earlier.")

    def draw(self, p: Arrays) -> Simulated:
        event, data = self.source.event, self.source.data
        cohort, effects, episodes = self._entrants(p)
        visits = self._visits(cohort) if self.design.entry else self.visits
        subjects, stays = held(cohort.covariates), None
        if event is not None:
            time, cause = terminal_times(event, episodes), episodes["transition"].to_numpy()
            if event.start is None:
                subjects = subjects.assign(**event_columns(event, cohort, visits, time, cause))
            else:
                stays = as_seen(episodes, visits) if event.lower else episodes
        visits = with_changes(visits, cohort)
        if event is not None and event.ends_visits:
            visits = visits[visits["time"] <= time[visits["subject"]]]

        numbers = np.arange(1, len(cohort) + 1).astype(str)
        ids = np.strings.add("sim-", np.strings.zfill(numbers, len(numbers[-1])))
        rows = Rows.of(cohort.covariates, visits["subject"].to_numpy(), visits["time"].to_numpy())
        columns = {data.id: ids[rows.subject]} | ({data.time: rows.time} if data.time else {})
        for marker in self.source.markers:
            name, scaling = marker.name, self.model.scalings.get(marker.name, Scaling())
            design = self.model.markers[name].design(rows)
            law = self.evaluator.measurements(name, p, effects, design)
            value = scaling.centre + scaling.scale * law.record(self._stream("errors", name))
            taken = visits[f"has {name}"].to_numpy()
            columns |= marker_columns(marker, value, taken, rows.covariates)
        table = pd.DataFrame(columns).join(subjects.iloc[rows.subject].reset_index(drop=True))
        table = table.assign(**{x: rows.covariates[x].array for x in changing(rows.covariates)})
        if not self.source.markers and not data.time:
            table = table.drop_duplicates(data.id, ignore_index=True)
        by_id = pd.DataFrame(effects.T, pd.Index(ids, name=data.id), self.model.effect_labels)
        if event is not None and stays is not None:
            stays = pd.DataFrame({data.id: ids[stays["subject"]]} | episode_columns(event, stays))
        return Simulated(self.study, table, by_id, self.model, p, stays)
