"""Hamiltonian Monte Carlo that shortens its steps wherever the posterior is stiff.

The position is y = (point - centre) / scale. A step turns (y, momentum) exactly as a standard
normal would, and kicks them by the rest of the gradient. A path whose energy strays is followed
again with steps of a half, a quarter, and so on. It counts only if the path back would need the
same steps, which keeps the chain reversible. If no steps will do, it diverged.

A path proposes its end. A No-U-Turn sampler would move half as far for the same gradients, and
after whitening there is little left for it to learn of a path's length.
"""

import math
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from jointdyn.model.tensors import Array

STATISTICS = ("acceptance_rate", "n_steps", "diverging", "halvings", "energy", "logp")
_ACCEPTANCE, _STEPS, _DIVERGING, _HALVINGS, _ENERGY, _LOGP = range(len(STATISTICS))
_TOLERANCE = 6.0
# Only `travel` is cached, so that its arithmetic cannot depend on what the cache held.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_inner: Any = numba.njit(**_OPTIONS, **_UNWRAPPED)


@intrinsic
def _call(_: Any, function: Any, first: Any, second: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, addresses: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 2)
        builder.call(builder.inttoptr(addresses[0], kind.as_pointer()), addresses[1:])

    return numba.void(numba.int64, numba.int64, numba.int64), generate


@_inner
def _follow(state: Array, start: float, step: float, count: int, is_exact: bool, space: Any) -> Any:
    """Moves `state`, whose rows are y, the momentum and the kick, until its energy strays.

    Gives the last energy, which is infinite if so, the steps taken, and their mean acceptance.
    """
    call, point, gradient, centre, scale = space
    cosine, sine, size = math.cos(step), math.sin(step), len(centre)
    y, momentum, kick = state[0], state[1], state[2]
    before = lowest = highest = start
    accepted = 0.0
    for taken in range(1, count + 1):
        for i in range(size):
            half = momentum[i] + 0.5 * step * kick[i]
            y[i], momentum[i] = cosine * y[i] + sine * half, cosine * half - sine * y[i]
        for i in range(size):
            point[i] = centre[i] + scale[i] * y[i]
        _call(*call)
        energy = -gradient[size]
        for i in range(size):
            kick[i] = scale[i] * gradient[i] + y[i]
        for i in range(size):
            momentum[i] += 0.5 * step * kick[i]
            energy += 0.5 * momentum[i] ** 2
        if not abs(energy) < math.inf:
            return math.inf, taken, accepted / taken
        accepted += math.exp(-max(energy - before, before - energy if is_exact else 0.0))
        before, lowest = energy, min(lowest, energy)
        highest = max(highest, energy) if is_exact else energy
        if highest - lowest > _TOLERANCE:
            return math.inf, taken, accepted / taken
    return before, count, accepted / count


@_inner
def _copy(source: Array, target: Array) -> None:
    for row in range(3):
        for i in range(target.shape[1]):
            target[row, i] = source[row, i]


@numba.njit(**_OPTIONS, cache=True, nogil=True)
def travel(
    states: Array,
    paths: Array,
    draws: Array,
    statistics: Array,
    is_exact: bool,
    most_halvings: int,
    most_steps: int,
    space: Any,
) -> None:
    """Moves the first of three `states` along each path: a step, a count and a log uniform.

    `draws` come as momenta and leave as positions. Unless `is_exact`, any fall in energy is taken,
    which brings a chain in from far out.
    """
    state, end, back = states[0], states[1], states[2]
    gradient, size = space[2], draws.shape[1]
    _follow(state, 0.0, 0.0, np.int64(1), is_exact, space)  # for the kick and the density
    logp = gradient[size]
    for draw in range(len(draws)):
        step, count, row, start = paths[draw, 0], int(paths[draw, 1]), statistics[draw], -logp
        for i in range(size):
            state[1, i] = draws[draw, i]
            start += 0.5 * draws[draw, i] ** 2
        energy, halvings = math.inf, -1
        while energy == math.inf and halvings < most_halvings:
            halvings += 1
            _copy(state, end)
            steps = min(count << halvings, most_steps)
            energy, taken, accepted = _follow(
                end, start, step / 2**halvings, steps, is_exact, space
            )
            row[_STEPS] += taken
            if not halvings:
                row[_ACCEPTANCE] = accepted
        row[_DIVERGING], row[_HALVINGS] = energy == math.inf, halvings
        moves, end_logp = paths[draw, 2] < start - energy, gradient[size]
        for fewer in range(halvings * is_exact):
            if moves:
                _copy(end, back)
                steps = min(count << fewer, most_steps)
                before, taken, _ = _follow(back, energy, -step / 2**fewer, steps, is_exact, space)
                row[_STEPS] += taken
                moves = before == math.inf
        if moves:
            logp, start = end_logp, energy
            _copy(end, state)
        row[_ENERGY], row[_LOGP] = start, logp
        for i in range(size):
            draws[draw, i] = state[0, i]
