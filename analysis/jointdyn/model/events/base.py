"""The interface of one cause of the event, and the linear predictor that every law uses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jointdyn.model.events.transition import Transition
from jointdyn.model.lazy import pt, regression
from jointdyn.model.part import Facts, Maths, Part
from jointdyn.study.association import is_whole, parse_term
from jointdyn.study.priors import law

if TYPE_CHECKING:
    from jointdyn.model.association import Feature
    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Array, Tensor, Tensors, Tree
    from jointdyn.study.parts import Event
    from jointdyn.study.simulation import Simulation


class Cause(Part):
    """`survival_design` feeds `log_survival`, and `hazard_design` feeds `log_hazard`. Times > 0."""

    # What a coefficient is the log of a ratio of.
    acts_on: str
    # The keys in use that hold formulas, and association terms.
    formula_keys: tuple[str, ...] = ("covariates",)
    association_keys: tuple[str, ...] = ("association",)
    # Whether it takes terms that change over time, and effects over their SDs.
    takes_courses = False
    standardises_effects = False

    # Set by `declare`.
    depends_on: list[str]  # the labels of effects
    needs_quadrature = False
    # The keys of parameters that the data may not tell apart, which the checks then report.
    doubtful: tuple[str, ...] = ()

    def __init__(self, event: Event, transition: Transition) -> None:
        self.event, self.transition, self.name = event, transition, transition.name
        self.covariates: str = transition.setting(event.covariates, "1")
        self.association: list[str] = transition.setting(event.association, [])

    @property
    def summary(self) -> str:
        """In the study file's own words. Two laws with the same summary share parameters."""
        raise NotImplementedError

    @property
    def model_words(self) -> str:
        raise NotImplementedError

    def details(self) -> Iterator[str]:
        """Further lines for `jointdyn check`."""
        return iter(())

    def problems(self, variables: Mapping[str, list[str]]) -> Iterator[str]:
        """Faults in its keys, as `key: why`, given the variables of each formula."""
        return iter(())

    def too_few(self, distinct_times: int, cause: str) -> Iterator[str]:
        """Why it cannot be fitted to so few event times, as `key: why`."""
        return iter(())

    def for_simulation(self, design: Simulation, facts: Facts) -> dict[str, Any]:
        """Adds the facts that a simulation states, and gives the keys to generate it with."""
        return {}

    def _terms(self, maths: Maths, prefix: str, association: list[str]) -> list[str]:
        """The terms of a linear predictor, in LaTeX."""
        terms = maths.covariates(f"{prefix}covariates", r"\gamma", prefix)
        for term in association:
            kind, marker, name = parse_term(term)
            effect = r"\tilde{b}" if self.standardises_effects else "b"
            course = f"m_i^{{{maths.word(marker)}}}"
            forms = {
                "effect": f"{effect}_i^{{{maths.word(term)}}}",
                "value": f"{course}(t)",
                "slope": rf"\frac{{d}}{{dt}} {course}(t)",
                "area": rf"\frac{{1}}{{t}} \int_0^t {course}(s)\,ds",
            }
            form = f"{maths.word(f'{marker}.{name}')}_i" if is_whole(term) else forms[kind]
            if is_whole(term) and any(
                other.name == marker and name in other.family.curves
                for other in maths.study.markers
            ):
                form += "(t)"
            terms.append(maths.coefficient(r"\alpha", prefix + term) + r"\," + form)
        return terms

    def declare(self, context: Context, curves: dict[str, Curve]) -> None:
        raise NotImplementedError

    def predictors(self) -> dict[str, Predictor]:
        """Its linear predictors, by what the exponential of each multiplies."""
        raise NotImplementedError

    def breaks(self) -> list[float]:
        """Times at which the hazard jumps, on a clock that starts at time 0."""
        return []

    def cuts(self, origin: Array) -> Array:
        """The same for clocks with these origins, a row for each."""
        return np.tile(self.breaks(), (len(origin), 1))

    def survival_design(self, rows: Rows, resolution: float) -> Tree:
        design = self.hazard_design(rows)
        if len(late := np.flatnonzero(rows.starts > rows.origin)):
            design["since"] = [late, self.hazard_design(rows.at(late, rows.starts[late]))]
        return design

    def hazard_design(self, rows: Rows) -> Tree:
        raise NotImplementedError

    def log_survival(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        """Minus this cause's cumulative hazard over each row's span."""
        total = self.log_lasting(p, b, design)
        if "since" not in design:
            return total
        late, earlier = design["since"]
        return total[late].inc(-self.log_lasting(p, b, earlier))

    def log_lasting(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        """The same from the clock's origin, in closed form, for a `hazard_design`."""
        raise NotImplementedError

    def log_hazard(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        raise NotImplementedError

    def loadings(self, p: Tensors) -> Tensors:
        """How strongly each effect that matters acts on this cause. Only whitening reads it."""
        raise NotImplementedError

    def quantities(self, p: Tensors) -> Tensors:
        """Reported beside the parameters."""
        return {}


class FailureLaw(Part):
    """The law of the error in log time, whose location and scale are `INTERCEPT` and `SIGMA`."""

    INTERCEPT, SIGMA = "event.Intercept", "event.sigma"

    def __init__(self, event: Event) -> None:
        self.event = event

    def declare(self, context: Context) -> None:
        """Any further parameters."""

    def log_survival(self, p: Tensors, error: Tensor) -> Tensor:
        raise NotImplementedError

    def log_standard_density(self, p: Tensors, error: Tensor) -> Tensor:
        """The log density of the error, plus the log of its scale."""
        raise NotImplementedError


class Predictor:
    """Covariates and associations. `spreads` are their prior SDs, for one spread of each."""

    def __init__(
        self,
        context: Context,
        prefix: str,
        formula: str,
        features: list[Feature],
        spreads: tuple[float, float],
    ) -> None:
        key = f"{prefix}covariates"
        self.covariates = regression.Regression(
            context, key, regression.Columns(context, key, formula), prefix, spreads[0]
        )
        self.features = {prefix + feature.label: feature for feature in features}
        self.drift = 1.0  # how far its markers may move together, over how far subjects differ
        for key, feature in self.features.items():
            narrowing = context.fact(f"{key}.narrowing", feature.narrowing, 1.0)
            if feature.varies_in_time:
                self.drift = max(self.drift, 1 / narrowing)
            spread = feature.spread * narrowing
            sd = spreads[1] / spread
            # Not 0: whitening learns how an effect acts by dividing by its coefficient.
            context.scalar(key, law("normal", 0, sd), "coefficient", sd / 100)
            context.constants[f"{key}.centre"] = np.array(feature.centre)
            context.constants[f"{key}.spread"] = np.array(spread)
        self.depends_on = [label for feature in features for label in feature.depends_on]
        self.varies_in_time = any(feature.varies_in_time for feature in features)

    def share_spread(self, p: Tensors, residual: str) -> Tensor:
        """Data fix the SD of log time, and say less of how the effects and `residual` share it.

        So the sampler moves that SD, and each effect's share. Gives the log |Jacobian|.
        """
        sds = {key: sd for key, part in self.features.items() if (sd := part.sd(p)) is not None}
        angles = {key: p[key] * p[f"{key}.spread"] for key in sds}
        widening = pt.sqrt(pt.as_tensor(sum((pt.sinh(t) ** 2 for t in angles.values()), 1.0)))
        p[residual], log_jacobian = p[residual] / widening, -pt.log(widening)
        for key, angle in angles.items():
            unit = p[residual] / sds[key]
            p[key] = unit * pt.sinh(angle)
            log_jacobian += pt.log(unit * pt.cosh(angle) * p[f"{key}.spread"])
        return log_jacobian

    def design(self, rows: Rows) -> Tree:
        features = {key: feature.design(rows) for key, feature in self.features.items()}
        return self.covariates.design(rows) | features

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        shared = [p[key] * part.value(p, b, design[key]) for key, part in self.features.items()]
        return pt.add(self.covariates.value(p, design), *shared)

    def at_centre(self, p: Tensors) -> Tensor:
        return self.covariates.at_centre(p) + sum(
            p[key] * p[f"{key}.centre"] for key in self.features
        )

    def shared_average(self, p: Tensors) -> Tensor:
        """The associations' part at average covariates and effects."""
        averages = {key: feature.average(p) for key, feature in self.features.items()}
        return sum((p[key] * x for key, x in averages.items() if x != 0), 0.0)

    def gains(self, p: Tensors) -> list[tuple[str, Tensor]]:
        return [
            (label, p[key] * feature.gain(p))
            for key, feature in self.features.items()
            for label in feature.depends_on
        ]


def sole_gains(gains: list[tuple[str, Tensor]]) -> Tensors:
    """An effect that acts through several coefficients has no one gain, and gets 1."""
    labels = [label for label, _ in gains]
    return {label: gain if labels.count(label) == 1 else 1.0 for label, gain in gains}
