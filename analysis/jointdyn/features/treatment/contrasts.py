"""The posterior of each arm's averages over the trial, and of their contrasts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from jointdyn import progress
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.tables import round_grid, stack, write_table
from jointdyn.data.paths import changing
from jointdyn.data.store import load_trial
from jointdyn.data.trial import Trial
from jointdyn.features.treatment import observed, tables
from jointdyn.features.treatment.arms import arms_of, subgroups_of
from jointdyn.features.treatment.event_curves import EventCurves
from jointdyn.features.treatment.results import Contrasts, file_of
from jointdyn.features.treatment.section import (
    EVENT,
    MEDIAN_TIME,
    RESTRICTED_MEAN,
    TIME_IN,
    Treatment,
    is_probability,
    part_of,
    split,
)
from jointdyn.features.treatment.standardise import Standardiser, Views
from jointdyn.features.treatment.tipping import tipping_table
from jointdyn.features.treatment.validation import primary_quantity
from jointdyn.inference.diagnostics import Gate, bands
from jointdyn.inference.stored import Fit
from jointdyn.model.effects import ROOT
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.population import one_draw
from jointdyn.model.standing import last_events
from jointdyn.model.tensors import Array, Arrays
from jointdyn.seeds import generator
from jointdyn.study.schema import Study

_DRAWS, _CURVE_DRAWS, _PILOT_DRAWS = 1000, 200, 24
_POINTS = (128, 256, 512, 1024, 2048, 4096, 8192)
# A history costs several times as much to follow as one event, so fewer points are tried first.
_FEWER_POINTS = (32, 64)
# The larger of these is the limit, since more points would cost more than the fit.
_POINTS_ALLOWED, _POINTS_A_SUBJECT = 1024, 4
# The integration's SD at one draw over the posterior's. At this, an interval is 3% too wide.
_MOST_NOISE = 0.25


def write_contrasts(study: Study, name: str, fit: Path, data: Path, out: Path) -> None:
    assert study.treatment is not None
    found = contrast_arms(Fit.load(fit), load_trial(data), study.treatment, study.seed)
    for key, table in vars(found).items():
        if len(table):
            write_table(table.assign(fit=name), out / file_of(key), study)


@dataclass(frozen=True)
class PartDraws:
    """One marker's or the event's quantities, at every `step`-th draw of each chain.

    `values` are by draw, view, series and time. The series are the arms, and then their contrasts.
    """

    values: Arrays
    table: pd.DataFrame
    step: int
    points: int
    converged: bool


class Averages:
    """Each part has a random stream of its own, so it is the same with or without the others."""

    def __init__(self, fitted: Fitted, treatment: Treatment, seed: int) -> None:
        self.fitted, self.treatment, self.seed = fitted, treatment, seed
        self.fit, self.trial, self.study = fitted.fit, fitted.trial, fitted.model.study
        self.arms, self.times = arms_of(treatment, self.trial), np.array(treatment.every_time)
        self.primary = primary_quantity(self.study, treatment, fitted.model.causes)
        self.subgroups = subgroups_of(treatment, self.trial)
        self.mediators = [*fitted.model.markers] * treatment.mediation
        self.parts = [*[EVENT] * bool(fitted.model.event), *fitted.model.markers]
        self.scheme = Scheme.of_parts(fitted.model.causes)
        self.ends = last_events(self.scheme, self.trial)
        self.horizon = observed.horizon(self.ends)
        self.draws = cache(self._draws)

    def event_curves(self, times: Array, horizon: float = 0) -> EventCurves:
        shares = np.array([arm.members.mean() for arm in self.arms])
        return EventCurves(self.scheme, shares, times, horizon)

    def standardiser(
        self,
        part: str,
        times: Array,
        points: int,
        views: Views = Views(),  # noqa: B008
    ) -> Standardiser:
        about = (self.fitted.evaluator, self.trial, self.treatment.column, self.arms, part)
        return Standardiser(*about, times, points, points == _POINTS[-1], views)

    def stacked(self, found: Iterable[Arrays], curves: EventCurves) -> Arrays:
        """From a standardiser's results, to `PartDraws.values`. `EVENT` keeps its bare curves."""
        found = list(found)
        each = {name: np.array([draw[name] for draw in found]) for name in found[0]}
        each = {k: x.reshape(len(x), -1, len(self.arms), *x.shape[2:]) for k, x in each.items()}
        named = curves(each[EVENT]) if EVENT in each else each
        return each | {name: tables.with_contrasts(x) for name, x in named.items()}

    def _draws(self, part: str) -> PartDraws:
        fit, rng = self.fit, generator(self.seed, "treatment", part)
        curves = self.event_curves(self.times, self.horizon)
        views = Views(
            [subgroup.members for subgroup in self.subgroups if part == part_of(self.primary)],
            self.mediators if part == EVENT else (),
        )
        at = curves.grid if part == EVENT else self.times
        build = cache(partial(self.standardiser, part, at, views=views))

        def pilot(points: int) -> Arrays:
            found = self.stacked((build(points)(p, rng) for p in _some(fit, _PILOT_DRAWS)), curves)
            return {name: x for name, x in found.items() if name != EVENT}

        points, errors = self._enough_points(pilot)
        chains, length = (fit.posterior["posterior"].sizes[axis] for axis in ("chain", "draw"))
        every = self.fitted.all_values
        at_draw = cache(lambda draw: build(points)(one_draw(every, draw), rng))
        # Halving the step keeps the draws that are done.
        step = 2 ** (max(chains * length // _DRAWS, 1).bit_length() - 1)
        while True:
            wanted = np.arange(chains * length).reshape(chains, length)[:, ::step].ravel().tolist()
            values = self.stacked(map(at_draw, progress.counted(wanted, "contrasts")), curves)
            table = tables.summary(self, values, errors, chains)
            # These quantities face the fit's gate too, and thinning alone must not fail them.
            gated = table[(table["sd"] > 0) & ~(table["p_reached"] < 1)]
            converged = fit.converged and Gate.of(gated, divergences=0).converged
            if converged or not fit.converged or step == 1:
                return PartDraws(values, table, step, points, converged)
            step //= 2

    def _enough_points(self, pilot: Callable[[int], Arrays]) -> tuple[int, Arrays]:
        """Also the SD of each quantity's integration at one draw."""
        most = max(_POINTS_ALLOWED, _POINTS_A_SUBJECT * len(self.trial))
        for points in _FEWER_POINTS * self.trial.has_histories + _POINTS:
            first, second = pilot(points), pilot(points)
            errors = {
                k: np.sqrt(np.mean((x - second[k]) ** 2, axis=0) / 2) for k, x in first.items()
            }
            is_fine = True
            for name, error in errors.items():
                noise = tables.noise(error, np.std([first[name], second[name]], axis=(0, 1)))
                own = (noise <= _MOST_NOISE) | (error <= self._negligible(name))
                is_fine &= own[0].all()
                if name == self.primary:  # Of other views, only its contrasts are shown.
                    is_fine &= own[
                        :, len(self.arms) :, self.times == self.treatment.main_time
                    ].all()
            if 2 * points > most or is_fine:
                break
        return points, errors

    def _negligible(self, quantity: str) -> Array:
        """An error that no reader could see: in a probability, under a quarter of one subject."""
        scales = {RESTRICTED_MEAN: self.times, TIME_IN: self.times, MEDIAN_TIME: self.horizon}
        scale = scales.get(
            split(quantity)[0], is_probability(quantity) or part_of(quantity) == EVENT
        )
        return np.asarray(min(0.001, 0.25 / len(self.trial)) * np.asarray(scale))

    def curves(self, part: str) -> pd.DataFrame:
        draws = self.draws(part)
        if part != EVENT:
            grid = np.union1d(round_grid(self.times[-1], 20), self.times)
            own, rng = (
                self.standardiser(part, grid, draws.points),
                generator(self.seed, "curves", part),
            )
            few = self.stacked(
                (own(p, rng) for p in _some(self.fit, _CURVE_DRAWS)), self.event_curves(grid)
            )
            lines = {
                k: _lines(x[:, 0], draws.values[k][:, 0], grid, self.times) for k, x in few.items()
            }
            return tables.curves(self, lines, grid)
        curves, bare = self.event_curves(self.times, self.horizon), draws.values[EVENT][:, 0]
        grid = np.union1d(round_grid(max(self.times[-1], self.horizon)), self.times)
        on_grid = curves.over(bare, grid)
        lines = {name: _bands(tables.with_contrasts(x)) for name, x in on_grid.items()}
        own = observed.event_estimates(self.fitted, self.arms, grid)
        return tables.curves(self, lines, grid).merge(own, how="left")


def contrast_arms(fit: Fit, trial: Trial, treatment: Treatment, seed: int = 0) -> Contrasts:
    averages = Averages(Fitted(fit, trial), treatment, seed)
    draws = {part: averages.draws(part) for part in averages.parts}
    table = stack([own.table for own in draws.values()])
    # With covariates held at entry or time not at risk, these curves are not the trial's own.
    has_gaps = trial.stays is not None and len(trial.stays) > len(trial)
    if (
        EVENT in draws
        and averages.ends is not None
        and not (changing(trial.covariates) or has_gaps)
    ):
        grid = averages.event_curves(averages.times, averages.horizon).grid
        ends, curves = averages.ends, draws[EVENT].values[EVENT][:, 0]
        is_checked = table["quantity"].map(part_of) == EVENT
        if trial.has_histories:  # A subject's events go together, so only the last is checked.
            ends, curves = ends.assign(cause=ends["cause"].clip(0, 1)), curves[:, :, :1]
            is_checked &= ~table["quantity"].str.endswith(")")
        check = observed.event_check(ends, averages.arms, grid, curves)
        table["p_check"] = np.where(is_checked, check, np.nan)
    found = (
        *tables.contrasts_and_arms(averages, table),
        stack([averages.curves(part) for part in draws]),
        observed.marker_means(averages.fitted, averages.arms, averages.times[-1]),
        tables.subgroups(averages),
        tables.mediation(averages),
        tipping_table(averages),
    )
    converged = all(own.converged for own in draws.values())
    return Contrasts(*(part.reset_index(drop=True).assign(converged=converged) for part in found))


def _some(fit: Fit, count: int) -> Iterable[Arrays]:
    values = fit.thinned_values(count)
    return (one_draw(values, at) for at in progress.counted(range(len(values[ROOT])), "contrasts"))


def _bands(draws: Array) -> Arrays:
    return {"mean": draws.mean(axis=0)} | bands(draws)


def _lines(few: Array, many: Array, grid: Array, times: Array) -> Arrays:
    """The mean and bands of `few` draws on the grid, moved to meet those of `many` at `times`."""
    stated, sd = np.searchsorted(grid, times), few.std(axis=0)
    spread = np.array([np.interp(grid, times, unit) for unit in np.eye(len(times))])
    lines = _bands(few)
    for key, exact in _bands(many).items():
        shift = (exact - lines[key][:, stated]) / sd[:, stated].clip(1e-300)
        lines[key] = (lines[key] + sd * (shift @ spread)).clip(few.min(axis=0), few.max(axis=0))
        lines[key][:, stated] = exact
    return lines
