"""The likelihood of subjects' event histories, under every kind of censoring."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from jointdyn.data.trial import Trial
from jointdyn.model.events.base import Cause
from jointdyn.model.events.transition import TRANSITIONS, joined, seen_transitions
from jointdyn.model.events.unseen import Paths, paths_of, with_last_clear
from jointdyn.model.means.base import Curve
from jointdyn.model.parameters import Context
from jointdyn.model.part import Term
from jointdyn.model.regression import Rows
from jointdyn.model.special import log_sum_exp
from jointdyn.model.tensors import Array, Tensor, Tensors, Tree
from jointdyn.study.parts import Event

_NO_PATH = -1e30  # the log weight of padding


class EventModel:
    """`causes` has the law of each transition.

    `first_exits` are those that a subject must escape to enter late: all but recurrences, or
    those out of the starting state, if nothing leads back to it.
    """

    def __init__(self, context: Context, event: Event, curves: dict[str, Curve]) -> None:
        if event.has_states:
            context.fact(TRANSITIONS, partial(seen_transitions, causes=list(event.causes or ())))
        self.causes = event.parts_given(context.facts)
        for cause in self.causes:
            cause.declare(context, curves)
        every = [cause.transition for cause in self.causes]
        starting = {every[0].state} - {one.to for one in every if one.to is not None}
        self.first_exits = [
            x for x in self.causes if x.transition.state in starting and not x.transition.recurs
        ]
        self.has_paths = event.lower is not None and len(self.causes) > 1
        self.needs_quadrature = self.has_paths or any(x.needs_quadrature for x in self.causes)

    def log_survival(self, p: Tensors, b: Tensors, designs: Tree) -> Tensor:
        """Of being free of every one of `first_exits`."""
        pairs = zip(self.first_exits, designs, strict=True)
        return pt.add(*(cause.log_survival(p, b, design) for cause, design in pairs))

    def survival_designs(self, rows: Rows, resolution: float) -> Tree:
        return [cause.survival_design(rows, resolution) for cause in self.first_exits]

    def entries(self, trial: Trial) -> Array:
        """For each subject, the time until which they are known to have escaped `first_exits`."""
        assert trial.episodes is not None
        entry = np.zeros(len(trial))
        for cause in self.first_exits[:1]:
            rows = cause.transition.exposure(trial.episodes.drop_duplicates("subject"))
            entry[rows["subject"]] = rows["start"]
        return entry

    def data(self, trial: Trial, resolution: int) -> Tree:
        """Kinds of time that the trial lacks are left out, and so out of the graph.

        A late entrant counts from time 0 here, and `events.entry` conditions on their entry.
        """
        assert trial.episodes is not None
        episodes = with_last_clear(trial.episodes)
        everyone = Rows.of(trial.covariates, np.arange(len(trial)), np.zeros(len(trial)))
        data: Tree = {}
        if self.has_paths:
            paths = paths_of(episodes, self.causes, trial.covariates, resolution)
            if len(paths.subject):
                data["paths"] = self._paths_data(paths, everyone, resolution)
            episodes = episodes[~episodes["subject"].isin(paths.subject)]
        known = episodes
        if "state" not in episodes:
            is_exact = episodes["free_until"] == episodes["stop"]
            known = episodes.assign(
                stop=episodes["free_until"], transition=episodes["transition"] * is_exact
            )
        data["causes"] = [self._exact(cause, known, everyone, resolution) for cause in self.causes]
        if len(bounded := episodes["subject"][episodes["transition"] > known["transition"]]):
            # One cause in an interval needs no paths: its chance is the fall in survival.
            [cause], whole = self.causes, episodes[episodes["subject"].isin(bounded)]
            upper = self._exact(cause, whole.assign(transition=0), everyone, resolution)
            data["interval"] = {"subject": bounded.to_numpy(), "upper": upper}
            data["interval"]["zeros"] = np.zeros(len(trial))
        return data

    def _exact(self, cause: Cause, episodes: pd.DataFrame, units: Rows, resolution: float) -> Tree:
        """A cause's time at risk and its events. An episode's subject is a row of `units`."""
        rows = cause.transition.exposure(episodes.reset_index(drop=True))
        if cause in self.first_exits:
            is_first = ~episodes["subject"].duplicated().to_numpy()
            rows = rows.assign(start=rows["start"].mask(is_first[rows.index], 0))

        def design_rows(table: pd.DataFrame) -> Rows:
            unit, start, stop, origin = (
                table[key].to_numpy() for key in ("subject", "start", "stop", "origin")
            )
            return replace(units.at(unit, stop), origin=origin, start=start)

        spans, ended = joined(rows, "origin"), rows[rows["ended"]]
        at_risk = cause.survival_design(design_rows(spans), resolution)
        data = {"at_risk": [spans["subject"].to_numpy(), at_risk]}
        if len(ended):
            data["ended"] = [ended["subject"].to_numpy(), cause.hazard_design(design_rows(ended))]
        return data

    def _paths_data(self, paths: Paths, everyone: Rows, resolution: float) -> Tree:
        subject, first, column = np.unique(paths.subject, return_index=True, return_inverse=True)
        path = np.arange(len(column))
        row = path - first[column]
        members = np.zeros((row.max() + 1, len(subject)), int)
        log_weight = np.full(members.shape, _NO_PATH)
        members[row, column], log_weight[row, column] = path, np.log(paths.weight)
        units = everyone.at(paths.subject, np.zeros(len(path)))
        return {
            "causes": [self._exact(x, paths.episodes, units, resolution) for x in self.causes],
            "subject": subject,
            "members": members,
            "log_weight": log_weight,
            "zeros": np.zeros(len(path)),
        }

    def cause_terms(self, at: int, p: Tensors, b: Tensors, data: Tree) -> list[Term]:
        """The first cause also has the terms of histories in doubt, which all causes enter."""
        terms = _terms(self.causes[at], p, b, data["causes"][at])
        if interval := data.get("interval"):
            upper = _terms(self.causes[at], p, b, interval["upper"])
            fall = _summed(upper, interval["zeros"]) - _summed(terms, interval["zeros"])
            # Rounding can leave a mixture's survival flat, or rising, far in its left tail.
            fall = pt.minimum(fall[interval["subject"]], -1e-300)
            terms.append(Term(interval["subject"], pt.log1mexp(fall)))
        if at == 0 and (paths := data.get("paths")):
            pairs = zip(self.causes, paths["causes"], strict=True)
            each = [term for cause, own in pairs for term in _terms(cause, p, b, own)]
            weighted = _summed(each, paths["zeros"])[paths["members"]] + paths["log_weight"]
            terms.append(Term(paths["subject"], log_sum_exp(weighted)))
        return terms

    def loadings(self, p: Tensors) -> list[Tensors]:
        rows = [cause.loadings(p) for cause in self.causes]
        if self.has_paths:
            rows[0] = {label: 1.0 for row in rows for label in row}
        return rows


def _terms(cause: Cause, p: Tensors, b: Tensors, data: Tree) -> list[Term]:
    parts = {"at_risk": cause.log_survival, "ended": cause.log_hazard}
    return [Term(data[key][0], of(p, b, data[key][1])) for key, of in parts.items() if key in data]


def _summed(terms: list[Term], zeros: Tensor) -> Tensor:
    total = pt.as_tensor(zeros)
    for term in terms:
        total = total[term.subject].inc(term.values)
    return total
