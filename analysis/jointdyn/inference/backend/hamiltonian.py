"""Hamiltonian Monte Carlo that shortens its steps wherever the posterior is stiff.

The position is y = (point - centre) / scale. A step turns (y, momentum) exactly as a standard
normal would, and kicks them by the rest of the gradient. A step that changes the energy by too much
is cut into 2, 4, ... pieces, as in Bou-Rabee, Carpenter, Kleppe and Liu (2025). It counts only if
the step back would be cut alike, which keeps the chain reversible. If no cut will do, it diverged.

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
_TOLERANCE = 4.0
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
def _leap(start: Array, end: Array, step: float, pieces: int, space: Any) -> float:
    """The energy at `end`. A state's rows are y, the momentum and the kick."""
    call, point, gradient, centre, scale = space
    step /= pieces
    cosine, sine, size, energy = math.cos(step), math.sin(step), len(centre), 0.0
    for _ in range(pieces):
        for i in range(size):
            y, momentum = start[0, i], start[1, i] + 0.5 * step * start[2, i]
            end[0, i], end[1, i] = cosine * y + sine * momentum, cosine * momentum - sine * y
        for i in range(size):
            point[i] = centre[i] + scale[i] * end[0, i]
        _call(*call)
        energy = -gradient[size]
        for i in range(size):
            end[2, i] = scale[i] * gradient[i] + end[0, i]
        for i in range(size):
            end[1, i] += 0.5 * step * end[2, i]
            energy += 0.5 * end[1, i] ** 2
        if not abs(energy) < math.inf:
            return math.inf
        start = end
    return energy


@numba.njit(**_OPTIONS, cache=True, nogil=True)
def travel(
    states: Array,
    paths: Array,
    draws: Array,
    statistics: Array,
    is_exact: bool,
    most_halvings: int,
    space: Any,
) -> None:
    """Moves the first of four `states` along each path: a step, a count and a log uniform.

    `draws` come as momenta and leave as positions. Unless `is_exact`, any fall in energy is taken,
    and so is the start of a path that fails, which brings a chain in from far out.
    """
    state, here, new, back = states[0], states[1], states[2], states[3]
    gradient, size = space[2], draws.shape[1]
    _leap(state, state, 0.0, np.int64(1), space)
    logp = gradient[size]
    for draw in range(len(draws)):
        step, count, row = paths[draw, 0], int(paths[draw, 1]), statistics[draw]
        start, end_logp, is_whole = -logp, logp, True
        for i in range(size):
            here[0, i], here[1, i], here[2, i] = state[0, i], draws[draw, i], state[2, i]
            start += 0.5 * here[1, i] ** 2
        energy, taken = start, 0
        while is_whole and taken < count:
            taken, after, halvings = taken + 1, math.inf, 0
            while True:
                after = _leap(here, new, step, 1 << halvings, space)
                row[_STEPS] += 1 << halvings
                error = max(after - energy, energy - after if is_exact else 0.0)
                if not halvings and error < math.inf:
                    row[_ACCEPTANCE] += math.exp(-error)
                if error <= _TOLERANCE:
                    break
                halvings += 1
                if halvings > most_halvings:
                    row[_DIVERGING], is_whole = 1, False
                    break
            if is_whole:
                end_logp, row[_HALVINGS] = gradient[size], max(row[_HALVINGS], halvings)
                for fewer in range(halvings * is_exact):
                    row[_STEPS] += 1 << fewer
                    before = _leap(new, back, -step, 1 << fewer, space)
                    is_whole &= abs(before - after) > _TOLERANCE
                here, new, energy = new, here, after
        row[_ACCEPTANCE] /= taken
        if (is_whole or not is_exact) and paths[draw, 2] < start - energy:
            logp, start = end_logp, energy
            for i in range(size):
                state[0, i], state[2, i] = here[0, i], here[2, i]
        row[_ENERGY], row[_LOGP] = start, logp
        for i in range(size):
            draws[draw, i] = state[0, i]
