"""What the whole trial would show under each arm, averaged over covariates and random effects."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from scipy import special
from scipy.interpolate import CubicSpline
from scipy.stats import qmc

from jointdyn.data.trial import Scaling, Trial
from jointdyn.features.treatment.arms import Arm
from jointdyn.features.treatment.section import RESTRICTED_MEAN
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.incidence import Incidence, crossed
from jointdyn.model.tensors import Array, Arrays, as_arrays, numeric
from jointdyn.study.formulas import covariate_names

_BITS = 30
_STEPS = 12
_FEWEST_IN_A_GROUP = 512
_TAILS_A_POINT = 8
# Among the markers' names, it stands for the event.
EVENT = ""


class Standardiser:
    """Averages over the trial at one population draw, for some markers and `EVENT`, or for all.

    Unless it is kept `whole`, a large trial with continuous covariates is dealt into like groups,
    and each draw takes one at random. That has no bias, and its noise is judged with the rest.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        trial: Trial,
        column: str,
        arms: list[Arm],
        times: Array,
        points: int,
        whole: bool = True,
        parts: Collection[str] | None = None,
    ) -> None:
        others = [name for name in covariate_names(evaluator.model.study) if name != column]
        pattern = np.zeros(len(trial), int)
        if others:
            pattern = trial.covariates.groupby(others).ngroup().to_numpy()
        count = (pattern.max() + 1) // max(points, _FEWEST_IN_A_GROUP)
        count = 1 if whole else max(count, 1)
        ordered, self.size = np.argsort(pattern, kind="stable"), len(trial)
        examples = trial.covariates[column].array[[arm.members.argmax() for arm in arms]]
        parts = parts_of(evaluator) if parts is None else parts
        under = {
            name: (limit, numeric(evaluator.model.markers[name].family.rough_cdf))
            for name, limit in detection_limits(evaluator, trial).items()
        }
        self.groups = [
            _StandIns(
                evaluator,
                *_dealt(trial, own, pattern[own], points, column, examples),
                times,
                under,
                parts,
            )
            for own in (ordered[at::count] for at in range(count))
        ]

    def __call__(self, p: Arrays, rng: np.random.Generator) -> Arrays:
        """Each quantity, by arm and time. A group is as likely as it is large."""
        count = len(self.groups)
        return self.groups[rng.integers(self.size) % count if count > 1 else 0](p, rng)


def _dealt(
    trial: Trial, own: Array, pattern: Array, points: int, column: str, arms: ExtensionArray
) -> tuple[pd.DataFrame, Array]:
    """The stand-ins' covariates, arm after arm, and their weights in any arm.

    Each pattern of covariates gets its share of `points` stand-ins, and at least one.
    """
    _, first, size = np.unique(pattern, return_index=True, return_counts=True)
    copies = -(-size * points // len(own))
    subjects = np.repeat(own[first], copies)
    covariates = trial.covariates.iloc[np.tile(subjects, len(arms))].reset_index(drop=True)
    covariates[column] = arms.repeat(len(subjects))
    return covariates, np.repeat(size / copies / len(own), copies)


class _StandIns:
    """They take the same quasi-random numbers in every arm, at that arm's SDs."""

    def __init__(
        self,
        evaluator: Evaluator,
        covariates: pd.DataFrame,
        weights: Array,
        times: Array,
        limits: dict[str, tuple[float, Callable[..., Array]]],
        parts: Collection[str],
    ) -> None:
        model = evaluator.model
        self.evaluator, self.weights, self.limits = evaluator, weights, limits
        self.arms = len(covariates) // len(weights)
        self.group = model.effects.groups(covariates)
        sobol = qmc.Sobol(len(model.effect_labels), bits=_BITS, rng=0)
        uniform = sobol.random_base2((len(weights) - 1).bit_length())[: len(weights)]
        self.digits = (uniform.T * 2**_BITS).astype(np.int64)

        rows = crossed(covariates, np.tile(times, (len(covariates), 1)))
        designs = {name: m.design(rows) for name, m in model.markers.items() if name in parts}
        self.designs = as_arrays(designs)
        self.averages = {
            name: ("mean", self._average) if marker.curve.has_mean else ("median", self._median)
            for name, marker in model.markers.items()
        }
        self.incidence = None
        if EVENT in parts:
            self.grid = np.union1d(times.max() * np.linspace(0, 1, _STEPS + 1) ** 2, times)
            self.grid = self.grid[np.r_[np.diff(self.grid) > 1e-9 * times.max(), True]]
            self.wanted = np.searchsorted(self.grid, times)
            self.incidence = Incidence(
                evaluator, covariates, np.tile(self.grid, (len(covariates), 1))
            )
            # Survival is smooth in the square root of time, even where the hazard starts infinite.
            roots = np.sqrt(self.grid)
            self.areas = CubicSpline(roots, np.diag(2 * roots)).antiderivative()(np.sqrt(times)).T

    def _average(self, values: Array) -> Array:
        return self.weights @ values.reshape(self.arms, len(self.weights), -1)

    def _median(self, values: Array) -> Array:
        values = values.reshape(self.arms, len(self.weights), -1)
        return np.quantile(values, 0.5, axis=1, weights=self.weights, method="inverted_cdf")

    def __call__(self, p: Arrays, rng: np.random.Generator) -> Arrays:
        """Each call shifts the points, so errors average out."""
        evaluator, model = self.evaluator, self.evaluator.model
        shifted = self.digits ^ rng.integers(2**_BITS, size=(len(self.digits), 1))
        normal, tails = np.split((shifted + 0.5) / 2**_BITS, [len(model.effects.labels)])
        standard = np.tile(special.ndtri(normal), self.arms)
        rows = [model.effects.from_standard(p, standard, self.group)]
        for marker, level in zip(model.tailed, tails, strict=True):
            drawn = np.sort(marker.family.draw_log_u(rng, p, _TAILS_A_POINT * len(level)))
            rows.append(np.tile(drawn[(level * len(drawn)).astype(int)], self.arms))
        effects = np.vstack(rows)

        found = {}
        for name, design in self.designs.items():
            law = evaluator.measurements(name, p, effects, design)
            kind, average = self.averages[name]
            scaling = model.scalings.get(name, Scaling())
            found[f"{kind}({name})"] = scaling.centre + scaling.scale * average(law.expected())
            shares = law.shares()
            found |= {f"{kind}({name})": self._average(share) for kind, share in shares.items()}
            if name in self.limits:
                limit, cdf = self.limits[name]
                under = cdf(law.p, limit, law.mean, law.log_u) * (1 - shares.get("zero", 0))
                found[f"below_limit({name})"] = self._average(under)
        if self.incidence:
            curves = [self._average(curve) for curve in self.incidence(p, effects)]
            found |= zip(model.study.curve_names, (x[:, self.wanted] for x in curves), strict=True)
            found[RESTRICTED_MEAN] = curves[0] @ self.areas
        return found


def parts_of(evaluator: Evaluator) -> list[str]:
    return [*evaluator.model.markers, *[EVENT] * bool(evaluator.model.event)]


def detection_limits(evaluator: Evaluator, trial: Trial) -> dict[str, float]:
    """On the modelled scale. Where a marker's limit differs between rows, the commonest."""
    limits = {name: trial.measurements[name]["lower_limit"] for name in evaluator.model.markers}
    known = {name: limit[np.isfinite(limit)] for name, limit in limits.items()}
    return {name: float(limit.mode().iloc[0]) for name, limit in known.items() if len(limit)}
