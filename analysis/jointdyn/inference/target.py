"""A posterior ready to be evaluated: the PyMC model, compiled in the sampler's coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from jointdyn.data.trial import Trial
from jointdyn.inference.backend.compiled import Program
from jointdyn.inference.whitening import Whitening, whiten
from jointdyn.model.events.entry import ROUGH, EntryRule
from jointdyn.model.population import Population, one_draw
from jointdyn.model.pymc_model import compilable_model, model_inputs
from jointdyn.model.special import log_sum_exp
from jointdyn.model.tensors import (
    Array,
    Arrays,
    Tensor,
    Tensors,
    Tree,
    as_array,
    as_arrays,
    leaves,
    map_tree,
    numeric,
    placeholder,
)


def whitening_inputs(population: Population, p: Tensors) -> tuple[Tensor, Tensor]:
    """The effects' precision, with a last axis for their groups, and the factors' loadings."""
    model = population.model
    inverse_root = model.inverse_root(p)
    precision = pt.dot(inverse_root.T, inverse_root)[..., None]
    if model.effects.factors:
        ratios = model.sd_ratios(p)
        precision /= ratios[:, None] * ratios
    return precision, model.loadings(p)


@dataclass(frozen=True)
class Density:
    """The log density of x and z. A point is x followed by z, flattened."""

    program: Program
    size: int
    shape: tuple[int, int]

    def __call__(self, x: Array, z: Array) -> tuple[float, Array, Array]:
        """The value, which is -inf unless all is finite, and the gradients in x and z."""
        d_x, d_z, value, *_ = self.program(x, z)
        return float(value) if np.isfinite(self.program.outputs).all() else -np.inf, d_x, d_z

    def copy(self) -> "Density":
        return replace(self, program=self.program.copy())

    def split(self, point: Array) -> tuple[Array, Array]:
        return point[: self.size], point[self.size :].reshape(self.shape)


class _Graph:
    """Outputs in terms of x, z, a whitening and a model's inputs. It takes none of their values."""

    def __init__(self, population: Population, numbers: Tree) -> None:
        self.model = population.model
        self.x, self.z = pt.dvector("x"), pt.dmatrix("z")
        self.inputs = map_tree(lambda _, array: placeholder(array), numbers)
        # All that may change without compiling again. Unless `whitens`, z is the effects.
        whitens, centre, axes = pt.dscalar(), pt.dvector(), pt.dmatrix()
        subject_arrays, self.places = [pt.dtensor4(), pt.dtensor3(), pt.dtensor3()], pt.imatrix()
        self.settings = [self.inputs["weights"], whitens, centre, axes, *subject_arrays]

        w, constants = centre + pt.dot(axes, self.x), self.inputs["constants"]
        self.variables, self.log_jacobian = population.variables(w, constants)
        self.p = population.values(self.variables, constants) | constants
        if not population.model.effect_labels:
            self.sums = self.effects = self.z
            self.log_volumes = pt.zeros((self.z.shape[1],))
            return
        precision, loadings = whitening_inputs(population, self.p)
        unit = np.eye(len(population.model.effect_labels))[..., None]
        precision = whitens * precision + (1 - whitens) * unit
        if (group := self.inputs["data"].get("group")) is not None:
            precision = precision[..., group]
        z = self.z
        if split := self.inputs.get("split"):
            z = pt.concatenate([z, z[:, split["subjects"]]], axis=1)
            loadings = pt.concatenate([loadings, pt.ones_like(loadings[:1])])
        self.sums, self.log_volumes = whiten(
            z, precision, loadings, population.features(w), *subject_arrays, self.places
        )
        # Outside this graph, a sampler's "effects" are these sums with any centres' effects.
        self.effects = population.model.less_centres(self.p, self.sums, self.inputs["data"])

    def by_subject(self) -> list[Tensor]:
        """The log density of each subject's z and data, and under a split its parts' log odds."""
        data, count = self.inputs["data"], self.z.shape[1]
        law = self.model.effects_log_density(self.p, self.effects, data.get("group"))
        total = self.log_volumes + law
        for terms in self.model.terms(self.p, self.effects, data).values():
            for term in terms:
                total = total[term.subject].inc(term.values)
        if not (split := self.inputs.get("split")):
            return [total]
        subjects, boundary = split["subjects"], split["boundary"]
        first, second = (
            total[at]
            - pt.softplus(sign * ((boundary[:-1] * self.sums[:, at]).sum(0) + boundary[-1]))
            for at, sign in ((subjects, 1), (slice(count, None), -1))
        )
        return [total[:count][subjects].set(log_sum_exp(pt.stack([first, second]))), second - first]

    def compile(self, outputs: list[Tensor], numbers: Tree, whitening: Whitening) -> Program:
        settings = _settings(numbers["weights"], whitening)
        z_shape = (whitening.offset.shape[1], whitening.count)
        shapes = [whitening.centre.shape, z_shape, *map(np.shape, settings)]
        moving = dict(zip([self.x, self.z, *self.settings], shapes, strict=True))
        fixed = dict(zip(leaves(self.inputs).values(), leaves(numbers).values(), strict=True))
        return Program(outputs, moving, fixed | {self.places: whitening.places}).copy(*settings)


def _settings(weights: Array, whitening: Whitening, *, whitens: bool = True) -> list[Array]:
    own = [whitening.centre, whitening.axes, *whitening.subject_arrays()]
    return [weights, np.array(float(whitens)), *own]


def _posterior(population: Population, numbers: Tree) -> tuple[_Graph, list[Tensor]]:
    """With the log density's gradients in x and z, its value, and the effects."""
    graph, pymc = _Graph(population, numbers), compilable_model(population, numbers)
    substitutes, variance_jacobian = pymc.substitutes(graph.variables)
    substitutes[pymc.model.rvs_to_values[pymc.effects]] = graph.effects
    substitutes |= zip(leaves(pymc.inputs).values(), leaves(graph.inputs).values(), strict=True)
    # The effects' own variable is flat: their law is among the potentials.
    factors, odds = [*pymc.model.free_RVs[:-1], *pymc.model.potentials], []
    rest = pt.sum(graph.log_volumes)
    if "split" in numbers:  # The same terms, but added up a subject at a time.
        factors = factors[: -len(numbers["weights"])]
        by_subject, *odds = graph.by_subject()
        entry = population.model.entry_terms(graph.p, graph.inputs["data"])
        rest = pt.add(by_subject.sum(), *(term.values.sum() for term in entry))
    log_density = graph_replace(pymc.model.logp(factors), substitutes, strict=False)
    value = log_density + graph.log_jacobian + variance_jacobian + rest
    gradients: Any = pt.grad(value, [graph.x, graph.z], disconnected_inputs="ignore")
    return graph, [*gradients, value, graph.sums, *odds]


def _by_subject(population: Population, numbers: Tree) -> tuple[_Graph, list[Tensor]]:
    graph = _Graph(population, numbers)
    return graph, graph.by_subject()[:1]


def _of_entry(population: Population, numbers: Tree) -> tuple[_Graph, list[Tensor]]:
    graph = _Graph(population, numbers)
    return graph, [
        term.values for term in population.model.entry_terms(graph.p, graph.inputs["data"])
    ]


class Target:
    def __init__(
        self,
        population: Population,
        trial: Trial,
        resolution: int = 1,
        prior_powers: dict[str, float] | None = None,
        like: "Target | None" = None,
        entry_rule: EntryRule | None = None,
    ) -> None:
        self.population, self.model = population, population.model
        self.trial, self.resolution = trial, resolution
        self.entry_rule: EntryRule = entry_rule or (like.entry_rule if like else ROUGH)
        self.data = self.model.data(trial, resolution, with_entry=False)
        self.data |= self.model.entry_data(trial, self.entry_rule)
        self.prior_powers = prior_powers or {}
        self.inputs = model_inputs(population, self.data, self.prior_powers)
        self.shape = (len(self.model.effect_labels), len(trial))
        self._graphs: dict[Any, tuple[_Graph, list[Tensor]]] = like._graphs if like else {}
        self._programs: dict[bytes, Program] = {}
        self._less_centres = numeric(self.model.less_centres)
        if like:
            self.places = like.places
        self._whitening_inputs: Any = (
            like._whitening_inputs
            if like
            else numeric(
                lambda p: whitening_inputs(population, p | population.fixed_constants()),
                batched=True,
            )
        )

    @cached_property
    def places(self) -> Array:
        """Each factor with each coordinate that moves it, as seen at a point near the start."""
        population, rng = self.population, np.random.default_rng(0)
        centre, steps = population.start()
        moved = np.flatnonzero(~population.is_exchangeable) if self.shape[0] else np.zeros(0, int)
        w = centre + 0.1 * steps * rng.standard_normal(len(centre))
        values = population.values_at(np.vstack([w, w + 0.1 * np.diag(steps)[moved]]))
        here, *others = (one_draw(values, at) for at in range(1 + len(moved)))
        sums = 0.1 * population.evaluator.draw_effects(rng, here, self.trial.covariates)
        data = as_arrays({key: part for key, part in self.data.items() if key != "entry"})
        before, *after = (
            population.evaluator.log_likelihoods(p, self.own_effects(p, sums), data)
            for p in (here, *others)
        )
        depends = np.reshape([(x != before).any(axis=1) for x in after], (-1, len(before)))
        factors, at = np.nonzero(depends.T)
        return np.c_[factors, moved[at]].astype(np.int32)

    def own_effects(self, p: Arrays, sums: Array) -> Array:
        """The sampler's effects, less their centres'."""
        centres = self.data.get("centres")
        return self._less_centres(p, sums, {"centres": centres}) if centres else sums

    def on(self, trial: Trial, resolution: int, entry_rule: EntryRule | None = None) -> "Target":
        """The same model on other data, with the same graph if they hold the same kinds of rows."""
        return Target(self.population, trial, resolution, self.prior_powers, self, entry_rule)

    @property
    def has_quadrature(self) -> bool:
        return "entry" in self.data or self.model.needs_quadrature

    def whitening_inputs(self, w: Array) -> tuple[Array, Array, Array]:
        """The effects' precision, the factors' loadings and the features, for each row of `w`."""
        precision, loadings = self._whitening_inputs(self.population.values_at(w))
        loadings = np.broadcast_to(loadings, (len(w), *loadings.shape[-2:]))
        return precision, loadings, self.population.features_at(w)

    def effects(self, whitening: Whitening, w: Array, z: Array, dtype: type = np.float64) -> Array:
        if not self.model.effect_labels:
            return z.astype(dtype)
        program, count = self.whitened(whitening.in_own_coordinates()).program, len(self.trial)
        rng = np.random.default_rng(0)  # Any stream that the sampler did not use will do.

        def one(*point: Array) -> Array:
            effects, *odds = program(*point)[3:]
            if whitening.split:
                is_second = np.flatnonzero(rng.logistic(size=len(odds[0])) < odds[0])
                effects[:, whitening.split.subjects[is_second]] = effects[:, count + is_second]
            return effects[:, :count]

        return np.fromiter(map(one, w, z), (dtype, self.shape), len(z))

    def whiten(self, whitening: Whitening, w: Array, effects: Array) -> Array:
        """The z that stands for these effects, in the likelier part where there are two."""
        (size, count), split = self.shape, whitening.split
        if not size:
            return effects
        # Effects are linear in z.
        program = self.whitened(whitening.in_own_coordinates()).program
        found = np.array([program(w, unit)[3] for unit in np.eye(size + 1, size)[..., None]])
        columns = np.arange(count)
        if split:
            odds = (split.boundary[:-1] * effects[:, split.subjects]).sum(0) + split.boundary[-1]
            columns[split.subjects[odds > 0]] = count + np.flatnonzero(odds > 0)
        *moved, at_zero = found[..., columns]
        return np.linalg.solve((moved - at_zero).T, (effects - at_zero).T[..., None])[..., 0].T

    def non_centred(self, centre: Array, axes: Array) -> Whitening:
        shape = (len(self.model.factors), *self.shape)
        return Whitening.non_centred(centre, axes, shape, self.places)

    def _density(self, whitening: Whitening, weights: Array, *, whitens: bool) -> Density:
        split = vars(whitening.split).values() if whitening.split else ()
        if (key := b"".join(x.tobytes() for x in split)) not in self._programs:
            data = self.data
            if whitening.split:
                doubled = self.trial.take(whitening.split.columns(len(self.trial)))
                data = data | self.model.data(doubled, self.resolution, with_entry=False)
            self._programs[key] = self._compile(_posterior, whitening, data)
        program = self._programs[key].copy(*_settings(weights, whitening, whitens=whitens))
        return Density(program, self.population.size, self.shape)

    def whitened(self, whitening: Whitening) -> Density:
        return self._density(whitening, self.inputs["weights"], whitens=True)

    def natural(self, factor: int | None = None) -> Density:
        """The density of (w, effects). With `factor`, the priors and that factor alone, if any."""
        size, weights = self.population.size, self.inputs["weights"]
        weights = weights if factor is None else np.arange(len(weights)) == factor
        return self._density(self.non_centred(np.zeros(size), np.eye(size)), weights, whitens=False)

    def entry_corrections(self, w: Array) -> Array:
        """What delayed entry adds to each subject's log likelihood, for each row of `w`."""
        found = np.zeros((len(w), len(self.trial)))
        if "entry" in self.data:
            found[:, self.data["entry"]["subject"]] = [self._entry(at)[0] for at in w]
        return found

    @cached_property
    def _entry(self) -> Program:
        size = self.population.size
        return self._compile(_of_entry, self.non_centred(np.zeros(size), np.eye(size)), self.data)

    def by_subject(self, whitening: Whitening, data: Tree) -> Program:
        """From x and z, the log density of each subject's z and `data`, given x.

        `data` has a subject for each column of the whitening, and may lack some factors.
        The correction for delayed entry is left out.
        """
        return self._compile(_by_subject, whitening, data)

    def _compile(self, build: Callable[..., Any], whitening: Whitening, data: Tree) -> Program:
        own = {"data": data} | ({"split": vars(whitening.split)} if whitening.split else {})
        numbers = self.inputs | map_tree(lambda _, array: as_array(array), own)
        if (key := (build, *leaves(numbers))) not in self._graphs:
            self._graphs[key] = build(self.population, numbers)
        graph, outputs = self._graphs[key]
        return graph.compile(outputs, numbers, whitening)
