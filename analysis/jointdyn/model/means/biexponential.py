"""Viral load as the sum of two decaying compartments."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from jointdyn.data.coarse import CROWD
from jointdyn.errors import InputError
from jointdyn.model.lazy import pd, pt, splines, tensors
from jointdyn.model.means import algebra
from jointdyn.model.means.base import Curve
from jointdyn.model.means.nonlinear import Nonlinear
from jointdyn.model.part import Fitted, Maths, Named, PartKeys
from jointdyn.study.formulas import is_plain_term
from jointdyn.study.priors import Law, law
from jointdyn.study.source import DAYS_IN

if TYPE_CHECKING:
    from jointdyn.data.trial import Trial
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Array, Tensor, Tensors, Tree
    from jointdyn.study.parts import Marker

# The priors on rates, which keep the phases apart, are stated for this span.
_SPAN_DAYS = 168.0
# Weeks 4, 12 and 24, where the trial lasts so long.
_REPORTED_DAYS = np.array([28.0, 84.0, 168.0])
_EFFECTS = {
    "log_level1": "first-phase level",
    "log_rate1": "first-phase decay rate",
    "log_level2": "second-phase level",
    "rate2": "second-phase decay rate",
}


class Biexponential(Nonlinear):
    """Its rates are averages since time 0."""

    class Keys(PartKeys):
        first_level: str = "1"
        first_rate: str = "1"  # Here an earlier marker's name is its error-free value.
        second_level: str = "1"
        second_rate: str = "1"
        rate_link: Literal["log", "identity"] = "log"
        knots: int = Field(3, ge=1, le=12)

    tree = algebra.read("level1 * exp(-(rate1 * time)) + level2 * exp(-(rate2 * time))")
    formula_keys = ("first_level", "first_rate", "second_level", "second_rate")
    marker_keys = ("first_rate",)
    span_days = _SPAN_DAYS
    not_before_zero = "where its decay has not begun"
    has_knots = True
    effect_words: ClassVar = _EFFECTS | {"rate1": _EFFECTS["log_rate1"]}

    def __init__(self, marker: Marker) -> None:
        super().__init__(marker)
        self.log_base = 1.0 if marker.transform == "log" else math.log(10)
        self.is_read_as_log10 = marker.transform == "identity"
        self.has_log_link = marker.rate_link == "log"
        self.outer = "log" if marker.transform == "log" else "log10"
        self.links = {"level1": "log", "rate1": marker.rate_link}
        self.links |= {"level2": "log", "rate2": "identity"}
        self.level1, self.rate1, self.level2, self.rate2 = self.keys.values()

    @property
    def units(self) -> str:
        return self.marker.rate_link

    def problems(self, earlier: Sequence[Marker], named: Mapping[str, Marker]) -> Iterator[str]:
        if self.marker.standardise or self.marker.transform == "sqrt":
            yield (
                "mean: the biexponential describes a log load. Use `transform: log10`, or no "
                "transform for a column that is already log10, and do not standardise."
            )
        for name, other in named.items():
            if other not in earlier or not other.curve.is_linear:
                yield f"first_rate: {name} must be a linear marker listed before {self.name}."
            elif not is_plain_term(self.marker.first_rate, name):
                yield f"first_rate: a marker can only be added, as in `{name} + x`."

    def write(self, maths: Maths) -> None:
        log = r"\log" if self.marker.transform == "log" else r"\log_{10}"
        phases = [rf"\exp(p_{{{at}i}} - \lambda_{{{at}i}}(t)\,t)" for at in (1, 2)]
        maths.line(f"m_i(t) = {log}[", phases, "]")
        first_rate = r"\log" * self.has_log_link + r"\lambda_{1i}(t)"
        symbols = ("p_{1i}", first_rate, "p_{2i}", r"\lambda_{2i}(t)")
        for at, (symbol, key) in enumerate(zip(symbols, self.keys.values(), strict=True), start=1):
            terms = ["w(t)" if key == self.rate2 else maths.coefficient(r"\beta", key)]
            terms += maths.covariates(f"{key}.covariates", r"\beta", f"{key}:")
            terms += [
                maths.coefficient(r"\beta", f"{key}:{name}") + rf"\,m_i^{{{maths.word(name)}}}(t)"
                for name in (other.name for other in maths.study.markers)
                if key == self.rate1 and name in self.marker.inputs
            ]
            maths.line(f"{symbol} =", [*terms, f"b_{{i{at}}}"])
        maths.name(r"w \text{ at knot } k", f"{self.rate2}[k]")
        maths.note(
            "The rates are averages since time 0, and <i>w</i> is a natural cubic spline with "
            "knots at {}s {}.",
            maths.study.data.time_unit,
            [f"{knot:.4g}" for knot in maths.facts[f"{self.name}.knots"]],
        )

    def declare(self, context: Context, earlier: Mapping[str, Curve]) -> None:
        super().declare(context, earlier)
        name, marker, day = self.name, self.marker, context.days_per_unit
        rate1 = (math.log(0.3 * day), 0.5) if self.has_log_link else (0.3 * day, 0.15 * day)
        per_span = day / _SPAN_DAYS

        self.knots = context.fact(f"{name}.knots", lambda trial: _knots(trial, marker, context))
        level = self.log_base * context.fact(f"{name}.first_value", self._first_value)
        self.declare_intercept(context, "level1", 10, 3, level)
        self.declare_intercept(context, "rate1", *rate1, rate1[0])
        self.declare_intercept(context, "level2", 6, 3, level - 3.5)
        labels = [f"{self.rate2}[{knot}]" for knot in range(len(self.knots))]
        priors = [law("normal", 3 * per_span, 4 * per_span)] * len(labels)
        if context.vector(self.rate2, labels, priors, "other", 3 * per_span).has_default_prior():
            self.centred.append("rate2")

        for driver in self.drivers.values():
            key = f"{self.rate1}:{driver.name}"
            context.scalar(key, law("normal", 0, rate1[1] / driver.scale), "other", 0)
            context.constants[f"{key}.centre"] = np.array(driver.centre)
        first_rate = " - ".join([marker.first_rate, *(f"`{driver}`" for driver in self.drivers)])
        # For each: its formula, and the prior scale of its SD between subjects.
        variation = {
            "level1": (marker.first_level, 2.0),
            "rate1": (first_rate, rate1[1]),
            "level2": (marker.second_level, 2.0),
            "rate2": (marker.second_rate, 5 * per_span),
        }
        for parameter, (formula, scale) in variation.items():
            self.declare_variation(context, parameter, formula, scale, scale / 2)

    def _first_value(self, trial: Trial) -> float:
        return float(trial.measurements[self.name].groupby("subject")["value"].first().mean())

    def error_prior(self) -> tuple[Law, float]:
        decade = math.log(10) / self.log_base
        return law("lognormal", math.log(0.3 * decade), 0.5), decade

    def settle(self, p: Tensors) -> None:
        super().settle(p)
        if "rate1" in self.centred:
            for driver in self.drivers:
                key = f"{self.rate1}:{driver}"
                p[self.rate1] = p[self.rate1] - p[key] * p[f"{key}.centre"]

    def design(self, rows: Rows) -> Tree:
        return super().design(rows) | {"spline": splines.natural_basis(rows.time, self.knots).T}

    def linked(self, name: str, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        """The first rate also follows earlier markers, and the second a spline of time."""
        if name == "rate2":
            return pt.dot(p[self.rate2], design["spline"]) + self.own(name, p, b, design)
        value = super().linked(name, p, b, design)
        for term, curve in self.drivers.items() if name == "rate1" else ():
            value += p[f"{self.rate1}:{term}"] * curve.value(p, b, design["drivers"][term])
        return value

    def rates(self, p: Tensors, b: Tensors, design: Tree) -> tuple[Tensor, Tensor]:
        first, second = (self.linked(name, p, b, design) for name in ("rate1", "rate2"))
        return pt.exp(first) if self.has_log_link else first, second

    def rescale(self, named: Named, marker: str, shift: float, factor: float) -> None:
        if marker in self.drivers:
            key = f"{self.rate1}:{marker}"
            named[key] = named[key] / factor
            named[self.rate1] = named[self.rate1] - shift * named[key]

    def move_knots(self, named: Named, knots: list[float]) -> None:
        rates = [named.pop(f"{self.rate2}[{at}]") for at in range(len(self.knots))]
        moved = splines.natural_basis(knots, self.knots) @ rates
        named |= {f"{self.rate2}[{at}]": rate for at, rate in enumerate(moved)}

    def prior_groups(self) -> dict[str, tuple[str, ...]]:
        return {"priors on the decay rates": (self.rate1, self.rate2)}

    def _typical_rates(self, fitted: Fitted, times: Array) -> Array:
        """By phase, draw and time, for a subject with average covariates and effects."""
        design = fitted.average_design(self.name, times)
        return np.array(fitted.at_average_effects(self.rates, design))

    def findings(self, fitted: Fitted) -> Iterator[dict[str, Any]]:
        scale, typical = "rate", 1.0
        if not self.has_log_link:
            scale = "relative rate"
            typical = abs(self._typical_rates(fitted, np.zeros(1))[0].mean())
        for term, driver in self.drivers.items():
            yield {"parameter": f"{self.rate1}:{term}", "term": term, "scale": scale} | {
                "spread": driver.scale / typical,
                "term_sd": driver.scale * fitted.model.scalings[term].scale,
            }

    def estimates(self, fitted: Fitted) -> list[pd.DataFrame]:
        """The two rates that the report states. They are rates a day under either link."""
        rates = self._half_lives(fitted).iloc[[0, -1]]
        names = ["first-phase rate at day 0", f"second-phase rate to day {rates['day'].max():.3g}"]
        sure = np.maximum(rates["p_positive"], 1 - rates["p_positive"])
        conclusions = [f"{self.name}: {name}" for name in names]
        return [rates.assign(conclusion=conclusions, scale="per day", p_direction=sure)]

    def tables(self, fitted: Fitted, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """In clinical units: rates a day, and half-lives in days."""
        grid, step = fitted.grid(self.name, 40), 1e-6 * fitted.model.time_scale
        average, later = (self._typical_rates(fitted, grid + x) / _days(fitted) for x in (0, step))
        kinds = {"average": average, "instantaneous": average + grid * (later - average) / step}
        curves = [
            pd.DataFrame(
                {"phase": phase + 1, "kind": kind, "against": "time", "at": grid}
                | fitted.bands(draws[phase])
            )
            for kind, draws in kinds.items()
            for phase in range(2)
        ]
        curves += [self._against(fitted, x) for x in self.drivers.values() if x.is_linear]
        tables = {"decay": pd.concat(curves, ignore_index=True), "rates": self._half_lives(fitted)}
        return {key: table.assign(marker=self.name) for key, table in tables.items()}

    def _against(self, fitted: Fitted, driver: Curve) -> pd.DataFrame:
        """The driver is moved through its first random effect, in which it is linear."""
        model, scaling = fitted.model, fitted.model.scalings[driver.name]
        low, high = driver.centre + driver.scale * np.array([-2, 2])
        if driver.marker.family.link == "identity":
            measured = fitted.trial.measurements[driver.name]["value"]
            low, high = fitted.unscaled(driver.name, measured.quantile([0.025, 0.975]).to_numpy())
        shown = fitted.round_values(low, high, 30)
        targets = (shown - scaling.centre) / scaling.scale
        design = fitted.average_design(self.name, np.full(len(targets), model.time_scale / 4))
        own = design["drivers"][driver.name]
        own["subject"] = np.arange(len(targets))

        def rate(p: Tensors) -> Array:
            b = model.by_label(np.zeros((len(model.effect_labels), len(targets))))
            moved = driver.depends_on[0]
            shift = (targets - driver.value(p, b, own)) / own[moved]
            return self.rates(p, b | {moved: shift}, design)[0]

        draws = tensors.numeric(rate, batched=True)(fitted.all_values) / _days(fitted)
        about = {"phase": 1, "kind": "average", "against": driver.name}
        return pd.DataFrame(about | {"at": shown} | fitted.bands(draws))

    def _half_lives(self, fitted: Fitted) -> pd.DataFrame:
        """A rate that is not positive has no half-life, and counts as an infinite one."""
        unit = _days(fitted)
        later = _REPORTED_DAYS[_REPORTED_DAYS / unit <= self.knots[-1]] if self.knots[1:] else [28]
        days = np.r_[0.0, later if len(later) else fitted.grid(self.name, 40)[-1] * unit]
        first, second = self._typical_rates(fitted, days / unit) / unit
        rates = np.c_[first[:, 0], second[:, 1:]]
        half_lives = np.where(rates > 0, math.log(2) / rates.clip(1e-300), np.inf)
        about = pd.DataFrame({"phase": np.where(days > 0, 2, 1), "day": days})
        return about.join(fitted.summary(rates)).assign(
            p_positive=(rates > 0).mean(axis=0),
            **{f"half_life_{key}": values for key, values in fitted.bands(half_lives).items()},
        )


def _days(fitted: Fitted) -> float:
    return DAYS_IN[fitted.model.study.data.time_unit]


def _knots(trial: Trial, marker: Marker, context: Context) -> list[float]:
    """Time 0, then even quantiles of the visit times up to the last."""
    quantiles = np.linspace(0, 1, marker.knots)[1:]
    rows, days_per_unit = trial.measurements[marker.name], context.days_per_unit
    days = days_per_unit * np.quantile(rows["time"], quantiles)
    last = rows["subject"][rows["time"] == rows["time"].max()]
    if context.has_patients and len(days) and days[-1] > 0 and last.nunique() < CROWD:
        grid = 2 ** np.floor(np.log2(days[-1] / 16))  # The last visit singles a patient out.
        days[-1] = (np.floor(days[-1] / grid + 1e-6) + 1) * grid
    # Rounded up, so that a stored knot is not the exact time of one patient's visit.
    step = 0.5 if np.all(np.diff(days, prepend=0) >= 2) else 0.01
    knots = [0.0, *(np.ceil(days / step - 1e-6) * step / days_per_unit).tolist()]
    if np.any(np.diff(knots) <= 0):
        raise InputError(
            f"Marker {marker.name!r}: its visits have too few distinct times for "
            f"{marker.knots} knots. Lower `knots`."
        )
    return knots
