"""What the whole trial would show under each arm, averaged over covariates and random effects."""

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
from jointdyn.model.tensors import Array, Arrays, as_arrays
from jointdyn.study.formulas import covariate_names

_BITS = 30
_STEPS = 12
_FEWEST_IN_A_GROUP = 512


class Standardiser:
    """Averages over the trial at one population draw.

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
    ) -> None:
        others = [name for name in covariate_names(evaluator.model.study) if name != column]
        pattern = np.zeros(len(trial), int)
        if others:
            pattern = trial.covariates.groupby(others).ngroup().to_numpy()
        count = (pattern.max() + 1) // max(points, _FEWEST_IN_A_GROUP)
        count = 1 if whole else max(count, 1)
        ordered, self.size = np.argsort(pattern, kind="stable"), len(trial)
        examples = trial.covariates[column].array[[arm.members.argmax() for arm in arms]]
        limits = detection_limits(evaluator, trial)
        self.groups = [
            _StandIns(
                evaluator,
                *_dealt(trial, own, pattern[own], points, column, examples),
                times,
                limits,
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
        limits: dict[str, float],
    ) -> None:
        model = evaluator.model
        self.evaluator, self.weights, self.limits = evaluator, weights, limits
        self.arms = len(covariates) // len(weights)
        self.first_arm, self.group = covariates[: len(weights)], model.effects.groups(covariates)
        sobol = qmc.Sobol(len(model.effects.labels), bits=_BITS, rng=0)
        uniform = sobol.random_base2((len(weights) - 1).bit_length())[: len(weights)]
        self.digits = (uniform.T * 2**_BITS).astype(np.int64)

        rows = crossed(covariates, np.tile(times, (len(covariates), 1)))
        self.designs = as_arrays({name: m.design(rows) for name, m in model.markers.items()})
        self.incidence = None
        if model.event:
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

    def __call__(self, p: Arrays, rng: np.random.Generator) -> Arrays:
        """Each call shifts the points, so errors average out."""
        evaluator, model = self.evaluator, self.evaluator.model
        shifted = self.digits ^ rng.integers(2**_BITS, size=(len(self.digits), 1))
        effects = np.tile(evaluator.draw_effects(rng, p, self.first_arm), self.arms)
        normal = np.tile(special.ndtri((shifted + 0.5) / 2**_BITS), self.arms)
        effects[: len(normal)] = model.effects.from_standard(p, normal, self.group)

        found = {}
        for name, design in self.designs.items():
            law = evaluator.measurements(name, p, effects, design)
            scaling, expected = model.scalings.get(name, Scaling()), self._average(law.expected())
            found[f"mean({name})"] = scaling.centre + scaling.scale * expected
            shares = law.shares()
            found |= {f"{kind}({name})": self._average(share) for kind, share in shares.items()}
            if name in self.limits:
                under = law.cdf(np.array(self.limits[name])) * (1 - shares.get("zero", 0))
                found[f"below_limit({name})"] = self._average(under)
        if self.incidence:
            curves = [self._average(curve) for curve in self.incidence(p, effects)]
            found |= zip(model.study.curve_names, (x[:, self.wanted] for x in curves), strict=True)
            found[RESTRICTED_MEAN] = curves[0] @ self.areas
        return found


def detection_limits(evaluator: Evaluator, trial: Trial) -> dict[str, float]:
    """On the modelled scale. Where a marker's limit differs between rows, the commonest."""
    limits = {name: trial.measurements[name]["lower_limit"] for name in evaluator.model.markers}
    known = {name: limit[np.isfinite(limit)] for name, limit in limits.items()}
    return {name: float(limit.mode().iloc[0]) for name, limit in known.items() if len(limit)}
