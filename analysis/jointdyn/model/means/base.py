"""The interface of a mean: a marker's error-free course, on the scale of its family's link."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from jointdyn.data.coarse import rounded
from jointdyn.model.part import Effect, Fitted, Named, Part
from jointdyn.study.priors import Law, law

if TYPE_CHECKING:
    import pandas as pd

    from jointdyn.data.trial import Trial
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Regression, Rows
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree
    from jointdyn.study.parts import Marker
    from jointdyn.study.schema import Study


class Curve(Part):
    # Linear in the columns of the formulas `fixed` and `random`. Others are slower to sample.
    is_linear = False
    # The keys that hold formulas; those that may use `time`; those that may name a marker.
    formula_keys: tuple[str, ...] = ()
    timed_keys: tuple[str, ...] = ()
    marker_keys: tuple[str, ...] = ()
    # The span in days that its default priors are stated for, if not the trial's own.
    span_days: float | None = None
    # Why a measurement before time 0 is refused, if it is.
    not_before_zero: str | None = None
    # Whether it takes the recorded values to be base-10 logarithms already.
    is_read_as_log10 = False
    # Whether it learns `knots` from the visits, which a simulation may state instead.
    has_knots = False
    knots: list[float]
    # Its effects in words, for sentences and labels. `{}` is the marker.
    effect_words: ClassVar[Mapping[str, str]] = {}
    # Whether it has `slope` and `slope_design`. Other slopes are differences.
    is_differentiable = False
    # Whether `jointdyn check` declares it, to ask for its `data_problems`.
    is_checked_on_data = False

    # Set by `declare`: its effects, and the labels of all that move it, other markers' included.
    effects: list[Effect]
    depends_on: list[str]
    breaks: Sequence[float] = ()  # times at which it jumps or turns a corner

    def __init__(self, marker: Marker) -> None:
        self.marker, self.name = marker, marker.name

    @property
    def title(self) -> str:
        """As in "a linear mixed model"."""
        return self.marker.mean

    @property
    def formulas(self) -> dict[str, str]:
        return {key: getattr(self.marker, key) for key in self.formula_keys}

    @property
    def centre_keys(self) -> tuple[str, ...]:
        """Those of its formulas that take terms like (1 | centre)."""
        return ()

    @property
    def variables(self) -> Sequence[str]:
        """The covariates and markers that it reads outside its formulas."""
        return ()

    @property
    def whole_values(self) -> Sequence[str]:
        """The effects that an event can take as `value(marker.effect)`."""
        return ()

    @property
    def effect_names(self) -> Sequence[str] | None:
        """None if only the data can tell."""
        return None

    @property
    def units(self) -> object:
        """Those of its keys' values that change the units of a parameter."""
        return None

    def problems(self, earlier: Sequence[Marker], named: Mapping[str, Marker]) -> Iterator[str]:
        """Faults in its keys, as `key: why`. `named` has the markers that its formulas name."""
        return iter(())

    @property
    def takes_links(self) -> bool:
        """Whether it can be the mean of an outcome that is modelled through a link."""
        return self.is_linear

    @property
    def has_mean(self) -> bool:
        """Whether its expected measurement has a finite average over the law of the effects."""
        return True

    def data_problems(self, trial: Trial, study: Study) -> Iterator[str]:
        """Its faults on a trial, as `key: why`."""
        return iter(())

    def courses(self, *, is_covariate: bool) -> dict[str, dict[str, Any]]:
        """The simpler forms in which the marker is also fitted alone: the keys that each sets."""
        return {}

    def declare(self, context: Context, earlier: Mapping[str, Curve]) -> None:
        """Default priors are scaled to the marker's `centre` and `scale`, and to its `window`."""
        self.centre, self.scale = context.fact(
            f"{self.name}.moments",
            lambda trial: self.marker.family.moments(trial.valued(self.name)),
        )
        self.window = [0.0, context.time_scale]
        if not context.has_fixed_time_scale:
            self.window = context.fact(
                f"{self.name}.window",
                lambda trial: _window(trial.measurements[self.name], context.time_scale),
            )

    def error_prior(self) -> tuple[Law, float]:
        """The default prior of an error's SD about the curve, and a large error."""
        return law("half_normal", self.scale), self.scale

    def linearised(self, trial: Trial, rows: Rows, values: Array) -> tuple[Array, Array, Arrays]:
        """A rough linear model of the values: its response, fixed columns and effects' columns.

        It scales associations' default priors. This one is a smooth trend, and a line a subject.
        """
        rank = np.searchsorted(np.sort(rows.time), rows.time) / len(rows)
        time = rows.time - rows.time.mean()
        trend = np.column_stack([np.vander(rank, 5), time])
        return values, trend, {"level": np.ones(len(rows)), "line": time}

    def design(self, rows: Rows) -> Tree:
        """The arrays that `value` needs. Rows run along the last axis of each."""
        raise NotImplementedError

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        raise NotImplementedError

    def slope_design(self, rows: Rows) -> Tree:
        raise NotImplementedError

    def slope(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        raise NotImplementedError

    def whole_value(self, effect: Effect) -> tuple[Regression, float]:
        """What covariates add to the effect and to `p[effect.label]`, and a typical sum."""
        raise NotImplementedError

    def shared_design(self, effect: Effect, rows: Rows) -> Tree:
        return {}

    def shared_value(self, effect: Tensor, p: Tensors, design: Tree) -> Tensor:
        """An effect as a hazard takes it, given its `shared_design`."""
        return effect

    def findings(self, fitted: Fitted) -> Iterator[dict[str, Any]]:
        """The arguments of an `assessment.findings.Finding` for each question that it answers."""
        return iter(())

    def estimates(self, fitted: Fitted) -> list[pd.DataFrame]:
        """Summaries to follow across scenarios, each named in the column `conclusion`."""
        return []

    def move_knots(self, named: Named, knots: list[float]) -> None:
        """Restates its parameters for other knots."""


def _window(rows: pd.DataFrame, time_scale: float) -> list[float]:
    """From the average first visit, for twice as long as a subject is measured on average."""
    times = rows.groupby("subject")["time"]
    start, length = times.min().mean(), (times.max() - times.min()).mean()
    span = float(2 * length or time_scale)
    start = rounded(start, span / 64)  # If one subject starts late, the exact mean says when.
    return [start, start + span]
