"""A mean written as an expression of time, parameters, covariates and earlier markers."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from jointdyn.data import coarse
from jointdyn.errors import InputError
from jointdyn.model.lazy import observed, regression
from jointdyn.model.means import algebra, natural, undefined
from jointdyn.model.means.algebra import INVERSES, Scope
from jointdyn.model.means.base import Curve
from jointdyn.model.means.named import SHAPES, Shape
from jointdyn.model.means.nonlinear import Nonlinear
from jointdyn.model.means.typical import pooled_fit
from jointdyn.model.part import Fitted, Maths, PartKeys, centre_terms, write_centres
from jointdyn.study.messages import nearest
from jointdyn.study.section import Section
from jointdyn.study.syntax import Name, variables

if TYPE_CHECKING:
    import pandas as pd

    from jointdyn.data.trial import Trial
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Array, Arrays
    from jointdyn.study.parts import Marker
    from jointdyn.study.schema import Study

# For each link, in a parameter's units: the SD of its prior, and the prior scale of its SD.
_SPREADS = {"identity": (2.0, 1.5), "log": (1.0, 1.0), "logit": (1.0, 1.0)}
_RANGES = {"identity": (-np.inf, np.inf), "log": (0, np.inf), "logit": (0, 1)}
_POOLED_ROWS = 5000


class CurveParameter(Section):
    link: Literal["identity", "log", "logit"] | None = None
    typical: FiniteFloat | None = None
    fixed: str = "1"
    random: bool = True


class Expression(Nonlinear):
    """The expression is in the measurements' units. Their transform or log link is applied to it.

    Under a logit link it is the log odds, since few curves stay between 0 and 1.
    """

    class Keys(PartKeys):
        why_unused = "only a named curve or an expression uses it"

        parameters: dict[str, CurveParameter | None] = Field(default_factory=dict)
        dose: str = "dose"
        exposure: str = "time"

    is_differentiable = is_checked_on_data = True

    def __init__(self, marker: Marker) -> None:
        super().__init__(marker)
        self.named = SHAPES.get(marker.mean)
        self.text = self.named.mean if self.named else marker.mean
        if self.named and (key := self.named.input):
            self.text = re.sub(rf"\b{key}\b", lambda _: f"({getattr(marker, key)})", self.text)
        self.fault = None
        try:
            self.tree = algebra.read(self.text)
        except InputError as error:
            self.fault, self.tree = str(error), algebra.read("0")
        self.names = variables(self.tree)
        own = [*(self.named.parameters if self.named else marker.parameters)]
        self.parameters = {
            name: marker.parameters.get(name) or CurveParameter()
            for name in own
            if name in self.names
        }
        transform = marker.transform
        self.outer = "log" if marker.family.link == "log" else transform
        self.links = {name: x.link or self._usual_link(name) for name, x in self.parameters.items()}

    def _usual_link(self, name: str) -> str:
        link = self.named.parameters[name].link if self.named else "identity"
        return link.replace("level", "identity" if self.outer == "identity" else "log")

    @cached_property
    def shape(self) -> Shape | None:
        """Its named curve, also if that was typed out."""
        typed = ast.unparse(self.tree), {*self.parameters}
        twins = (
            shape
            for shape in SHAPES.values()
            if typed == (ast.unparse(algebra.read(shape.mean)), {*shape.parameters})
        )
        return self.named or next(twins, None)

    @property
    def title(self) -> str:
        return "nonlinear"

    @property
    def takes_links(self) -> bool:
        return True

    @property
    def formulas(self) -> dict[str, str]:
        return {f"parameters.{name}.fixed": x.fixed for name, x in self.parameters.items()}

    @property
    def centre_keys(self) -> tuple[str, ...]:
        return tuple(self.formulas)

    @property
    def effect_names(self) -> list[str]:
        return [self.labels[name] for name, x in self.parameters.items() if x.random]

    @property
    def whole_values(self) -> list[str]:
        return self.effect_names

    @property
    def effect_words(self) -> dict[str, str]:  # type: ignore[override]
        known = self.shape.parameters if self.shape else {}
        return {
            label: f"{self.links[name]} ".removeprefix("identity ")
            + (known[name].words if known else name)
            + " of {}"
            for name, label in self.labels.items()
        }

    @property
    def units(self) -> str:
        return self.text

    def idle_keys(self) -> dict[str, str]:
        idle = {
            shape.input: f"only `mean: {name}` uses it"
            for name, shape in SHAPES.items()
            if shape.input and shape is not self.named
        }
        for name in [] if self.fault else self.marker.parameters.keys() - self.parameters.keys():
            used = ", ".join(self.parameters if self.named else self.names)
            idle[f"parameters.{name}"] = f"the mean does not use it, but only {used}"
        return idle

    def problems(self, earlier: Sequence[Marker], named: Mapping[str, Marker]) -> Iterator[str]:
        if self.fault:
            yield f"mean: {self.fault}"
        elif not self.parameters and isinstance(self.tree, Name):
            from jointdyn.model.means import MEANS

            hint = nearest(self.text, MEANS)
            yield f"mean: no mean is named {self.text!r}. {hint}"
        elif not self.parameters:
            yield "parameters: list the mean's parameters, as in `{rate: {link: log, typical: 2}}`."
        elif not self.effect_names:
            yield "parameters: none differs between subjects. Give one `random: true`."
        if self.marker.standardise:
            yield "standardise: this mean is in the marker's own units. Remove the key."
        for name in (name for name, other in named.items() if other not in earlier):
            yield f"mean: {name} must be a marker listed before {self.name}."
        if self.named and (key := self.named.input) and not self.fault:
            yield from _input_problems(key, getattr(self.marker, key), self.named)
        taken = ("time", *(other.name for other in earlier), *self.marker.family.parameter_names)
        for name, parameter in self.parameters.items():
            key, (low, high) = f"parameters.{name}", _RANGES[self.links[name]]
            if not re.fullmatch(r"[A-Za-z]\w{0,39}", name):
                yield f"{key}: a name must be a letter, then letters, digits or _."
            if name in taken or [*self.labels.values()].count(self.labels[name]) > 1:
                yield f"{key}: this name stands for something else. Choose another."
            if parameter.typical is not None and not low < parameter.typical < high:
                yield f"{key}.typical: under its link it must lie between {low} and {high}."
        for node in algebra.inside_out(self.tree):
            fitted = {*self.parameters, *named} | ({"time"} if algebra.is_match(node) else set())
            if isinstance(node, ast.Compare) and fitted & {*variables(node)}:
                yield (
                    f"mean: {ast.unparse(node)} makes a jump that the sampler cannot follow. "
                    "Compare covariates, or time with < and >; or use min, max or expit."
                )

    def write(self, maths: Maths) -> None:
        def symbol(name: str) -> str:
            if name in (other.name for other in maths.study.markers if name in self.variables):
                return f"{maths.word(name)}_i(t)"
            return "t" if name == "time" else maths.word(name) + "_i" * (name in self.names)

        def under(function: str, text: str) -> str:
            return text if function == "identity" else rf"\text{{{function}}}\,{text}"

        if self.outer != "identity":
            maths.line("m_i(t) = " + under(self.outer, "f_i(t)"))
        start = "m_i(t)" if self.outer == "identity" else "f_i(t)"
        maths.line(f"{start} = {algebra.latex(self.tree, symbol)}")
        for name, label in self.labels.items():
            key = f"{self.name}.{label}"
            terms = [maths.coefficient(r"\beta", key)]
            terms += maths.covariates(f"{key}.covariates", r"\beta", f"{key}:")
            terms += centre_terms(maths, self.parameters[name].fixed)
            if label in self.effect_names:
                terms.append(f"b_{{i{self.effect_names.index(label) + 1}}}")
            maths.line(under(self.links[name], symbol(name)) + " =", terms)
            write_centres(maths, self.parameters[name].fixed, f"{key}:")
        if self.shape:
            maths.note("This is the {} curve.", self.shape.title)
        if "exprel" in self.text:
            maths.note("Here exprel(<i>x</i>) is (exp(<i>x</i>) &minus; 1) / <i>x</i>, or 1 at 0.")

    def declare(self, context: Context, earlier: Mapping[str, Curve]) -> None:
        super().declare(context, earlier)
        centres, units = context.fact(f"{self.name}.typical", self._learn)
        self._centres, self._steps = np.array(centres), 1e-4 * np.diag(units)
        for (name, stated), centre, unit in zip(
            self.parameters.items(), centres, units, strict=True
        ):
            sd, between = (unit * x for x in _SPREADS[self.links[name]])
            if stated.typical is None and not self.shape:
                sd *= 2  # Nothing but the pooled fit has placed it.
            self.declare_intercept(context, name, centre, sd, centre)
            self.declare_variation(context, name, stated.fixed, between, between)

    def _learn(self, trial: Trial) -> list[list[float]]:
        """Each parameter's typical value on its link, and its unit there."""
        table = trial.valued(self.name)
        table = table.iloc[:: 1 + len(table) // _POOLED_ROWS]
        rows = regression.Rows.of(trial.covariates, *table[["subject", "time"]].to_numpy().T)
        known, has_values = self._as_seen(trial, rows), self.marker.family.has_cdf
        target = table["value"].to_numpy() if has_values else np.full(len(rows), self.centre)

        def misfit(linked: Array) -> Array:
            return (self._pooled(linked, known) - target) / self.scale

        has_units = np.array([link == "identity" for link in self.links.values()])
        is_free = np.array([x.typical is None for x in self.parameters.values()])
        freedom = is_free * (has_values if self.shape else np.where(has_units, 1e3, 4))
        with np.errstate(all="ignore"):
            found = pooled_fit(misfit, self._guesses(known), freedom, has_units)
        return [array.tolist() for array in found]

    def _as_seen(self, trial: Trial, rows: Rows) -> Arrays:
        """What is known before a fit, with each earlier marker as it was measured."""
        known = self.stand_ins(rows)
        for name in (name for name, x in self.drivers.items() if x.marker.family.has_cdf):
            series = observed.series_of(trial, name, np.nan)
            seen = np.array(
                [series[at].at(t) for at, t in zip(rows.subject, rows.time, strict=True)]
            )
            seen = self.recorded(name, seen, *self.scaling(name))
            known[name] = np.where(np.isfinite(seen), seen, known[name])
        return known

    def _pooled(self, linked: Array, known: Arrays) -> Array:
        scope = self.scope(dict(zip(self.parameters, linked, strict=True)), known)
        return np.broadcast_to(scope.through(self.outer, self.tree), known["time"].shape)

    def linearised(self, trial: Trial, rows: Rows, values: Array) -> tuple[Array, Array, Arrays]:
        known = self._as_seen(trial, rows)
        pooled, fixed, own = self._pooled(self._centres, known), [], {}
        for name, step in zip(self.parameters, self._steps, strict=True):
            gain = (self._pooled(self._centres + step, known) - pooled) / step.sum()
            fixed += [gain, *(gain * self.regressions[name].columns.matrix(rows).T)]
            if self.is_random(name):
                own[self.keys[name]] = gain
        return values - pooled, np.column_stack(fixed), own

    def _guesses(self, known: Arrays) -> list[Array]:
        start, end = np.array(self.window)
        about = {"level": INVERSES[self.outer](np.float64(self.centre)), "span": end - start}
        about["middle"] = start + (end - start) / 4
        if self.shape and (key := self.shape.input):
            given = Scope(known).value(algebra.read(getattr(self.marker, key)))
            about[key] = coarse.moments(np.nan_to_num(np.atleast_1d(np.abs(given))))[0]

        def guess(name: str, otherwise: float) -> float:
            value, link = self.parameters[name].typical, self.links[name]
            if value is None and self.shape:
                value = Scope(about).value(algebra.read(self.shape.parameters[name].guess))
            linked = algebra.apply(link, otherwise if value is None else value)
            is_placed = np.isfinite(linked) and (value is not None or link != "logit")
            return float(linked) if is_placed else 0.0

        # What nothing is known of may be a plain number, a rate or a level.
        others = np.array([1.0] if self.shape else [1.0, 1 / about["span"], about["level"]])
        return [np.array([guess(name, x) for name in self.parameters]) for x in others]

    def stand_ins(self, rows: Rows) -> Arrays:
        """What is known before a fit, with each earlier marker at its average."""
        markers = {
            name: self.recorded(name, np.float64(driver.centre), *self.scaling(name))
            for name, driver in self.drivers.items()
        }
        return self.known(rows) | markers | {"time": rows.time}

    def data_problems(self, trial: Trial, study: Study) -> Iterator[str]:
        return undefined.problems(self, trial, study)

    def tables(self, fitted: Fitted, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        return {"curve_parameters": natural.table(self, fitted)}


def _input_problems(key: str, text: str, shape: Shape) -> Iterator[str]:
    try:
        for name in shape.parameters.keys() & variables(algebra.read(text)):
            yield f"{key}: {name} is a parameter of this curve. Rename the column."
    except InputError as error:
        yield f"{key}: {error}"
