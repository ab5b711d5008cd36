"""A posterior ready to be evaluated: a model, a trial and the compiled density."""

from functools import partial
from typing import Any

import numpy as np

from jointdyn.data.trial import Trial
from jointdyn.inference.backend.compiled import Bound, compile_density
from jointdyn.inference.density import density_arrays, whitened_density, whitening_inputs
from jointdyn.inference.whitening import Whitening
from jointdyn.model.population import Population
from jointdyn.model.pymc_model import model_inputs
from jointdyn.model.tensors import Array, leaves, numeric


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
            self._whitening_inputs = numeric(partial(whitening_inputs, self.model), batched=True)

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
        return Whitening.non_centred(centre, axes, (len(self.model.factors), *self.shape))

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
