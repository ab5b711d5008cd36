"""The interface of a family: what a marker's measurements are, given its mean."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from jointdyn.model.lazy import pt
from jointdyn.model.part import Effect, Maths, Part, Term

if TYPE_CHECKING:
    import pandas as pd

    from jointdyn.data.trial import Trial
    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree
    from jointdyn.study.parts import Marker

# Each link, and its inverse.
LINKS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "identity": (np.positive, np.positive),
    "log": (np.log, np.exp),
    "logit": (lambda x: np.log(x / (1 - x)), lambda x: np.exp(-np.logaddexp(0, -x))),
}


class Family(Part):
    """`mean` is on the link's scale. `log_u` is each row's subject's own log precision, or 0.

    Wherever a method takes `mean` and `p`, `p` also has what `by_row` gave for the same rows.
    """

    title: str  # as in "Poisson outcome"
    link: str
    is_whole = False
    is_binary = False  # and so read as a condition
    is_averaged = True  # whether a mean of repeated measurements can stand for them
    has_percentiles = True  # that are worth showing
    # Whether it models exact zeros apart. Their `value` is then NaN, and the mean has no such row.
    has_zeros = False
    # Whether it has a `log_cdf`. Only then can values be transformed, or lie beyond limits.
    has_cdf = False
    # Whether the size of its errors is a parameter, and so not worth a predictive check.
    has_error_size = False
    # Whether each subject has a `log_u`, which then needs the three methods at the end.
    has_subject_tails = False
    # After the marker's name: every parameter that it can have; those that are free of the
    # marker's units; and those that must be over a number other than 0.
    parameter_names: tuple[str, ...] = ()
    unitless: tuple[str, ...] = ()
    lowest: ClassVar[Mapping[str, float]] = {}
    # Its own keys that hold formulas, and those that may use `time`.
    formula_keys: tuple[str, ...] = ()
    timed_keys: tuple[str, ...] = ()
    # Its own keys that change how the data are read; and of these, any that give each row a
    # number, which the measurements then have as a column.
    reading_keys: ClassVar[tuple[str, ...]] = ()
    column_keys: ClassVar[tuple[str, ...]] = ()
    # Its own random effects, which follow the mean's: their names, and those in words.
    effect_names: Sequence[str] = ()
    effect_words: ClassVar[Mapping[str, str]] = {}
    effects: Sequence[Effect] = ()  # set by `declare`

    def __init__(self, marker: Marker) -> None:
        self.marker, self.name = marker, marker.name

    @property
    def summary(self) -> str:
        """In the study file's own words."""
        return f"{self.marker.outcome} outcome"

    @property
    def model_words(self) -> str:
        return f"a generalised linear mixed model with a {self.title}"

    @property
    def measures_mean(self) -> bool:
        """Whether every measurement is the mean plus an error."""
        return self.has_cdf and not self.has_zeros

    @property
    def levels(self) -> Mapping[str, float]:
        """If cells hold one of a few texts, the value that stands for each."""
        return {}

    @property
    def share_words(self) -> Mapping[str, str]:
        """The names of its `shares`, each with words to follow "the marker is"."""
        return {}

    @property
    def curves(self) -> Mapping[str, Curve]:
        """Its own courses, by name, which an event can take as `value(marker.name)`."""
        return {}

    def observation(self, maths: Maths) -> str:
        """The equation of a measurement y_{ij}, given its mean m_i(t_{ij})."""
        raise NotImplementedError

    def problems(self) -> Iterator[str]:
        """Faults in its keys, as `key: why`."""
        return iter(())

    def data_problems(self, trial: Trial) -> Iterator[str]:
        """Why it cannot be fitted to this trial, which other variants may share."""
        return iter(())

    def impossible(self, values: Array) -> Iterator[tuple[Array, str, str]]:
        """Which recorded values it cannot have given, why, and the remedy. NaN is missing."""
        return iter(())

    def impossible_with(
        self, values: Array, columns: Arrays
    ) -> Iterator[tuple[str, Array, str, str]]:
        """The same, given those of `column_keys`, and each led by the key that is at fault."""
        return iter(())

    def modelled(self, values: Array, columns: Arrays) -> Array:
        """From recorded values to those that it models. NaN is missing."""
        return values

    def recorded(self, values: Array, columns: Arrays) -> Array:
        """Back to a table's cells."""
        return values

    def moments(self, rows: pd.DataFrame) -> list[float]:
        """A typical value and spread on the link's scale, which scale the mean's priors."""
        mean = (rows["value"].to_numpy().sum() + 0.5) / (len(rows) + 1)
        return [float(LINKS[self.link][0](mean)), 1]

    def declare(self, context: Context, curve: Curve) -> None:
        """Its parameters, with their default priors."""

    def at_visits(self, rows: pd.DataFrame) -> Arrays:
        """What `design` finds among the covariates when its rows are these measurements."""
        return {}

    def design(self, rows: Rows) -> Tree:
        """The arrays that `by_row` needs, if it is needed. Rows run along the last axis of each."""
        return {}

    def by_row(self, p: Tensors, b: Tensors, design: Tree) -> Tensors:
        """Whatever besides the mean differs between rows, by key."""
        return {}

    def data(self, rows: pd.DataFrame) -> Arrays:
        return {"value": rows["value"].to_numpy()}

    def terms(self, p: Tensors, mean: Tensor, log_u: Tensor, data: Tensors) -> list[Term]:
        return [Term(data["subject"], self.log_density(p, data["value"], mean, log_u))]

    def further_data(self, trial: Trial) -> Tree:
        """For `further_terms`: a part of its likelihood that the mean does not enter."""
        return {}

    def further_terms(self, p: Tensors, b: Tensors, data: Tree) -> list[Term]:
        return []

    def log_density(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        raise NotImplementedError

    def log_cdf(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        raise NotImplementedError

    def rough_cdf(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        """For averaging over very many rows. It may be out by 0.0002."""
        return pt.exp(self.log_cdf(p, value, mean, log_u))

    def expected(self, mean: Array, p: Arrays) -> Array:
        """The expected measurement. `mean` and `p` may share a leading axis of draws."""
        return LINKS[self.link][1](mean)

    def draw(self, rng: np.random.Generator, p: Arrays, mean: Array, log_u: Array) -> Array:
        raise NotImplementedError

    def record(self, rng: np.random.Generator, p: Arrays, mean: Array, log_u: Array) -> Array:
        """A draw as a trial would hold it, with any zeros."""
        return self.draw(rng, p, mean, log_u)

    def shares(self, mean: Array, p: Arrays) -> Arrays:
        """Probabilities that predictions and contrasts give beside the mean."""
        return {}

    def kinds(self, values: Array) -> Arrays:
        """Which values are of each kind whose share is worth checking, by its words."""
        return {}

    def spread(self, p: Tensors) -> Tensor:
        """Roughly the SD of one measurement on the mean's scale. Only whitening reads it."""
        return 1.0

    def statistics(self, values: Array, errors: Array, expected: Array) -> dict[str, float]:
        """Predictive checks of its own. `errors` are standardised."""
        return {}

    def tail_sd(self, p: Tensors) -> Tensor:
        """The SD of the normal law that stands in for log u's among the effects."""
        raise NotImplementedError

    def log_u_density(self, p: Tensors, log_u: Tensor) -> Tensor:
        raise NotImplementedError

    def draw_log_u(self, rng: np.random.Generator, p: Arrays, size: int | tuple[int, ...]) -> Array:
        raise NotImplementedError


def standardised(values: Array) -> Array:
    return (values - values.mean()) / (values.std() or 1)
