"""A marker with exact zeros: a logistic model of whether it is 0, and a continuous one if not."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from jointdyn.model.families.base import LINKS
from jointdyn.model.families.continuous import Continuous
from jointdyn.model.lazy import pt, regression
from jointdyn.model.means.base import Curve
from jointdyn.model.part import Effect, Maths, Term
from jointdyn.study.formulas import read_formula

if TYPE_CHECKING:
    from jointdyn.data.trial import Trial
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree
    from jointdyn.study.parts import Marker

LOGIT = "logit_zero"
_RANDOM = {"0": [], "1": [LOGIT], "time": [LOGIT, f"{LOGIT}:time"]}
_SCALE = 2.0  # A large change in the log odds. Zeros tend to come in runs, in a few subjects.
_logit, _expit = LINKS["logit"]


class ZeroOdds(Curve):
    """The log odds that a measurement is 0."""

    is_linear = True
    formula_keys = ("zero",)

    def __init__(self, marker: Marker) -> None:
        super().__init__(marker)
        self.name = f"{marker.name}.{LOGIT}"

    @property
    def effect_names(self) -> list[str]:
        return _RANDOM.get(self.marker.zero_random, [])

    def write(self, maths: Maths) -> None:
        terms = [maths.coefficient(r"\zeta", self.name)]
        terms += maths.covariates(f"{self.name}.fixed", r"\zeta", f"{self.name}:")
        for name, factor in zip(self.effect_names, ("", r"\,t"), strict=False):
            terms.append(f"b_i^{{{maths.word(f'{self.marker.name}.{name}')}}}{factor}")
        maths.line("z_i(t) =", terms)

    def declare_beside(self, context: Context, curve: Curve) -> None:
        def log_odds(trial: Trial) -> float:
            is_zero = trial.measurements[owner]["value"].isna()
            return float(_logit((is_zero.sum() + 0.5) / (len(is_zero) + 1)))

        owner, key = self.marker.name, f"{self.name}.fixed"
        self.centre = centre = context.fact(f"{self.name}.centre", log_odds)
        self.scale, self.window = _SCALE, curve.window
        columns = regression.Columns(
            context, key, self.marker.zero, times_of=owner, window=self.window
        )
        self.breaks = columns.coding.breaks
        meaning = "its value at the start, at average covariates"
        self.is_centred = regression.declare_intercept(
            context, self.name, centre, 2 * _SCALE, centre, meaning
        )
        self.fixed = regression.Regression(context, key, columns, f"{self.name}:", 2 * _SCALE)
        start, span = self.window[0], self.window[1] - self.window[0]
        # The level's effect is at time 0, where a slope has carried it if visits start later.
        scales = (1 + abs(start) / span * (len(self.effect_names) > 1), 1 / span)
        self.effects = [
            Effect(owner, name, 1.5 * _SCALE * scale)
            for name, scale in zip(self.effect_names, scales, strict=False)
        ]
        self.depends_on = [effect.label for effect in self.effects]

    def settle(self, p: Tensors) -> None:
        if self.is_centred:
            p[self.name] = p[self.name] - self.fixed.at_centre(p)

    def design(self, rows: Rows) -> Tree:
        """Every entry but `subject` enters the value linearly."""
        one = np.ones(len(rows))
        columns = dict(zip(self.depends_on, (one, rows.time), strict=False))
        return {"subject": rows.subject, "one": one} | self.fixed.design(rows) | columns

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        random = [b[label][design["subject"]] * design[label] for label in self.depends_on]
        return pt.add(p[self.name] * design["one"], self.fixed.value(p, design), *random)


class TwoPart(Continuous):
    """Its density, CDF, mean and draws are those of a measurement that is not 0."""

    class Keys(Continuous.Keys):
        zero: str = "time"
        zero_random: str = "1"

    has_zeros = True
    effect_words: ClassVar = Continuous.effect_words | {
        LOGIT: "log odds that {} is zero",
        f"{LOGIT}:time": "slope of the log odds that {} is zero",
    }

    def __init__(self, marker: Marker) -> None:
        super().__init__(marker)
        self.odds = ZeroOdds(marker)
        self.formula_keys, self.timed_keys = (
            (*self.formula_keys, "zero"),
            (*self.timed_keys, "zero"),
        )
        self.effect_names = [*self.effect_names, *self.odds.effect_names]
        self.unitless += (LOGIT, f"sd({LOGIT}")

    @property
    def share_words(self) -> Mapping[str, str]:
        return {"zero": "at zero"}

    @property
    def curves(self) -> Mapping[str, Curve]:
        return {LOGIT: self.odds}

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.marker.zero_random not in _RANDOM:
            yield "zero_random: write 0 for none, 1 for a random level, or time for a slope too."
        if not read_formula(self.marker.zero).has_intercept:
            yield "zero: this formula needs its intercept. Remove the 0 or -1."

    def impossible(self, values: Array) -> Iterator[tuple[Array, str, str]]:
        if self.marker.transform != "identity":
            what = "a two-part outcome is 0, or else positive and then transformed"
            yield values < 0, what, "Correct it, or remove `transform`."

    @property
    def summary(self) -> str:
        return f"two_part outcome, {super().summary}"

    @property
    def model_words(self) -> str:
        return f"a logistic model for its zeros, and otherwise {super().model_words}"

    def observation(self, maths: Maths) -> str:
        return super().observation(maths) + r" \quad \text{unless the measurement is zero}"

    def write(self, maths: Maths) -> None:
        super().write(maths)
        maths.line(r"P(\text{zero}) = 1 / (1 + \exp(-z_i(t_{ij})))")
        self.odds.write(maths)

    def declare(self, context: Context, curve: Curve) -> None:
        super().declare(context, curve)
        self.odds.declare_beside(context, curve)
        self.effects = [*self.effects, *self.odds.effects]

    def settle(self, p: Tensors) -> None:
        super().settle(p)
        self.odds.settle(p)

    def design(self, rows: Rows) -> Tree:
        return super().design(rows) | {LOGIT: self.odds.design(rows)}

    def by_row(self, p: Tensors, b: Tensors, design: Tree) -> Tensors:
        return super().by_row(p, b, design) | {self.odds.name: self.odds.value(p, b, design[LOGIT])}

    def further_data(self, trial: Trial) -> Tree:
        table = trial.measurements[self.name]
        rows = regression.Rows.of(trial.covariates, table["subject"], table["time"])
        return self.odds.design(rows) | {"sign": np.where(table["value"].isna(), -1.0, 1.0)}

    def further_terms(self, p: Tensors, b: Tensors, data: Tree) -> list[Term]:
        return [Term(data["subject"], -pt.softplus(data["sign"] * self.odds.value(p, b, data)))]

    def shares(self, mean: Array, p: Arrays) -> Arrays:
        return {"zero": _expit(p[self.odds.name])}

    def record(self, rng: np.random.Generator, p: Arrays, mean: Array, log_u: Array) -> Array:
        is_zero = rng.random(mean.shape) < self.shares(mean, p)["zero"]
        return np.where(is_zero, np.nan, self.draw(rng, p, mean, log_u))

    def kinds(self, values: Array) -> Arrays:
        return {"at zero": np.isnan(values)}
