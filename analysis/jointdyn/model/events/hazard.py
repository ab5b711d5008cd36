"""The general hazard h0(t e^a) e^g, of which proportional hazards is the case a = 0."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from jointdyn.data.quadrature import integral_points, later_points, piece_rule, pieces_of
from jointdyn.model.events import baselines, smooth_baselines
from jointdyn.model.events.base import Cause, sole_gains
from jointdyn.model.events.frailty import Frailty
from jointdyn.model.lazy import paths, pd, predictor, pt, tensors
from jointdyn.model.part import Facts, Fitted, Maths, Named, PartKeys, one_of
from jointdyn.study.association import links_of

if TYPE_CHECKING:
    from jointdyn.model.events.transition import Transition
    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context
    from jointdyn.model.predictor import Predictor
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Array, Tensor, Tensors, Tree
    from jointdyn.study.parts import Event
    from jointdyn.study.simulation import Simulation

BASELINES: dict[str, type[baselines.Baseline]] = {
    "weibull": baselines.Weibull,
    "lognormal": baselines.Lognormal,
    "gamma": baselines.Gamma,
    "power_generalised_weibull": baselines.PowerGeneralisedWeibull,
    "generalised_gamma": baselines.GeneralisedGamma,
    "piecewise": smooth_baselines.Piecewise,
    "spline": smooth_baselines.Spline,
}
_Baseline: Any = one_of(BASELINES)
_PRIOR_SPREADS = (1.0, 2.0)


class Hazard(Cause):
    class Keys(PartKeys):
        why_unused = "this model takes `law` instead"

        baseline: _Baseline = "weibull"

    chooses: ClassVar = {"baseline": BASELINES}
    acts_on = "hazard"
    changing_keys: tuple[str, ...] = ("covariates", "association")
    is_tied = False
    stretch = ""  # of the baseline's time, in LaTeX

    def __init__(self, event: Event, transition: Transition) -> None:
        super().__init__(event, transition)
        # It speaks for all the strata's `baselines`, which `declare` makes.
        self.baseline = self._baseline(self.strata.pattern)
        self.frailty = Frailty(transition)
        self.inner = (self.baseline, self.frailty)
        # The formula and the association of a.
        self.time_terms: tuple[str, list[str]] = ("1", [])

    def _baseline(self, name: str) -> baselines.Baseline:
        return BASELINES[self.event.baseline](self.event, name, self.transition)

    @property
    def summary(self) -> str:
        return f"{self.event.model}, {self.event.baseline} baseline{self.strata.summary}"

    @property
    def model_words(self) -> str:
        words = f"a {self.event.model} model with a {self.event.baseline} baseline"
        return words.replace("_", " ").replace("weibull", "Weibull")

    def too_few(self, distinct_times: int, cause: str) -> Iterator[str]:
        return self.baseline.too_few(distinct_times, cause)

    def for_simulation(self, design: Simulation, facts: Facts) -> dict[str, Any]:
        stratum = re.compile(rf"({re.escape(self.name)}\..+\])\.baseline\.")
        stated = {found[1] for name in design.parameters if (found := stratum.match(name))}
        names = (self.strata.columns and stated) or [self.strata.pattern]
        each = (self._baseline(name).for_simulation(design, facts) for name in names)
        return {key: value for keys in each for key, value in keys.items()}

    def write(self, maths: Maths) -> None:
        clock = "u_i(t)" if self.transition.on_gap_clock else "t"
        ratio = " + ".join(["g_i", *self.frailty.terms(maths)])
        ratio = f"({ratio})" if self.frailty.depends_on else f" {ratio}"
        maths.line(rf"h_i(t) = h_0({clock}{self.stretch})\,\exp{ratio}")
        if self.transition.on_gap_clock:
            maths.note("The clock <i>u</i> starts again after each of the subject's events.")
        self.baseline.write(maths)
        maths.line("g_i =", self._terms(maths, f"{self.name}.", self.association))
        self._write_time_scale(maths)
        self.frailty.write(maths)
        self._write_notes(maths, terms := self.association + self.time_terms[1])
        if "time" in (link.effect for link in links_of(terms)):
            maths.note(
                "A slope's random effect here includes any covariate-by-time terms of its marker."
            )

    def _write_time_scale(self, maths: Maths) -> None:
        pass

    def declare(self, context: Context, curves: dict[str, Curve]) -> None:
        def declared(prefix: str, formula: str, terms: list[str]) -> Predictor:
            return predictor.Predictor(context, prefix, formula, terms, curves, _PRIOR_SPREADS)

        self.hazard_scale = declared(f"{self.name}.", self.covariates, self.association)
        self.time_scale = declared(f"{self.name}.time_scale.", *self.time_terms)
        self.hazard_scale.declare_trends(context, not self.baseline.has_closed_form)
        self.stretching = self.hazard_scale if self.is_tied else self.time_scale
        self.strata.declare(context)
        self.baselines = [self._baseline(name) for name in self.strata.names]
        for baseline, share in zip(self.baselines, self.strata.shares, strict=True):
            baseline.drift, baseline.share = self.hazard_scale.drift, share
            baseline.declare(context)
        self.inner = (*self.baselines, self.frailty)
        self._share_by_centre(context, [x.intercept for x in self.baselines if x.intercept])
        self.frailty.declare(context)
        self.depends_on = self.hazard_scale.depends_on + self.time_scale.depends_on
        self.depends_on += self.frailty.depends_on
        self.needs_quadrature = (
            self.hazard_scale.varies_in_time or not self.baseline.has_closed_form
        )
        if self.baseline.has_closed_form:
            own = tuple(baseline.prefix for baseline in self.baselines)
            keys = (parameter.key for parameter in context.parameters)
            self.doubtful = tuple(key for key in keys if key.startswith(own))

    def predictors(self) -> dict[str, Predictor]:
        if self.is_tied:
            return {"hazard and acceleration": self.hazard_scale}
        return {"hazard": self.hazard_scale, "acceleration": self.time_scale}

    def breaks(self) -> list[float]:
        return sorted(set(self.cuts(np.zeros(1))[0].tolist()))

    def cuts(self, origin: Array) -> Array:
        jumps = origin[:, None] + sorted({time for x in self.baselines for time in x.breaks()})
        return np.hstack([jumps, np.tile(self.hazard_scale.breaks, (len(origin), 1))])

    def changes(self, covariates: pd.DataFrame) -> Array:
        times = paths.change_times(covariates)
        return np.hstack([times + delay for delay in self.hazard_scale.delays])

    def straighten(self, p: Tensors) -> Tensor:
        log_jacobian = sum(part.straighten(p) for part in self.inner)
        if not self.strata.columns:
            log_jacobian += self.baselines[0].share_spread(p, self.stretching)
        return log_jacobian

    def settle(self, p: Tensors) -> None:
        self.hazard_scale.settle(p)
        self.time_scale.settle(p)
        for baseline in self.baselines:
            baseline.settle(p)
            if key := baseline.centred_intercept:
                p[key] = p[key] - self.hazard_scale.at_centre(p)
                baseline.take_in(p, self.stretching)

    def hazard_design(self, rows: Rows) -> Tree:
        rows = rows.just_before()
        strata, clock = self.strata.design(rows), rows.clock
        clocks = [clock[own] for own in strata] or [clock]
        return {
            "log_time": np.log(clock),
            "strata": strata,
            "frailty": self.frailty.design(rows),
            "hazard_scale": self.hazard_scale.design(rows),
            "time_scale": self.time_scale.design(rows),
            "baseline": [x.design(t) for x, t in zip(self.baselines, clocks, strict=True)],
        }

    def _a_and_g(self, p: Tensors, b: Tensors, design: Tree) -> tuple[Tensor, Tensor]:
        g = self.hazard_scale.value(p, b, design["hazard_scale"])
        a = g if self.is_tied else self.time_scale.value(p, b, design["time_scale"])
        return a, g + self.frailty.value(p, b, design["frailty"])

    def log_hazard(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        a, g = self._a_and_g(p, b, design)

        def own(at: int, log_time: Tensor) -> Tensor:
            return self.baselines[at].log_hazard(p, log_time, design["baseline"][at])

        return self.strata.by_row(own, design["log_time"] + a, design) + g

    def survival_design(self, rows: Rows, resolution: float) -> Tree:
        changes = self.changes(rows.covariates)
        design: Tree = {"log_time": np.log(rows.time)}
        if not self.needs_quadrature:
            if not (self.changing_keys and paths.changing(rows.covariates)):
                return super().survival_design(rows, resolution)
            row, start, stop = pieces_of(rows.starts, rows.time, changes)
            steady = replace(rows.at(row, stop).just_before().held(), start=start)
            return design | {"row": row, "pieces": super().survival_design(steady, resolution)}
        cuts = self.cuts(rows.origins)
        is_flat = self.baseline.is_stepped and not self.hazard_scale.varies_in_time
        unit, share = (np.full(1, 0.5), np.ones(1)) if is_flat else piece_rule(cuts, resolution)
        later = np.where(changes > rows.starts[:, None], changes, np.inf)
        steady_until = np.column_stack([later, rows.time]).min(axis=1)
        first = integral_points(rows.starts, steady_until, cuts, (unit, share))
        rest = later_points(steady_until, rows.time, rows.origins, np.c_[cuts, later], resolution)
        row, time, weight = (np.r_[first[at], rest[at]] for at in range(3))
        design |= {"nodes": self.hazard_design(rows.at(row, time)), "row": row, "weight": weight}
        if self.baseline.starts_as_power:
            is_first = (np.diff(first[0], prepend=-1) > 0) & (rows.starts == rows.origin)[first[0]]
            design["start"] = [np.pad(is_first, (0, len(rest[0]))), np.log(unit), share]
        return design

    def log_lasting(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        a, g = self._a_and_g(p, b, design)

        def own(at: int, log_time: Tensor) -> Tensor:
            return self.baselines[at].cumulative(p, log_time)

        return -self.strata.by_row(own, design["log_time"] + a, design) * pt.exp(g - a)

    def log_survival(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        if "pieces" in design:
            pieces = super().log_survival(p, b, design["pieces"])
            return pt.zeros_like(design["log_time"])[design["row"]].inc(pieces)
        if not self.needs_quadrature:
            return super().log_survival(p, b, design)
        weight = design["weight"]
        if "start" in design:
            # No fixed rule suits every hazard that starts infinite, as t^(k - 1) with k < 1.
            # So the first node's weight takes in what the rule misses of that power.
            is_first, log_unit, share = design["start"]

            def missed(at: int, is_first: Tensor) -> Tensor:
                k = pt.minimum(self.baselines[at].starting_power(p), 1)
                parts = share * pt.exp((k - 1) * log_unit)
                return is_first * (1 / k - parts.sum()) / parts[0]

            weight = weight * (1 + self.strata.by_row(missed, is_first, design["nodes"]))
        pieces = weight * pt.exp(self.log_hazard(p, b, design["nodes"]))
        return -pt.zeros_like(design["log_time"])[design["row"]].inc(pieces)

    def loadings(self, p: Tensors) -> Tensors:
        steepness = self.baselines[0].steepness(p)
        stretching = [(label, gain * steepness) for label, gain in self.time_scale.gains(p)]
        return sole_gains(self.hazard_scale.gains(p) + stretching) | self.frailty.loadings(p)

    def tables(self, fitted: Fitted, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """The baseline: the hazard with every covariate and every association at its average."""

        def at_averages(baseline: baselines.Baseline, p: Tensors) -> Tensor:
            p = p | fitted.fit.population.fixed_constants()
            g = self.hazard_scale.average(p)
            a = g if self.is_tied else self.time_scale.average(p)
            return baseline.log_hazard(p, np.log(times) + a, baseline.design(times)) + g

        times, tables = fitted.event_grid(self.transition)[1:], []
        for baseline, stratum in zip(self.baselines, self.strata.labels, strict=True):
            log_hazard = tensors.numeric(partial(at_averages, baseline), batched=True)
            draws = np.exp(log_hazard(fitted.all_values))
            keys = {"cause": self.name} | ({"stratum": stratum} if stratum else {})
            tables.append(pd.DataFrame(keys | {"time": times} | fitted.bands(draws)))
        return {"baseline": pd.concat(tables, ignore_index=True)}

    def rescale(self, named: Named, marker: str, shift: float, factor: float) -> None:
        scales = (self.hazard_scale, self.time_scale)
        fall = sum(scale.rescale(named, marker, shift, factor) for scale in scales)
        for baseline in self.baselines if np.any(fall) else ():
            baseline.lower_level(named, np.asarray(fall))


class ProportionalHazards(Hazard):
    takes_courses = True


class GeneralHazard(Hazard):
    class Keys(Hazard.Keys):
        why_unused = "only general_hazard has separate time and hazard scales"

        time_scale_covariates: str = "1"
        time_scale_association: list[str] = Field(default_factory=list)
        tie_scales: bool = False

    stretch = r"\,\exp a_i"

    def __init__(self, event: Event, transition: Transition) -> None:
        super().__init__(event, transition)
        self.is_tied = event.tie_scales
        if self.is_tied:
            self.changing_keys = ()
        else:
            self.formula_keys += ("time_scale_covariates",)
            self.association_keys += ("time_scale_association",)
            self.time_terms = (event.time_scale_covariates, event.time_scale_association)

    def idle_keys(self) -> dict[str, str]:
        keys = ("time_scale_covariates", "time_scale_association") if self.is_tied else ()
        reason = "with tie_scales, `covariates` and `association` act on both scales"
        return dict.fromkeys(keys, reason)

    def details(self) -> Iterator[str]:
        covariates, terms = self.time_terms
        own = f"time scale: covariates: {covariates}; association: {', '.join(terms) or 'none'}"
        yield "the same terms act on the time scale" if self.is_tied else own

    def problems(self, variables: Mapping[str, list[str]]) -> Iterator[str]:
        baseline = self.event.baseline
        if why := self.baseline.why_unscaled:
            yield f"baseline: a {baseline} baseline {why}, so it needs proportional_hazards."
        both = {*variables["covariates"], *self.association}
        both &= {*variables.get("time_scale_covariates", []), *self.time_terms[1]}
        if both and (why := self.baseline.why_one_scale):
            yield (
                f"baseline: under a {baseline.title()} baseline, {', '.join(sorted(both))} cannot "
                f"act on both scales: {why}. Keep one scale, or choose another baseline."
            )

    def _write_time_scale(self, maths: Maths) -> None:
        prefix, terms = f"{self.name}.time_scale.", self.time_terms[1]
        maths.line("a_i =", ["g_i"] if self.is_tied else self._terms(maths, prefix, terms))
