"""An event's linear predictor: covariates, and associations whose coefficients may vary."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, compress
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from jointdyn.data import coarse
from jointdyn.data.trial import Trial
from jointdyn.model.association import Feature, feature_of
from jointdyn.model.means.base import Curve
from jointdyn.model.parameters import Context
from jointdyn.model.part import Named
from jointdyn.model.regression import EVENT, HAZARD, Columns, Regression, Rows
from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree
from jointdyn.study.association import Association, gathered, links_of
from jointdyn.study.formulas import formula_names, read_formula
from jointdyn.study.priors import law

INTERCEPT = "Intercept"

type Entry = int | tuple[()]  # of a vector, or else a whole scalar


@dataclass(frozen=True)
class Coefficient:
    """It multiplies a feature and one of the columns of the feature's formula."""

    key: str
    term: Association
    feature: Feature
    columns: Columns | None
    column: str
    spread: float  # of the feature

    @property
    def is_crossed(self) -> bool:
        return self.column != INTERCEPT

    @property
    def label(self) -> str:
        return f"{self.feature.label}:{self.column}" if self.is_crossed else self.feature.label

    @property
    def at(self) -> int:
        return self.columns.names.index(self.column) if self.columns else 0

    @property
    def column_centre(self) -> float:
        return float(self.columns.centre[self.at]) if self.columns else 1.0

    @property
    def factors(self) -> list[tuple[str, float]]:
        """All that it multiplies, each with its typical value."""
        own = [(factor.label, factor.centre) for factor in self.feature.factors]
        return own + [(self.column, self.column_centre)] * self.is_crossed


@dataclass(frozen=True)
class _Trend:
    """How a typical subject's column has moved since time 0, times `factor`."""

    key: str
    entry: Entry  # of its coefficient
    columns: Columns
    typical: dict[str, Any]
    place: int
    factor: float

    def __call__(self, time: Array) -> Array:
        with np.errstate(all="ignore"):
            table = pd.DataFrame(self.typical | {"time": np.r_[0, time]})
            column = self.columns.coding.matrix(table)[:, self.place]
            return self.factor * np.nan_to_num(column[1:] - column[0], posinf=0, neginf=0)


def _typical(context: Context, columns: Columns) -> dict[str, Any]:
    """A number's average. A factor's first level, and an indicator's 0, are origins that matter."""
    coding = columns.coding
    factors = {text.replace("`", "") for text in coding.levels}

    def of(name: str, trial: Trial) -> Any:
        if (column := trial.covariates[name]).dtype == "category":
            return column.cat.categories[0]
        is_label = f"C({name})" in factors or column.isin([0, 1]).all()
        return float(column.min()) if is_label else coarse.moments(column.to_numpy(float))[0]

    names = {*formula_names(coding.formula)} - {"time", *read_formula(coding.formula).groups}
    keys = {name: f"typical {name} in {coding.formula}" for name in sorted(names)}
    return {name: context.fact(key, partial(of, name)) for name, key in keys.items()}


def _shift(context: Context, key: str, weights: Array) -> tuple[str, Array]:
    """A prior that the study states stays on the coefficient itself."""
    margin = next(parameter for parameter in context.parameters if parameter.key == key)
    weights = weights * [margin.has_default_prior(at) for at in range(len(weights))]
    meaning = "its value at the average of what it is crossed with"
    margin.prior_on.update(dict.fromkeys(compress(margin.labels, weights), meaning))
    return key, weights[0] if margin.is_scalar else weights


class Predictor:
    """`spreads` are the prior SDs for one spread of a covariate, and of an association."""

    def __init__(
        self,
        context: Context,
        prefix: str,
        formula: str,
        terms: list[str],
        curves: dict[str, Curve],
        spreads: tuple[float, float],
        standardised: bool = False,
    ) -> None:
        def coded(key: str, formula: str, times_of: str) -> Columns:
            self.formulas.append(Columns(context, key, formula, times_of=times_of, window=window))
            return self.formulas[-1]

        key, window = f"{prefix}covariates", (0, context.time_scale)
        self.prefix, self.formulas = prefix, list[Columns]()
        self.covariates = Regression(context, key, coded(key, formula, HAZARD), prefix, spreads[0])
        self.coefficients: list[Coefficient] = []
        self.features: dict[str, Feature] = {}
        self.drift = 1.0  # how far its markers may move together, over how far subjects differ
        for term in gathered(terms):
            feature = feature_of(term, curves, context, standardised=standardised)
            self.features[key := prefix + feature.label] = feature
            narrowing = context.fact(f"{key}.narrowing", feature.narrowing, 1.0)
            if feature.varies_in_time:
                self.drift = max(self.drift, 1 / narrowing)
            columns = None if term.by == "1" else coded(f"{prefix}{term.label}.by", term.by, EVENT)
            spread = feature.spread * narrowing
            for at, name in enumerate(columns.names if columns else [INTERCEPT]):
                own = key if name == INTERCEPT else f"{key}:{name}"
                sd = spreads[1] / spread / (columns.spread[at] if columns else 1)
                # Not 0: whitening learns how an effect acts by dividing by its coefficient.
                context.scalar(own, law("normal", 0, sd), "coefficient", sd / 100)
                self.coefficients.append(Coefficient(own, term, feature, columns, name, spread))
        self._unitless = [
            link
            for link in links_of(terms)
            if link.effect
            in (*(family := curves[link.marker].marker.family).effect_names, *family.curves)
        ]
        features = self.features.values()
        self.depends_on = [label for feature in features for label in feature.depends_on]
        timed = [columns.coding for columns in self.formulas if columns.coding.nodes]
        self.varies_in_time = bool(timed) or any(feature.varies_in_time for feature in features)
        breaks = [*(x.breaks for x in features), *(x.breaks for x in timed)]
        self.breaks = sorted({time for own in breaks for time in own})
        # How long after a covariate's change its lags and windows meet it.
        reaches = (link.lag + x for link in links_of(terms) for x in (0, link.over or 0))
        self.delays = sorted({0.0, *reaches} - {math.inf})
        self._shifts = list(self._margins(context))
        self._trends: list[_Trend] = []

    def declare_trends(self, context: Context, has_free_baseline: bool) -> None:
        """A number's product with time has a trend that all subjects share, set by its origin.

        Any term of time alone takes that up in its prior. Failing one, a free baseline does.
        """
        if context.generates or not any(columns.coding.nodes for columns in self.formulas):
            return
        own, times = self.covariates, np.linspace(0, 1, 201) ** 2 * 2 * context.time_scale
        typical = {columns: _typical(context, columns) for columns in self.formulas}
        trends = [
            _Trend(own.key, at, own.columns, typical[own.columns], place, 1.0)
            for at, place in enumerate(own.used)
        ]
        is_pure = np.array([own.columns.coding.is_of_time(name) for name in own.names], bool)
        margins = np.reshape([x(times) for x in compress(trends, is_pure)], (-1, len(times))).T
        trends = list(compress(trends, ~is_pure)) + [
            _Trend(x.key, (), x.columns, typical[x.columns], x.at, x.feature.centre)
            for x in self.coefficients
            if x.columns
        ]
        for trend in (trend for trend in trends if trend(times).any()):
            weights = np.zeros(len(is_pure))
            weights[is_pure] = np.linalg.lstsq(margins, values := trend(times))[0]
            if np.allclose(margins @ weights[is_pure], values, 0, 1e-9 * np.abs(values).max()):
                self._shifts.append((*_shift(context, own.key, -weights), trend.key, trend.entry))
            elif has_free_baseline:
                self._trends.append(trend)

    def _margins(self, context: Context) -> Iterator[tuple[str, Array, str, Entry]]:
        """A default prior is on a coefficient where all that its term is crossed with is typical.

        So it depends on no origin. Gives each such key, and its weight on a product's coefficient.
        """
        key, names = self.covariates.key, self.covariates.names
        places: dict[tuple[str, ...], tuple[str, Array]] = {
            (name,): (key, unit)
            for name, unit in zip(names, np.eye(len(names)), strict=True)
            if not self.covariates.columns.coding.is_of_time(name)
        }
        for one in self.coefficients:
            places[tuple(sorted(name for name, _ in one.factors))] = one.key, np.ones(1)
            if one.columns and one.columns.coding.levels and INTERCEPT not in one.columns.names:
                first, *others = one.columns.names  # A first level is 1 less the others.
                if first not in names and {*others} <= {*names}:
                    places[(first,)] = key, -1.0 * np.isin(names, others)
        for one in self.coefficients:
            factors, every = one.factors, range(len(one.factors))
            for kept in (x for size in every[1:] for x in combinations(every, size)):
                typical = math.prod(-factors[at][1] for at in every if at not in kept)
                if typical and (place := places.get(tuple(sorted(factors[at][0] for at in kept)))):
                    yield *_shift(context, place[0], place[1] * typical), one.key, ()

    def settle(self, p: Tensors) -> None:
        centred = dict(p)
        for key, weights, product, entry in self._shifts:
            p[key] = p[key] + weights * centred[product][entry]

    def share_spread(self, p: Tensors, residual: str) -> Tensor:
        """Data fix the SD of log time, and say less of how the effects and `residual` share it.

        So the sampler moves that SD, and each effect's share. Gives the log |Jacobian|.
        """
        plain = (x for x in self.coefficients if not x.is_crossed)
        shares = [(x, sd) for x in plain if (sd := x.feature.sd(p)) is not None]
        angles = [p[x.key] * x.spread for x, _ in shares]
        widening = pt.sqrt(pt.as_tensor(sum((pt.sinh(angle) ** 2 for angle in angles), 1.0)))
        p[residual], log_jacobian = p[residual] / widening, -pt.log(widening)
        for (x, sd), angle in zip(shares, angles, strict=True):
            unit = p[residual] / sd
            p[x.key] = unit * pt.sinh(angle)
            log_jacobian += pt.log(unit * pt.cosh(angle) * x.spread)
        return log_jacobian

    def design(self, rows: Rows) -> Tree:
        features = {key: feature.design(rows) for key, feature in self.features.items()}
        covariates = self.covariates.design(rows) | self.covariates.centres_design(rows)
        trends = {"trends": [trend(rows.time) for trend in self._trends]}
        return covariates | features | trends | self._crossed(rows)

    def _crossed(self, rows: Rows) -> Arrays:
        matrices = {columns: columns.matrix(rows) for columns in self.formulas[1:]}
        crossed = (x for x in self.coefficients if x.is_crossed)
        return {x.key: matrices[x.columns][:, x.at] for x in crossed if x.columns}

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        total = self.covariates.value(p, design) + self.covariates.of_centres(p, b, design)
        for key, feature in self.features.items():
            own = (x for x in self.coefficients if x.feature is feature)
            slope = sum(p[x.key] * design[x.key] if x.is_crossed else p[x.key] for x in own)
            total = total + slope * feature.value(p, b, design[key])
        for trend, values in zip(self._trends, design["trends"], strict=True):
            total = total - p[trend.key][trend.entry] * values
        return total

    def multipliers(self, rows: Rows) -> Arrays:
        """Each coefficient's column at these rows, by its name. Features are left out."""
        columns = self.covariates.columns.matrix(rows)[:, self.covariates.used].T
        found = dict(zip((self.prefix + x for x in self.covariates.names), columns, strict=True))
        return found | {x.key: np.ones(len(rows)) for x in self.coefficients} | self._crossed(rows)

    def at_centre(self, p: Tensors) -> Tensor:
        return self.covariates.at_centre(p) + sum(
            p[x.key] * typical
            for x in self.coefficients
            if (typical := x.feature.centre * x.column_centre)
        )

    def average(self, p: Tensors) -> Tensor:
        """At average covariates and effects, if it is constant in time."""
        shared = (p[x.key] * x.feature.average(p) * x.column_centre for x in self.coefficients)
        covariates = self.covariates
        # A reported quantity is worked out without the constants.
        typical = covariates.columns.centre[covariates.used]
        return sum(shared, (p[covariates.key] * typical).sum() if covariates.used else 0.0)

    def gains(self, p: Tensors) -> list[tuple[str, Tensor]]:
        return [
            (label, p[x.key] * x.feature.gain(p))
            for x in self.coefficients
            for label in x.feature.depends_on
        ]

    def rescale(self, named: Named, marker: str, shift: float, factor: float) -> Array | float:
        """As for a `Part`. Gives how far the baseline's log hazard must fall in return.

        Where no model on the new scale is the same, the answer and all coefficients are NaN.
        """
        fall: Array | float = 0.0
        for one in self.coefficients:
            if not (
                links := [
                    x for x in one.term.links if x.marker == marker and x not in self._unitless
                ]
            ):
                continue
            named[one.key] = named[one.key] / factor ** len(links)
            moves = bool(shift) and any(link.is_level for link in links)
            if any(link.transforms for link in links) or (moves and one.term.links[1:]):
                fall = math.nan
            elif moves and not one.is_crossed:
                fall = fall + shift * named[one.key]
            elif moves and one.column in self.covariates.names:
                margin = self.prefix + one.column
                named[margin] = named[margin] - shift * named[one.key]
            elif moves:
                fall = math.nan
        if np.isnan(fall).all():
            named |= {name: named[name] * math.nan for name in self.labels}
        return fall

    @property
    def labels(self) -> list[str]:
        own = [self.prefix + name for name in self.covariates.names]
        return own + [x.key for x in self.coefficients]
