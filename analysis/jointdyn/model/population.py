"""Population parameters in their three forms: sampler's coordinates, values by key, and names."""

from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from jointdyn.model.effects import ROOT, SD
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.joint import JointModel
from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, numeric


class Population:
    """Coordinates are one unconstrained vector `w`. Numeric methods take a leading draw axis."""

    def __init__(self, model: JointModel) -> None:
        self.model = model
        ends = list(
            accumulate((len(parameter.labels) for parameter in model.parameters), initial=0)
        )
        self.size = ends[-1]
        self._places = list(zip(model.parameters, ends, ends[1:], strict=False))
        self.constants = dict(model.constants)
        for parameter in model.parameters:
            if (knee := parameter.knee) is not None:
                self.constants[f"{parameter.key}.knee"] = knee[0] if parameter.is_scalar else knee
        self.is_exchangeable = np.concatenate(
            [[not parameter.is_whitened] * len(parameter.labels) for parameter in model.parameters]
        )
        self.has_knee = np.concatenate(
            [[parameter.knee is not None] * len(parameter.labels) for parameter in model.parameters]
        )
        self.variables_at = numeric(
            lambda w: self.variables(w, self.fixed_constants())[0], batched=True
        )
        self.features_at = numeric(self.features, batched=True)
        self._values = numeric(lambda free: self.values(free, self.fixed_constants()), batched=True)
        self._quantities = numeric(self.quantities, batched=True)

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.model)

    def fixed_constants(self) -> Tensors:
        return {key: pt.constant(value, dtype="float64") for key, value in self.constants.items()}

    def start(self) -> tuple[Array, Array]:
        """A plausible point, and a cautious step in each coordinate."""
        points, steps = [], []
        for parameter in self.model.parameters:
            start, step = parameter.start, np.full(len(parameter.labels), 0.2)
            if parameter.support == "real":
                step = np.array([0.1 * default.arguments[1] for default in parameter.defaults])
            elif parameter.support == "correlation":
                start = np.log(start / (1 - start))
            elif (knee := parameter.knee) is not None:
                start = np.log(np.expm1(start / knee))
            else:
                start = np.log(start)
            points.append(start)
            steps.append(step)
        return np.concatenate(points), np.concatenate(steps)

    def features(self, w: Tensor) -> Tensor:
        """w, but levelling off where its parameter nears 0, as any likelihood does."""
        return pt.switch(self.has_knee, pt.softplus(w), w)

    def variables(self, w: Tensor, constants: Tensors) -> tuple[Tensors, Tensor]:
        """The variables that the priors are on, and the log |Jacobian| of the map to them."""
        p, log_jacobians = dict(constants), []
        for parameter, first, end in self._places:
            key = parameter.key
            x = w[first] if parameter.is_scalar else w[first:end]
            if parameter.support == "real":
                p[key] = x
                continue
            if parameter.support == "correlation":
                p[key] = pt.sigmoid(x)
                log_jacobian = x - 2 * pt.softplus(x)
            elif (knee := constants.get(f"{key}.knee")) is not None:
                p[key] = knee * pt.softplus(x)
                log_jacobian = pt.log(knee) + x - pt.softplus(x)
            else:
                p[key], log_jacobian = pt.exp(x), x
            log_jacobians.append(log_jacobian.sum())
        log_jacobians += [part.straighten(p) for part in self.model.parts]
        return {item.key: p[item.key] for item in self.model.parameters}, sum(
            log_jacobians, pt.zeros(())
        )

    def values(self, variables: Tensors, constants: Tensors) -> Tensors:
        p = variables | constants
        for part in self.model.parts:
            part.settle(p)
        return {key: value for key, value in p.items() if key not in constants}

    def values_at(self, w: Array) -> Arrays:
        return self.values_of(self.variables_at(w))

    def values_of(self, variables: Arrays) -> Arrays:
        values = self._values(variables)
        if SD not in values:
            return self._completed(values)
        # Without correlations their root is a constant, which batching leaves as it is.
        shape = (*values[SD].shape, values[SD].shape[-1])
        return values | {ROOT: np.broadcast_to(values[ROOT], shape)}

    def quantities(self, p: Tensors) -> Tensors:
        return self.model.quantities(p)

    def named(self, values: Arrays) -> Arrays:
        """Reported parameters and quantities, by their names in summary.csv."""
        named: Arrays = {}
        for parameter in self.model.parameters:
            if not parameter.exchangeable:
                columns = values[parameter.key].reshape(-1, len(parameter.labels)).T
                named |= zip(parameter.labels, columns, strict=True)
        return named | self._quantities(values)

    def mixture(self, values: Arrays) -> Arrays:
        """The values that `named` leaves out: a mixture's weights and locations."""
        return {item.key: values[item.key] for item in self.model.parameters if item.exchangeable}

    def from_named(self, named: Mapping[str, ArrayLike]) -> Arrays:
        """Values by key from `named` and `mixture` together, with or without a draw axis."""
        values = {
            item.key: np.asarray(named[item.key], float)
            if item.is_scalar or item.exchangeable
            else np.stack([np.asarray(named[label], float) for label in item.labels], axis=-1)
            for item in self.model.parameters
        }
        return self._completed(values)

    def _completed(self, values: Arrays) -> Arrays:
        first = self.model.parameters[0]
        shape = values[first.key].shape
        return self.model.effects.completed(values, shape if first.is_scalar else shape[:-1])


def one_draw(values: Arrays, draw: int) -> Arrays:
    return {key: value[draw] for key, value in values.items()}
