"""What the whole trial would show under each arm, averaged over covariates and random effects."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
from scipy.stats import qmc

from jointdyn.data import paths
from jointdyn.data.trial import Scaling, Trial
from jointdyn.features.treatment.arms import Arm
from jointdyn.features.treatment.section import EVENT
from jointdyn.features.treatment.validation import average_of
from jointdyn.model.counterfactual import own_column, seen_by
from jointdyn.model.effects import ROOT
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.incidence import Incidence, crossed
from jointdyn.model.standing import first_states, standing_in
from jointdyn.model.tensors import Array, Arrays, Tree, as_arrays, numeric
from jointdyn.study.formulas import covariate_names

_BITS = 30
_FEWEST_IN_A_GROUP = 512
_TAILS_A_POINT = 8


@dataclass(frozen=True)
class Views:
    """What is averaged besides the whole trial: each of `subgroups`, then each of `mediators`.

    In a mediator's view, it and the later ones follow the reference arm, whatever the event does.
    """

    subgroups: Sequence[Array] = ()
    mediators: Sequence[str] = ()


class MarkerValues:
    """A marker's quantities at some rows, given the effects."""

    def __init__(self, evaluator: Evaluator, trial: Trial, name: str) -> None:
        self.evaluator, self.name = evaluator, name
        self.marker = evaluator.model.markers[name]
        self.limit = detection_limit(trial, name)
        self.cdf = None if self.limit is None else numeric(self.marker.family.rough_cdf)

    def design(self, covariates: pd.DataFrame, times: Array) -> Tree:
        rows = crossed(covariates, np.tile(times, (len(covariates), 1)))
        return as_arrays(self.marker.design(rows))

    def __call__(self, p: Arrays, effects: Array, design: Tree) -> Arrays:
        """By subject and time."""
        found = self.by_row(p, effects, design)
        return {name: x.reshape(effects.shape[1], -1) for name, x in found.items()}

    def by_row(self, p: Arrays, effects: Array, design: Tree) -> Arrays:
        law = self.evaluator.measurements(self.name, p, effects, design)
        scaling, shares = self.evaluator.model.scalings.get(self.name, Scaling()), law.shares()
        if self.cdf:
            under = self.cdf(law.p, self.limit, law.mean, law.log_u)
            shares["below_limit"] = under * (1 - shares.get("zero", 0))
        found = {
            average_of(self.marker.curve.marker): scaling.centre + scaling.scale * law.expected()
        }
        return found | {f"{kind}({self.name})": share for kind, share in shares.items()}


class Standardiser:
    """Averages over the trial at one population draw, for one marker or for `EVENT`.

    Unless it is kept `whole`, a large trial with continuous covariates is dealt into like groups,
    and each draw takes one at random. That has no bias, and its noise is judged with the rest.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        trial: Trial,
        column: str,
        arms: list[Arm],
        part: str,
        times: Array,
        points: int,
        whole: bool = True,
        views: Views = Views(),
    ) -> None:
        others = [name for name in covariate_names(evaluator.model.study) if name != column]
        states = np.zeros(len(trial), int)
        if part == EVENT and trial.episodes is not None:
            states = first_states(Scheme.of_parts(evaluator.model.causes), trial.episodes)
        pattern = trial.covariates.groupby([states, *others]).ngroup().to_numpy()
        members = np.array([np.ones(len(trial), bool), *views.subgroups])
        ordered, self.size = np.lexsort((pattern, *members)), len(trial)
        fewest = points if trial.has_histories else max(points, _FEWEST_IN_A_GROUP)
        count = 1 if whole else max((pattern.max() + 1) // fewest, 1)
        while not all(members[:, ordered[at::count]].any(axis=1).all() for at in range(count)):
            count //= 2

        # A block of stand-ins is in one arm, but for the markers that are held to the reference.
        blocks: list[tuple[int, Collection[str]]] = [(at, ()) for at in range(len(arms))]
        rows = [(at, stratum) for stratum in range(len(members)) for at in range(len(arms))]
        for first in range(len(views.mediators)):
            rows += [(0, 0), *((len(blocks) + at, 0) for at in range(len(arms) - 1))]
            blocks += [(at, views.mediators[first:]) for at in range(1, len(arms))]
        self.block, self.stratum = np.array(rows).T
        examples = trial.covariates[column].array[[arm.members.argmax() for arm in arms]]
        assigned = {column: examples[[at for at, _ in blocks]]} | {
            own_column(name, column): examples[[0 if name in held else at for at, held in blocks]]
            for name in views.mediators
        }

        marker = None if part == EVENT else MarkerValues(evaluator, trial, part)
        self.groups = []
        for own in (ordered[at::count] for at in range(count)):
            subjects, weights = _dealt(own, pattern[own], points)
            weights = weights * members[:, subjects]
            # Later values would follow the arm, and stop with whoever died or left.
            covariates = paths.held(trial.covariates).iloc[np.tile(subjects, len(blocks))]
            covariates = covariates.reset_index(drop=True).assign(
                **{name: values.repeat(len(subjects)) for name, values in assigned.items()}
            )
            weights /= weights.sum(axis=1, keepdims=True)
            state = np.tile(states[subjects], len(blocks))
            self.groups.append(_StandIns(evaluator, covariates, state, weights, times, marker))

    def __call__(self, p: Arrays, rng: np.random.Generator) -> Arrays:
        """Each quantity by arm, view after view, and by time. `EVENT` has an axis of curves too."""
        count = len(self.groups)
        # A group is as likely as it is large.
        found = self.groups[rng.integers(self.size) % count if count > 1 else 0](p, rng)
        return {
            name: x[..., self.block, self.stratum, :].swapaxes(0, -2) for name, x in found.items()
        }


def _dealt(own: Array, pattern: Array, points: int) -> tuple[Array, Array]:
    """Whom each stand-in stands for, and its weight.

    Each pattern of covariates gets its share of `points` stand-ins, and at least one.
    """
    _, first, size = np.unique(pattern, return_index=True, return_counts=True)
    # In the order given, a subgroup's stand-ins are neighbours, and so are spread evenly.
    first, size = first[order := np.argsort(first)], size[order]
    copies = -(-size * points // len(own))
    return np.repeat(own[first], copies), np.repeat(size / copies, copies)


class _StandIns:
    """They take the same quasi-random numbers in every block, at that block's SDs."""

    def __init__(
        self,
        evaluator: Evaluator,
        covariates: pd.DataFrame,
        state: Array,
        weights: Array,
        times: Array,
        marker: MarkerValues | None,
    ) -> None:
        self.model = model = evaluator.model
        self.weights, size = weights, weights.shape[1]
        self.blocks = len(covariates) // size
        owners = [label.partition(".")[0] for label in model.effects.labels]
        self.group = np.array([model.effects.groups(seen_by(x, covariates)) for x in owners], int)
        self.group = self.group.reshape(len(owners), len(covariates))
        sobol = qmc.Sobol(len(model.effect_labels), bits=_BITS, rng=0)
        uniform = sobol.random_base2((size - 1).bit_length())[:size]
        self.digits = (uniform.T * 2**_BITS).astype(np.int64)

        self.values: Callable[[Arrays, Array], Arrays]
        if marker:
            design = marker.design(covariates, times)
            self.values = lambda p, effects: marker(p, effects, design)
        else:
            standing = standing_in(Scheme.of_parts(model.causes), state, np.zeros(len(state)))
            incidence = Incidence(evaluator, covariates, np.tile(times, (len(state), 1)), standing)
            self.values = lambda p, effects: {EVENT: incidence(p, effects)}

    def _average(self, name: str, values: Array) -> Array:
        """By any curve, block, stratum and time."""
        values = values.reshape(*values.shape[:-2], self.blocks, -1, values.shape[-1])
        if not name.startswith("median("):
            return self.weights @ values
        each = (np.quantile(values, 0.5, 1, weights=x, method="inverted_cdf") for x in self.weights)
        return np.stack([*each], axis=1)

    def __call__(self, p: Arrays, rng: np.random.Generator) -> Arrays:
        """Each call shifts the points, so errors average out."""
        model = self.model
        shifted = self.digits ^ rng.integers(2**_BITS, size=(len(self.digits), 1))
        normal, tails = np.split((shifted + 0.5) / 2**_BITS, [len(model.effects.labels)])
        correlated = np.tile(p[ROOT] @ special.ndtri(normal), self.blocks)
        rows = [np.take_along_axis(model.effects.sds(p), self.group, axis=1) * correlated]
        for marker, level in zip(model.tailed, tails, strict=True):
            drawn = np.sort(marker.family.draw_log_u(rng, p, _TAILS_A_POINT * len(level)))
            rows.append(np.tile(drawn[(level * len(drawn)).astype(int)], self.blocks))
        return {name: self._average(name, x) for name, x in self.values(p, np.vstack(rows)).items()}


def detection_limit(trial: Trial, name: str) -> float | None:
    """On the modelled scale. Where a marker's limit differs between rows, the commonest."""
    limits = trial.measurements[name]["lower_limit"]
    known = limits[np.isfinite(limits)]
    return float(known.mode().iloc[0]) if len(known) else None
