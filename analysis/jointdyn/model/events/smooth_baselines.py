"""Baselines whose log hazard is a penalised sum of basis functions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator

from jointdyn.errors import InputError
from jointdyn.model.events.baselines import LevelBaseline
from jointdyn.model.lazy import pt, scipy, splines
from jointdyn.model.part import Facts, Named, PartKeys
from jointdyn.study.priors import law

if TYPE_CHECKING:
    from jointdyn.data.trial import Trial
    from jointdyn.model.parameters import Context
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors
    from jointdyn.study.simulation import Simulation

_FEWEST_EVENT_TIMES, _MOST_KNOTS = 5, 30


def _checked(knots: int | list[float] | None) -> int | list[float] | None:
    if isinstance(knots, list) and not (np.diff([0, *knots, np.inf]) > 0).all():
        raise ValueError("list times after 0, in rising order.")
    count = len(knots) if isinstance(knots, list) else knots
    if count is not None and not 1 <= count <= _MOST_KNOTS:
        raise ValueError(f"give a number from 1 to {_MOST_KNOTS}, or list up to so many times.")
    return knots


_Knots = Annotated[int | list[float] | None, AfterValidator(_checked)]


class PenalisedBaseline(LevelBaseline):
    """Differences of neighbouring coefficients are N(0, roughness^2).

    The basis is rotated so that its terms are independent under that prior, and uncorrelated
    over the event times with one another, the intercept and any unpenalised trend.
    """

    class Keys(PartKeys):
        knots: _Knots = None  # how many, or their times

    has_closed_form = False
    why_unscaled = "has its knots on an unscaled time axis"
    symbols: ClassVar = {r"\mu": "Intercept"}
    degree: int
    order: int  # of the differences
    default_knots: int

    def too_few(self, distinct_times: int, cause: str) -> Iterator[str]:
        if distinct_times < _FEWEST_EVENT_TIMES:
            yield (
                f"baseline: a {self.event.baseline} baseline needs {_FEWEST_EVENT_TIMES} or more "
                f"distinct event times for its knots, and {cause} has {distinct_times}. "
                "Use weibull."
            )

    def declare(self, context: Context) -> None:
        super().declare(context)
        self.terms, self.roughness = f"{self.prefix}term", f"{self.prefix}roughness"
        self.trend = f"{self.prefix}trend" if self.order == 2 else None
        self.latent, self.without_truth = (self.terms,), (self.prefix, self.intercept)

        def learn(trial: Trial) -> dict[str, list[float]]:
            times = self.transition.event_times(trial)
            self.knots = self._place_knots(times, self.event.knots or self.default_knots, context)
            return {"knots": self.knots, **self._rotate(times)}

        facts = context.fact(f"{self.prefix}basis", learn)
        self.knots, self.rotation = facts["knots"], np.array(facts["rotation"])
        context.constants[f"{self.terms}.information"] = self.share * np.array(facts["information"])
        context.scalar(self.roughness, law("half_normal", 0.5), "other", 0.2)
        labels = [f"{self.terms}[{at}]" for at in range(len(facts["information"]))]
        terms = context.vector(self.terms, labels, [law("normal", 0, 1)] * len(labels), "other", 0)
        terms.prior_on.update(dict.fromkeys(labels, "its ratio to the roughness"))
        if self.trend:
            context.scalar(self.trend, law("normal", 0, 3 * self.drift), "other", 0)

    def _place_knots(self, times: Array, inner: int | list[float], context: Context) -> list[float]:
        raise NotImplementedError

    def _basis(self, time: Array) -> Array:
        return splines.b_spline_basis(time, self.knots, self.degree)

    def _rotate(self, times: Array) -> dict[str, list[float]]:
        basis = self._basis(times)
        size = basis.shape[1]
        free = np.vander(np.linspace(-0.5, 0.5, size), self.order, increasing=True)
        penalised = scipy.linalg.pinv(np.diff(np.eye(size), self.order, axis=0))
        penalised -= free @ scipy.linalg.lstsq(basis @ free, basis @ penalised)[0]
        information, axes = scipy.linalg.eigh((basis @ penalised).T @ (basis @ penalised))
        terms = penalised @ axes[:, ::-1]
        terms *= np.where(terms[0] < 0, -1, 1)  # an eigenvector's sign is arbitrary
        trend = free[:, 1:] - (basis @ free[:, 1:]).mean(axis=0)
        rotation = np.column_stack([terms, trend])
        return {"rotation": rotation.tolist(), "information": information[::-1].clip(0).tolist()}

    def straighten(self, p: Tensors) -> Tensor:
        shrink = 1 / pt.sqrt(1 + p[self.roughness] ** 2 * p[f"{self.terms}.information"])
        p[self.terms] = p[self.terms] * shrink
        return pt.log(shrink).sum()

    def settle(self, p: Tensors) -> None:
        p[self.terms] = p[self.terms] * p[self.roughness]

    def design(self, time: Array) -> Arrays:
        return {"basis": (self._basis(time) @ self.rotation).T}

    def log_hazard(self, p: Tensors, log_time: Tensor, design: Tensors) -> Tensor:
        trend = [p[self.trend][None]] if self.trend else []
        return p[self.intercept] + pt.dot(pt.concatenate([p[self.terms], *trend]), design["basis"])

    def _log_hazards(self, stated: Mapping[str, float]) -> dict[str, float]:
        """The times of the stated log hazards by their names, earliest first."""
        pattern = re.compile(rf"{re.escape(self.prefix)}log_hazard\[(\d+\.?\d*)\]")
        times = {name: float(time[1]) for name in stated if (time := pattern.fullmatch(name))}
        if 0 not in times.values():
            raise InputError(
                "state this baseline by its log hazard at time 0 and at any later times, as in "
                f"`{self.prefix}log_hazard[0]: -2` and `{self.prefix}log_hazard[1.5]: -1`."
            )
        return dict(sorted(times.items(), key=lambda pair: pair[1]))

    def take_stated(self, stated: dict[str, float]) -> Named:
        """Steps take the stated values. A spline is the nearest one to the lines that join them."""
        points = {time: stated.pop(name) for name, time in self._log_hazards(stated).items()}
        times, values = np.array(list(points)), np.array(list(points.values()))
        if self.degree:
            grid = np.linspace(0, self.knots[-self.degree - 1], 400)
            times, values = grid, np.interp(grid, times, values)
        basis = np.vstack([np.ones(len(times)), self.design(times)["basis"]]).T
        terms = basis.shape[1] - 1 - bool(self.trend)
        names = [self.intercept, *(f"{self.terms}[{at}]" for at in range(terms))]
        names += [self.trend] if self.trend else []
        solution = np.linalg.lstsq(basis, values)[0]
        return dict(zip(names, solution.tolist(), strict=True)) | {self.roughness: 1.0}


def _rounded(times: Array) -> list[float]:
    """To a 200th of their mean, so that a stored knot is no patient's own time in any unit."""
    step = times.mean() / 200
    return (np.unique(np.ceil(times / step - 1e-6)) * step).tolist()


class Piecewise(PenalisedBaseline):
    """Constant between its knots, by default quantiles of the event times, and after the last."""

    degree, order, default_knots = 0, 1, 5
    is_stepped = True
    form = r"\log h_0(t) = \mu + \text{a step function, with penalised first differences}"

    def for_simulation(self, design: Simulation, facts: Facts) -> dict[str, Any]:
        starts = sorted(set(self._log_hazards(design.parameters).values()))
        facts[f"{self.prefix}basis"] = {
            "knots": [0.0, *starts[1:], 2 * max(starts[-1], design.follow_up)],
            "rotation": np.eye(len(starts) + 1)[1:, 1:].tolist(),
            "information": [0.0] * len(starts),
        }
        return {}

    def _place_knots(self, times: Array, inner: int | list[float], context: Context) -> list[float]:
        if isinstance(inner, int):
            inner = _rounded(np.quantile(times, np.linspace(0, 1, inner + 2)[1:-1]))
        return [0.0, *inner, 2 * inner[-1]]

    def breaks(self) -> list[float]:
        return self.knots[1:-1]


class Spline(PenalisedBaseline):
    """A cubic P-spline over the event times, by default on even knots, and constant after."""

    degree, order, default_knots = 3, 2, 7
    form = r"\log h_0(t) = \mu + \text{a cubic B-spline, with penalised second differences}"

    def for_simulation(self, design: Simulation, facts: Facts) -> dict[str, Any]:
        return {"knots": 20}

    def _place_knots(self, times: Array, inner: int | list[float], context: Context) -> list[float]:
        # The last event singles a patient out.
        grid = times.mean() / (16 if context.has_patients else 200)
        end = np.ceil(times.max() / grid - 1e-6) * grid
        if isinstance(inner, int):
            return (end / (inner + 1) * np.arange(-self.degree, inner + 2 + self.degree)).tolist()
        end = end if end > inner[-1] else inner[-1] * (1 + 1 / len(inner))
        beyond = end / (len(inner) + 1) * np.arange(self.degree + 1)
        return np.r_[-beyond[::-1], inner, end + beyond].tolist()
