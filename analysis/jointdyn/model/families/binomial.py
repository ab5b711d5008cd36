"""A marker that counts successes in a known number of trials."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from jointdyn.data import coarse
from jointdyn.model.families.base import LINKS, Family
from jointdyn.model.lazy import pt, scipy
from jointdyn.model.part import Maths, PartKeys, Term

if TYPE_CHECKING:
    import pandas as pd

    from jointdyn.data.trial import Trial
    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree

# No formula can name a column that holds a backtick.
_AT_VISITS = "`trials"


class Binomial(Family):
    """A measurement is kept as a proportion, which means the same whatever its trials."""

    class Keys(PartKeys):
        trials: Annotated[int | str | None, Field(union_mode="left_to_right")] = None

    title, link = "binomial outcome", "logit"
    is_averaged = False
    reading_keys: ClassVar = ("trials",)
    column_keys: ClassVar = ("trials",)

    def problems(self) -> Iterator[str]:
        if self.marker.trials is None:
            yield "trials: give their number, or the column that holds it at each visit."
        elif isinstance(self.marker.trials, int) and self.marker.trials < 1:
            yield "trials: it must be 1 or more."

    def impossible(self, values: Array) -> Iterator[tuple[Array, str, str]]:
        yield (
            (values < 0) | (values % 1 > 0),
            "a binomial outcome counts successes, so it is a whole number, 0 or more",
            "Correct it. Give the count and not a proportion, or else use `outcome: beta`.",
        )

    def impossible_with(
        self, values: Array, columns: Arrays
    ) -> Iterator[tuple[str, Array, str, str]]:
        trials = columns["trials"]
        yield (
            "trials",
            ~np.isnan(values) & ~((trials >= 0) & (trials % 1 == 0)),
            "the number of trials must be a whole number, 0 or more",
            "Fill it in, or empty the count of successes too.",
        )
        what = f"there are more successes than trials ({self.marker.trials})"
        yield "value", values > trials, what, "Correct the count, or `trials`."

    def modelled(self, values: Array, columns: Arrays) -> Array:
        """A visit with no trials has measured nothing."""
        return values / np.where(columns["trials"] > 0, columns["trials"], np.nan)

    def recorded(self, values: Array, columns: Arrays) -> Array:
        return np.rint(values * columns["trials"])

    def observation(self, maths: Maths) -> str:
        return r"n_{ij}\,y_{ij} \sim \text{Binomial}(n_{ij}, 1 / (1 + \exp(-m_i(t_{ij}))))"

    def write(self, maths: Maths) -> None:
        note = (
            "Here <i>y</i> is the proportion of successes, and the number of trials <i>n</i> is {}."
        )
        maths.note(note, self.marker.trials)

    def moments(self, rows: pd.DataFrame) -> list[float]:
        successes, trials = (rows["value"] * rows["trials"]).sum(), rows["trials"].sum()
        return [float(LINKS["logit"][0]((successes + 0.5) / (trials + 1))), 1]

    def declare(self, context: Context, curve: Curve) -> None:
        def usual(trial: Trial) -> float:
            rows, stated = trial.measurements[self.name], self.marker.trials
            if "trials" not in rows:  # A simulation's subjects bring their own.
                return stated if isinstance(stated, int) else 1
            return max(round(coarse.moments(rows["trials"].to_numpy())[0]), 1)

        self.key = f"{self.name}.trials"
        self.usual = context.fact(self.key, usual)

    def at_visits(self, rows: pd.DataFrame) -> Arrays:
        return {_AT_VISITS: rows["trials"].to_numpy()}

    def design(self, rows: Rows) -> Tree:
        """A visit that has not taken place has the subject's own trials, or the usual number."""
        known = rows.covariates.get(_AT_VISITS, rows.covariates.get(self.marker.trials, self.usual))
        return {"trials": np.full(len(rows), known, float)}

    def by_row(self, p: Tensors, b: Tensors, design: Tree) -> Tensors:
        return {self.key: design["trials"]}

    def data(self, rows: pd.DataFrame) -> Arrays:
        """The binomial coefficients would cost more than all the rest of a gradient."""
        value, trials = rows["value"].to_numpy(), rows["trials"].to_numpy()
        successes, log_gamma = np.rint(value * trials), scipy.special.gammaln
        ways = log_gamma(trials + 1) - log_gamma(successes + 1) - log_gamma(trials - successes + 1)
        return {"value": value, "ways": ways}

    def terms(self, p: Tensors, mean: Tensor, log_u: Tensor, data: Tensors) -> list[Term]:
        kernel = p[self.key] * (data["value"] * mean - pt.softplus(mean))
        return [Term(data["subject"], data["ways"] + kernel)]

    def draw(self, rng: np.random.Generator, p: Arrays, mean: Array, log_u: Array) -> Array:
        trials = p[self.key]
        return rng.binomial(trials.astype(np.int64), self.expected(mean, p)) / trials.clip(1)

    def kinds(self, values: Array) -> Arrays:
        return {"of successes": values}
