"""A continuous marker: its mean plus a normal, skew or heavy-tailed error."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from jointdyn.model.families.base import Family, standardised
from jointdyn.model.families.error_size import LOG_SIGMA, ErrorSize, SizeKeys
from jointdyn.model.lazy import pt, scipy, special, tensors
from jointdyn.model.part import Maths, Term
from jointdyn.study.priors import law, parse_law

if TYPE_CHECKING:
    import pandas as pd

    from jointdyn.data.trial import Trial
    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree
    from jointdyn.study.parts import Marker

_TITLES = {
    "normal": "normal",
    "skew_normal": "skew-normal",
    "student_t": "Student t",
    "skew_t": "skew-t",
}
_SKEW_VARIANCE = 1 - 2 / math.pi  # of |Z|
# On nu - 2. Small trials' intervals cover from 3 to 30, and nu seldom passes 100, which pins log u.
_NU_PRIOR = "lognormal(1.5, 1.25)"
_PLATEAU, _PLATEAU_WIDTH = 0.7, 0.25
# Under proportional errors a mean of 0 has no error, but is still on one side of a limit.
_NUDGE = 1e-30
_HALF_TABLE = 100
# A double-exponential rule in log u, whose left tail is long.
_STEPS = np.linspace(-7.2, 6.4, 35)
_NODES = _STEPS - 0.1 * np.expm1(-0.7 * _STEPS)
_LOG_WEIGHTS = np.log((1 + 0.07 * np.exp(-0.7 * _STEPS)) * (_STEPS[1] - _STEPS[0]))


class Continuous(Family):
    """Sahu, Dey and Branco's laws, shifted to mean zero. Given u, each is a skew-normal."""

    class Keys(SizeKeys):
        error: Literal["normal", "skew_normal", "student_t", "skew_t"] = "normal"
        tails: Literal["subject", "visit"] = "subject"

    link = "identity"
    has_cdf = has_error_size = True
    parameter_names = ("sigma", "sigma_proportional", "delta", "nu")
    unitless: tuple[str, ...] = ("nu", "sigma_proportional", f"{LOG_SIGMA}:", f"sd({LOG_SIGMA}")
    effect_words: ClassVar = {LOG_SIGMA: "variability of {}"}
    lowest: ClassVar = {"nu": 2}

    def __init__(self, marker: Marker) -> None:
        super().__init__(marker)
        self.size = size = ErrorSize(marker)
        self.title = f"{_TITLES[marker.error]} errors{size.words}"
        self.formula_keys = self.timed_keys = (LOG_SIGMA,) * size.has_formula
        self.effects, self.effect_names = size.effects, [effect.name for effect in size.effects]
        self.can_vanish = size.kind == "proportional"
        self.is_skew = marker.error.startswith("skew")
        self.is_t = marker.error.endswith("_t")
        self.has_subject_tails = self.is_t and marker.tails == "subject"
        self.figures = ("skew_laws",) if self.is_skew else ()

    def idle_keys(self) -> dict[str, str]:
        return {} if self.is_t else {"tails": "only student_t and skew_t errors have heavy tails"}

    def problems(self) -> Iterator[str]:
        return self.size.problems()

    def data_problems(self, trial: Trial) -> Iterator[str]:
        return self.size.data_problems(trial)

    @property
    def summary(self) -> str:
        return f"{self.marker.error} errors{self.size.words}"

    @property
    def model_words(self) -> str:
        return f"a {self.marker.curve.title} mixed model with {self.title}"

    def observation(self, maths: Maths) -> str:
        return "y_{ij} = m_i(t_{ij}) + " + r"s_{ij}\," * self.size.varies + "e_{ij}"

    def write(self, maths: Maths) -> None:
        if self.size.varies:
            self.size.write(maths)
        sigma = maths.name(r"\sigma", f"{self.name}.sigma")
        if not (self.is_skew or self.is_t):
            maths.line(rf"e_{{ij}} \sim N(0, {sigma}^2)")
            return
        error, laws = rf"{sigma} Z_{{ij}}", r"Z_{ij} \sim N(0, 1)"
        if self.is_skew:
            delta = maths.name(r"\delta", f"{self.name}.delta")
            error = rf"({delta}\,\text{{|}}V_{{ij}}\text{{|}} + {error})"
            laws = f"V_{{ij}}, {laws}"
        if self.is_t:
            u = "u_i" if self.has_subject_tails else "u_{ij}"
            nu = maths.name(r"\nu", f"{self.name}.nu")
            error += rf"\,{u}^{{-1/2}}"
            laws += rf", \quad {u} \sim \text{{Gamma}}({nu}/2, \text{{rate }} {nu}/2)"
        maths.line(f"e_{{ij}} = {error}" + r" - J\delta" * self.is_skew)
        maths.line(laws)
        if self.is_skew:
            maths.note("The constant <i>J</i> makes the errors' mean zero.")

    def moments(self, rows: pd.DataFrame) -> list[float]:
        """The mean and SD. Values at a limit would understate the SD."""
        values, side = rows["value"].to_numpy(), rows["censoring"].to_numpy()
        mean, sd = values.mean(), values.std(ddof=1)
        if side.any():
            z = (values - mean) / sd

            def misfit(point: Array) -> float:
                standard = (z - point[0]) / np.exp(point[1])
                density = -0.5 * standard**2 - point[1]
                return -np.where(side, scipy.special.log_ndtr(-side * standard), density).mean()

            bounds = [(-30, 30), (-1, 3)]
            shift, log_stretch = scipy.optimize.minimize(misfit, np.zeros(2), bounds=bounds).x
            mean, sd = mean + sd * shift, sd * np.exp(log_stretch)
        return [float(mean), float(sd)]

    def declare(self, context: Context, curve: Curve) -> None:
        sigma, scale = self.size.error_prior(curve)
        self.is_censored = context.fact(
            f"{self.name}.censored",
            lambda trial: bool(trial.measurements[self.name]["censoring"].any()),
        )
        scales = [context.scalar(f"{self.name}.sigma", sigma, "deviation", 0.5 * scale)]
        if self.is_skew:
            delta = law("normal", 0, scale)
            scales.append(context.scalar(f"{self.name}.delta", delta, "other", 0.1 * scale))
            context.constants[f"{self.name}.delta.unit"] = np.array(scale)
        if self.is_t:
            prior = context.fact(f"{self.name}.nu.default", lambda _: _NU_PRIOR, "gamma(2, 0.1)")
            nu = context.scalar(f"{self.name}.nu", parse_law(prior), "other", 10)
            nu.prior_on[nu.key] = "nu - 2"
        self.size.declare(context, curve, scales)
        self._shift = tensors.numeric(self.shift)

    def design(self, rows: Rows) -> Tree:
        return self.size.design(rows)

    def by_row(self, p: Tensors, b: Tensors, design: Tree) -> Tensors:
        return self.size.by_row(p, b, design)

    def straighten(self, p: Tensors) -> Tensor:
        """Data fix the SD and the skewness, which goes as shape^3 and so is flat about shape 0.

        The sampler moves the SD, and a coordinate that crosses that plateau in a short step.
        """
        log_jacobian = self.size.straighten(p)
        if not self.is_skew:
            return log_jacobian
        sigma, delta = f"{self.name}.sigma", f"{self.name}.delta"
        sd, t = p[sigma], p[delta] / p[f"{delta}.unit"]
        bend = pt.tanh(t / _PLATEAU_WIDTH)
        angle = t + _PLATEAU * bend
        shape = pt.sinh(angle)
        p[sigma] = sd / pt.sqrt(1 + _SKEW_VARIANCE * shape**2)
        p[delta] = shape * p[sigma]
        slope = (
            pt.cosh(angle) * (1 + _PLATEAU / _PLATEAU_WIDTH * (1 - bend**2)) / p[f"{delta}.unit"]
        )
        if self.size.kind == "combined":
            p[self.size.share] = p[self.size.share] * p[sigma] / sd
            slope *= p[sigma] / sd
        return log_jacobian + pt.log(slope * p[sigma] ** 2 / sd)

    def settle(self, p: Tensors) -> None:
        self.size.settle(p)
        if self.is_t:
            p[f"{self.name}.nu"] = p[f"{self.name}.nu"] + 2

    def shift(self, p: Tensors) -> Tensor:
        """J delta: the mean of the error before it is shifted."""
        if not self.is_skew:
            return 0.0
        if not self.is_t:
            return math.sqrt(2 / math.pi) * p[f"{self.name}.delta"]
        nu = p[f"{self.name}.nu"]
        ratio = pt.exp(pt.gammaln((nu - 1) / 2) - pt.gammaln(nu / 2))
        return pt.sqrt(nu / math.pi) * ratio * p[f"{self.name}.delta"]

    def spread(self, p: Tensors) -> Tensor:
        spread = self._scale(p, _SKEW_VARIANCE)
        return spread * self.size.typical(p) if self.size.varies else spread

    def _scale(self, p: Tensors, delta_share: float = 1) -> Tensor:
        sigma = p[f"{self.name}.sigma"]
        if not self.is_skew:
            return sigma
        return pt.sqrt(sigma**2 + delta_share * p[f"{self.name}.delta"] ** 2)

    def _shape(self, p: Tensors) -> Tensor:
        return p[f"{self.name}.delta"] / p[f"{self.name}.sigma"] if self.is_skew else 0.0

    def tail_sd(self, p: Tensors) -> Tensor:
        return pt.sqrt(2 / p[f"{self.name}.nu"])

    def log_u_density(self, p: Tensors, log_u: Tensor) -> Tensor:
        """Of log u, for u ~ Gamma(nu / 2, rate nu / 2)."""
        half = p[f"{self.name}.nu"] / 2
        return half * (pt.log(half) + log_u - pt.exp(log_u)) - pt.gammaln(half)

    def _standardise(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        error = (value - mean) / self.size.stretch(p, mean) if self.size.varies else value - mean
        return (error + self.shift(p)) * pt.exp(0.5 * log_u) / self._scale(p)

    def _given_u(self, z: Tensor, shape: Tensor, *, cdf: bool) -> Tensor:
        if self.is_skew:
            return (special.log_skew_normal_cdf if cdf else special.log_skew_normal_density)(
                z, shape
            )
        return (special.log_normal_cdf if cdf else special.log_normal_density)(z)

    def _standard(self, p: Tensors, z: Tensor, shape: Tensor, *, cdf: bool) -> Tensor:
        """The standardised law's log density or log CDF, integrated over a u for each visit."""
        if self.has_subject_tails or not self.is_t:
            return self._given_u(z, shape, cdf=cdf)
        nu = p[f"{self.name}.nu"]
        exponent = z * z * (1 + shape * shape * pt.lt(shape * z, 0)) * (pt.lt(z, 0) if cdf else 1)
        width = pt.sqrt(2 / nu)
        log_u = pt.log(nu / (nu + exponent)) + width * _NODES[:, None]
        weights = self.log_u_density(p, log_u) + pt.log(width) + _LOG_WEIGHTS[:, None]
        given_u = self._given_u(z * pt.exp(0.5 * log_u), shape, cdf=cdf)
        return special.log_sum_exp(weights + given_u + (0 if cdf else 0.5 * log_u))

    def _log_density(self, p: Tensors, z: Tensor, log_u: Tensor) -> Tensor:
        standard = self._standard(p, z, self._shape(p), cdf=False)
        return standard + 0.5 * log_u - pt.log(self._scale(p))

    def log_density(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        density = self._log_density(p, self._standardise(p, value, mean, log_u), log_u)
        return density - pt.log(self.size.stretch(p, mean)) if self.size.varies else density

    def _against(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        return self._standardise(p, value, mean + _NUDGE if self.can_vanish else mean, log_u)

    def log_cdf(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        return self._standard(p, self._against(p, value, mean, log_u), self._shape(p), cdf=True)

    def rough_cdf(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        """Read from a table that is even in z / (2 + |z|), so that every law is as quick."""
        even = np.linspace(-1, 1, 2 * _HALF_TABLE + 1)
        nodes = pt.constant(2 * even / (1 + 1e-6 - np.abs(even)))
        table = pt.exp(self._standard(p, nodes, self._shape(p), cdf=True))
        z = pt.minimum(pt.maximum(self._against(p, value, mean, log_u), -1e9), 1e9)
        place = _HALF_TABLE + _HALF_TABLE * z / (2 + abs(z))
        cell = pt.maximum(place.astype("int64"), 0)
        return table[cell] + (place - cell) * (table[1:] - table[:-1])[cell]

    def data(self, rows: pd.DataFrame) -> Arrays:
        if not self.is_censored:
            return super().data(rows)
        censoring, subject = rows["censoring"].to_numpy(), rows["subject"].to_numpy()
        measured, censored = np.flatnonzero(censoring == 0), np.flatnonzero(censoring)
        return super().data(rows) | {
            "measured": measured,
            "measured_subject": subject[measured],
            "censored": censored,
            "censored_subject": subject[censored],
            "side": -censoring[censored].astype(float),
        }

    def terms(self, p: Tensors, mean: Tensor, log_u: Tensor, data: Tensors) -> list[Term]:
        if "censored" not in data:
            return super().terms(p, mean, log_u, data)
        if self.can_vanish:
            mean = mean[data["censored"]].inc(_NUDGE)
        z = self._standardise(p, data["value"], mean, log_u)
        measured, side = data["measured"], data["side"]
        density = self._log_density(
            p, z[measured], log_u[measured] if self.has_subject_tails else 0
        )
        if self.size.varies:
            density -= pt.log(self.size.stretch(p, mean)[measured])
        # Being over a limit is being under it for the mirror image of the law.
        tail = self._standard(p, side * z[data["censored"]], side * self._shape(p), cdf=True)
        return [Term(data["measured_subject"], density), Term(data["censored_subject"], tail)]

    def draw_log_u(self, rng: np.random.Generator, p: Arrays, size: int | tuple[int, ...]) -> Array:
        half = p[f"{self.name}.nu"] / 2
        return np.log(rng.gamma(half, 1 / half, size))

    def draw(self, rng: np.random.Generator, p: Arrays, mean: Array, log_u: Array) -> Array:
        if self.is_t and not self.has_subject_tails:
            log_u = self.draw_log_u(rng, p, mean.shape)
        error = p[f"{self.name}.sigma"] * rng.standard_normal(mean.shape)
        if self.is_skew:
            error += p[f"{self.name}.delta"] * np.abs(rng.standard_normal(mean.shape))
        stretch = self.size.stretch(p, mean)
        return mean + stretch * error * np.exp(-0.5 * log_u) - stretch * self._shift(p)

    def statistics(self, values: Array, errors: Array, expected: Array) -> dict[str, float]:
        sizes = standardised(np.abs(errors)) * standardised(expected)
        return {
            "skewness of errors": np.mean(errors * errors**2),
            "kurtosis of errors": np.mean((errors**2) ** 2),
            "growth of errors with the level": sizes.mean(),
        }
