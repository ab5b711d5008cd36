"""The interface of one cause of the event."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jointdyn.model.events.strata import Strata
from jointdyn.model.events.transition import Transition
from jointdyn.model.part import Facts, Maths, Part, centre_terms, write_centres
from jointdyn.study.association import Link, gathered, links_of, needs_positive
from jointdyn.study.formulas import read_formula

if TYPE_CHECKING:
    import pandas as pd

    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context
    from jointdyn.model.predictor import Predictor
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
    # Those of both whose covariates may change within a subject.
    changing_keys: tuple[str, ...] = ()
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
        self.strata = Strata(event.stratum_columns, self.name)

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
        for term in gathered(association):
            form = r"\,".join(self._link(maths, link) for link in term.links)
            by = ["Intercept"] if term.by == "1" else maths.columns(f"{prefix}{term.label}.by")
            for column in by:
                name = prefix + term.label + f":{column}" * (column != "Intercept")
                terms.append(rf"{maths.coefficient(r'\alpha', name)}\,{form}{maths.column(column)}")
        return terms + centre_terms(maths, maths.facts[f"{prefix}covariates"]["coding"]["formula"])

    def _link(self, maths: Maths, link: Link) -> str:
        def ago(length: float) -> str:
            return "0" if length == math.inf else f"[t - {length:g}]_+" if length else "t"

        course, effect = f"m_i^{{{maths.word(link.marker)}}}", f"{link.marker}.{link.effect}"
        end, start = ago(link.lag), ago(link.lag + (link.over or math.inf))
        length = end if start == "0" else f"{end} - {start}"
        change = f"{course}({end}) - {course}({start})"
        derivative = rf"{{{course}}}'({end})" if link.lag else rf"\frac{{d}}{{dt}} {course}(t)"
        b = r"\tilde{b}" if self.standardises_effects else "b"
        form = {
            "effect": f"{b}_i^{{{maths.word(effect)}}}",
            "value": f"{course}({end})",
            "slope": rf"\frac{{{change}}}{{{length}}}" if link.over else derivative,
            "acceleration": f"{{{course}}}''({end})",
            "area": rf"\frac{{1}}{{{length}}} \int_{{{start}}}^{{{end}}} {course}(s)\,ds",
            "change": f"({change})",
        }[link.kind]
        if link.whole:
            family = next(x.family for x in maths.study.markers if x.name == link.marker)
            form = f"{maths.word(effect)}_i" + f"({end})" * (link.effect in family.curves)
        for x in link.transforms:
            form = rf"\text{{{x}}}({form})" if isinstance(x, str) else f"{{({form})}}^{{{x:g}}}"
        return form

    def _write_notes(self, maths: Maths, association: list[str]) -> None:
        links = links_of(association)
        write_centres(maths, self.covariates, f"{self.name}.")
        self.strata.write(maths)
        if any(link.lag or link.over not in (None, math.inf) for link in links):
            maths.note("A time in square brackets is taken as 0 where it would be negative.")
        if any(needs_positive(transform) for link in links for transform in link.transforms):
            maths.note("A logarithm or a root takes at least a hundredth of its argument's spread.")

    def declare(self, context: Context, curves: dict[str, Curve]) -> None:
        raise NotImplementedError

    def predictors(self) -> dict[str, Predictor]:
        """Its linear predictors, by what the exponential of each multiplies."""
        raise NotImplementedError

    def _share_by_centre(self, context: Context, intercepts: list[str]) -> None:
        """Declares any terms like (1 | centre). Data speak of a centre through its events."""
        covariates = next(iter(self.predictors().values())).covariates
        if read_formula(self.covariates).groups:
            events = context.fact(
                f"{self.name}.events_each",
                lambda trial: max(len(self.transition.event_times(trial)), 1) / len(trial),
            )
            covariates.add_centres(context, 1.0, 1 / events, intercepts)

    def breaks(self) -> list[float]:
        """Times at which the hazard jumps, on a clock that starts at time 0."""
        return []

    def cuts(self, origin: Array) -> Array:
        """The same for clocks with these origins, a row for each."""
        return np.tile(self.breaks(), (len(origin), 1))

    def changes(self, covariates: pd.DataFrame) -> Array:
        """For each row, the times at which its own covariates make the hazard jump or bend."""
        return np.zeros((len(covariates), 0))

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
    takes_strata = True

    def __init__(self, event: Event) -> None:
        self.event = event

    def declare(self, context: Context) -> None:
        """Any further parameters."""

    def log_survival(self, p: Tensors, error: Tensor) -> Tensor:
        raise NotImplementedError

    def log_standard_density(self, p: Tensors, error: Tensor) -> Tensor:
        """The log density of the error, plus the log of its scale."""
        raise NotImplementedError


def sole_gains(gains: list[tuple[str, Tensor]]) -> Tensors:
    """An effect that acts through several coefficients has no one gain, and gets 1."""
    labels = [label for label, _ in gains]
    return {label: gain if labels.count(label) == 1 else 1.0 for label, gain in gains}
