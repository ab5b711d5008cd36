"""A posterior ready to be evaluated: the PyMC model, compiled in the sampler's coordinates."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from jointdyn.data.trial import Trial
from jointdyn.inference.backend.compiled import Bound, Density, compile_density
from jointdyn.inference.whitening import Whiten, Whitening
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population
from jointdyn.model.pymc_model import compilable_model, model_inputs
from jointdyn.model.tensors import (
    Array,
    Tensor,
    Tensors,
    Tree,
    as_array,
    leaves,
    map_tree,
    numeric,
    placeholder,
)


def whitening_inputs(model: JointModel, p: Tensors) -> tuple[Tensor, Tensor]:
    """Each group's precision matrix of the effects, one under another; and the loadings."""
    inverse_root = model.inverse_root(p)
    precision = pt.dot(inverse_root.T, inverse_root)
    if model.effects.factors:
        ratios = model.sd_ratios(p).T
        by_group = precision / (ratios[:, :, None] * ratios[:, None, :])
        precision = by_group.reshape((-1, len(model.effect_labels)))
    return precision, model.loadings(p)


def density_arrays(inputs: Tree, whitening: Whitening, *, whitens_effects: bool) -> list[Array]:
    """Without `whitens_effects`, z is the effects themselves."""
    own = [whitening.centre, whitening.axes, float(whitens_effects), *whitening.subject_arrays()]
    return [*map(as_array, own), *leaves(inputs).values()]


def whitened_density(population: Population, numbers: Tree) -> Density:
    """`numbers` are the model's inputs. The graph takes their kinds, and none of their values."""
    model, size = population.model, len(population.model.effect_labels)
    pymc = compilable_model(population, numbers)
    blank = Whitening.non_centred(np.zeros(1), np.zeros((1, 1)), 1, 1, np.zeros(1))
    arrays = density_arrays(numbers, blank, whitens_effects=True)
    inputs = [placeholder(array) for array in arrays]
    centre, axes, whitens, *subject_arrays = inputs[:8]
    shared = dict(zip(leaves(pymc.inputs).values(), inputs[8:], strict=True))

    x, z = pt.dvector("x"), pt.dmatrix("z")
    w = centre + pt.dot(axes, x)
    constants = map_tree(lambda _, variable: shared[variable], pymc.inputs["constants"])
    variables, log_jacobian = population.variables(w, constants)
    substitutes, variance_jacobian = pymc.substitutes(variables)

    precision, loadings = whitening_inputs(
        model, population.values(variables, constants) | constants
    )
    unit = np.tile(np.eye(size), (model.effects.group_count, 1))
    precision = whitens * precision + (1 - whitens) * unit
    effects, log_volumes, *_ = (
        Whiten().make_node(precision, loadings, population.features(w), z, *subject_arrays).outputs
    )
    substitutes[pymc.model.rvs_to_values[pymc.effects]] = effects

    # The effects' own variable is flat: their law is among the potentials.
    log_density = pymc.model.logp([*pymc.model.free_RVs[:-1], *pymc.model.potentials])
    log_density = graph_replace(log_density, substitutes | shared, strict=False)
    value = log_density + log_jacobian + variance_jacobian + pt.sum(log_volumes)
    return Density([x, z, *inputs], value)


class Target:
    def __init__(
        self,
        population: Population,
        trial: Trial,
        resolution: int = 1,
        prior_powers: dict[str, float] | None = None,
        like: "Target | None" = None,
    ) -> None:
        self.population, self.model = population, population.model
        self.trial, self.resolution = trial, resolution
        self.data = self.model.data(trial, resolution)
        self.prior_powers = prior_powers or {}
        self.inputs = model_inputs(population, self.data, self.prior_powers)
        self.shape = (len(self.model.effect_labels), len(trial))
        self.function: Any
        self._whitening_inputs: Any
        if like and leaves(like.inputs).keys() == leaves(self.inputs).keys():
            self.function, self._whitening_inputs = like.function, like._whitening_inputs
        else:
            self.function = compile_density(whitened_density(population, self.inputs))
            self._whitening_inputs = numeric(
                lambda p: whitening_inputs(self.model, p | population.fixed_constants()),
                batched=True,
            )

    def on(self, trial: Trial, resolution: int) -> "Target":
        """The same model on other data, with the same code if they hold the same kinds of rows."""
        return Target(self.population, trial, resolution, self.prior_powers, like=self)

    @property
    def has_quadrature(self) -> bool:
        return "entry" in self.data or any(cause.needs_quadrature for cause in self.model.causes)

    def whitening_inputs(self, w: Array) -> tuple[Array, Array, Array]:
        """The effects' precision, the factors' loadings and the features, for each row of `w`."""
        precision, loadings = self._whitening_inputs(self.population.values_at(w))
        loadings = np.broadcast_to(loadings, (len(w), *loadings.shape[-2:]))
        return precision, loadings, self.population.features_at(w)

    def effects(self, whitening: Whitening, w: Array, z: Array, dtype: type = np.float64) -> Array:
        rows = zip(*self.whitening_inputs(w), z, strict=True)
        each = (whitening.effects(*row) for row in rows)
        return np.fromiter(each, (dtype, self.shape), len(z))

    def non_centred(self, centre: Array, axes: Array) -> Whitening:
        group = self.data.get("group", np.zeros(len(self.trial)))
        return Whitening.non_centred(centre, axes, len(self.model.factors), self.shape[0], group)

    def whitened(self, whitening: Whitening) -> Bound:
        arrays = density_arrays(self.inputs, whitening, whitens_effects=True)
        return Bound(self.function, arrays, self.population.size, self.shape)

    def natural(self, factor: int | None = None) -> Bound:
        """The density of (w, effects). With `factor`, the priors and that factor alone."""
        size, inputs = self.population.size, self.inputs
        if factor is not None:
            inputs = inputs | {"weights": np.eye(len(inputs["weights"]))[factor]}
        identity = self.non_centred(np.zeros(size), np.eye(size))
        arrays = density_arrays(inputs, identity, whitens_effects=False)
        return Bound(self.function, arrays, size, self.shape)
