"""How the size of a continuous marker's errors varies: with its mean, covariates and subjects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np

from jointdyn.model.lazy import pt, regression
from jointdyn.model.part import Effect, Maths, PartKeys
from jointdyn.study.formulas import read_formula
from jointdyn.study.messages import listing
from jointdyn.study.priors import Law, law

if TYPE_CHECKING:
    from jointdyn.data.trial import Trial
    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context, Parameter
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Tensor, Tensors, Tree
    from jointdyn.study.parts import Marker

LOG_SIGMA = "log_sigma"
# The scales of default priors: on an error's SD over the mean; on what a column's spread does to
# the log of that SD; and on how that log varies between subjects.
_LARGE_SHARE, _LARGE_CHANGE, _LARGE_VARIATION = 0.5, 1.0, 0.75
_MEANINGS = {
    "proportional": "The errors' scale <i>&sigma;</i> is a share of the mean.",
    "combined": (
        "The errors' scale is <i>&sigma;</i> at a mean of 0, and tends to a share <i>&rho;</i> of "
        "a large mean."
    ),
}


class SizeKeys(PartKeys):
    error_size: Literal["constant", "proportional", "combined"] = "constant"
    log_sigma: str = "1"
    random_sigma: bool = False


class ErrorSize:
    """A factor, `stretch`, that multiplies the whole error, so that its law keeps its shape."""

    def __init__(self, marker: Marker) -> None:
        self.marker, self.kind, self.is_random = marker, marker.error_size, marker.random_sigma
        self.has_formula = marker.log_sigma != "1"
        self.varies = self.kind != "constant" or self.has_formula or self.is_random
        self.sigma, self.share, self.key = (
            f"{marker.name}.{name}" for name in ("sigma", "sigma_proportional", LOG_SIGMA)
        )
        self.effects = [Effect(marker.name, LOG_SIGMA, _LARGE_VARIATION)] * self.is_random

    @property
    def words(self) -> str:
        """To follow the word "errors"."""
        kinds = [self.kind] * (self.kind != "constant") + ["subject-specific"] * self.is_random
        return f" of {', '.join(kinds)} size" if kinds else ""

    def problems(self) -> Iterator[str]:
        marker = self.marker
        if self.has_formula and not read_formula(marker.log_sigma).has_intercept:
            yield "log_sigma: its intercept is the log of sigma. Remove the 0 or -1."
        if self.kind == "constant":
            return
        why = f"error_size: {self.kind} errors grow with the distance from 0"
        if marker.transform.startswith("log") or marker.curve.is_read_as_log10:
            yield (
                f"{why}, and a logarithm's 0 depends on the units. Constant errors in a logarithm "
                "are proportional already, so remove the key or the transform."
            )
        elif marker.standardise:
            yield f"{why}, which `standardise` moves. Remove one of the two keys."

    def data_problems(self, trial: Trial) -> Iterator[str]:
        rows = trial.measurements[self.marker.name]
        zeros = rows["subject"][(rows["value"] == 0) & (rows["censoring"] == 0)].unique()
        if self.kind == "proportional" and len(zeros):
            yield (
                f"{self.marker.name}.error_size: {self.marker.value} is exactly 0 for subject "
                f"{listing(trial.ids[zeros])}, and proportional errors vanish there. "
                "Use `combined`, or give a lower_limit over 0."
            )

    def write(self, maths: Maths) -> None:
        """The equation of the stretch, s_{ij}, and what its parameters mean."""
        factors = []
        if self.kind == "proportional":
            factors.append(r"\text{|}m_i(t_{ij})\text{|}")
        elif self.kind == "combined":
            share = maths.name(r"\rho", self.share)
            factors.append(rf"\sqrt{{1 + ({share}\,m_i(t_{{ij}}) / \sigma)^2}}")
        terms = maths.covariates(self.key, r"\tau", f"{self.key}:") if self.has_formula else []
        terms += [f"b_i^{{{maths.word(self.key)}}}"] * self.is_random
        maths.line("s_{ij} = " + r"\,".join(factors + [r"\exp v_i(t_{ij})"] * bool(terms)))
        if terms:
            maths.line("v_i(t) =", terms)
        notes = [_MEANINGS[self.kind]] if self.kind in _MEANINGS else []
        notes += ["Each exp <i>&tau;</i> is a ratio of the errors' sizes."] * self.has_formula
        if self.is_random:
            notes.append(
                "The random effect in <i>v</i> is the subject's own variability: the log of the "
                "size of their errors over a typical subject's."
            )
        if notes:
            maths.note(" ".join(notes))

    def error_prior(self, curve: Curve) -> tuple[Law, float]:
        """Sigma's default prior, and a large value of it."""
        if self.kind == "proportional":
            return law("half_normal", _LARGE_SHARE), _LARGE_SHARE
        return curve.error_prior()

    def declare(self, context: Context, curve: Curve, scales: list[Parameter]) -> None:
        """`scales` are the parameters that the stretch multiplies."""
        if self.kind == "combined":
            prior = law("half_normal", _LARGE_SHARE)
            scales = [*scales, context.scalar(self.share, prior, "deviation", _LARGE_SHARE / 4)]
            context.constants[f"{self.share}.level"] = np.hypot(curve.centre, curve.scale)
        self.centred = []
        if self.has_formula:
            marker = self.marker
            columns = regression.Columns(
                context, self.key, marker.log_sigma, times_of=marker.name, window=curve.window
            )
            self.formula = regression.Regression(
                context, f"{self.key}.fixed", columns, f"{self.key}:", _LARGE_CHANGE
            )
            self.centred = [scale for scale in scales if scale.has_default_prior()]
        for scale in self.centred:
            scale.prior_on[scale.key] = "its value at the start, at average covariates"

    def straighten(self, p: Tensors) -> Tensor:
        """Data fix combined errors' SD at a typical level, and say less of how two parts share it.

        So the sampler moves that SD and an angle. Gives the log |Jacobian|.
        """
        if self.kind != "combined":
            return 0.0
        sd, level, x = p[self.sigma], p[f"{self.share}.level"], p[self.share] * 2 / _LARGE_SHARE
        angle = np.pi / 2 * pt.tanh(x)
        p[self.sigma], p[self.share] = sd * pt.cos(angle), sd * pt.sin(angle) / level
        return pt.log(sd / level * np.pi / _LARGE_SHARE) - 2 * pt.log(pt.cosh(x))

    def settle(self, p: Tensors) -> None:
        for scale in self.centred:
            p[scale.key] = p[scale.key] * pt.exp(-self.formula.at_centre(p))

    def design(self, rows: Rows) -> Tree:
        design = self.formula.design(rows) if self.has_formula else {}
        return design | ({"subject": rows.subject} if self.is_random else {})

    def by_row(self, p: Tensors, b: Tensors, design: Tree) -> Tensors:
        logs = [self.formula.value(p, design)] if self.has_formula else []
        logs += [b[effect.label][design["subject"]] for effect in self.effects]
        return {self.key: pt.exp(pt.add(*logs))} if logs else {}

    def stretch(self, p: Tensors, mean: Tensor) -> Tensor:
        """Of tensors or of arrays."""
        return p.get(self.key, 1.0) * self._of_level(p, mean)

    def _of_level(self, p: Tensors, mean: Tensor) -> Tensor:
        if self.kind == "combined":
            return (1 + (p[self.share] * mean / p[self.sigma]) ** 2) ** 0.5
        return abs(mean) if self.kind == "proportional" else 1.0

    def typical(self, p: Tensors) -> Tensor:
        """The stretch at a typical row, up to a factor that no parameter moves."""
        own = pt.exp(self.formula.at_centre(p)) if self.has_formula else 1.0
        return own * self._of_level(p, p.get(f"{self.share}.level", 1.0))
