"""One transition of a No-U-Turn sampler that shortens its steps wherever the posterior is stiff.

The position is y = (point - centre) / scale. A step turns (y, momentum) exactly as a standard
normal would, and kicks them by the rest of the gradient. A step that changes the energy by too much
is cut into 2, 4, ... pieces, as in Bou-Rabee, Carpenter, Kleppe and Liu (2025). It counts only if
the step back would be cut alike, which keeps the chain reversible. If no cut will do, it diverged.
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
_TOLERANCE = 10.0
# Only `transition` is cached, so that its arithmetic cannot depend on what the cache held.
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
    call, point, gradient, centre, scale, statistics = space
    step /= pieces
    cosine, sine, size, energy = math.cos(step), math.sin(step), len(centre), 0.0
    for _ in range(pieces):
        for i in range(size):
            y, momentum = start[0, i], start[1, i] + 0.5 * step * start[2, i]
            end[0, i], end[1, i] = cosine * y + sine * momentum, cosine * momentum - sine * y
        for i in range(size):
            point[i] = centre[i] + scale[i] * end[0, i]
        _call(*call)
        statistics[_STEPS] += 1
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


@_inner
def _turns(orbit: Array, first: int, last: int) -> bool:
    a, b = orbit[first % len(orbit)], orbit[last % len(orbit)]
    at_first = at_last = 0.0
    for i in range(a.shape[1]):
        at_first += (b[0, i] - a[0, i]) * a[1, i]
        at_last += (b[0, i] - a[0, i]) * b[1, i]
    return at_first < 0 or at_last < 0


@_inner
def _has_turned(orbit: Array, first: int, count: int) -> bool:
    """Also across the seam of its two halves, or an orbit could go a whole turn unseen."""
    middle, last = first + count // 2, first + count - 1
    return _turns(orbit, first, last) or (
        count > 2 and (_turns(orbit, first, middle) or _turns(orbit, middle - 1, last))
    )


@_inner
def _copy(source: Array, target: Array) -> None:
    for row in range(len(target)):
        for i in range(target.shape[1]):
            target[row, i] = source[row, i]


@numba.njit(**_OPTIONS, cache=True, nogil=True)
def transition(
    state: Array,
    uniforms: Array,
    step: float,
    is_exact: bool,
    most_halvings: int,
    spare: Array,
    orbit: Array,
    space: Any,
) -> None:
    """Moves `state`, which comes with a fresh momentum, along an orbit of up to `len(orbit)`.

    Each doubling takes two `uniforms` from the front, and each step takes one from the back.
    Unless `is_exact`, any fall in energy is taken, which brings a chain in from far out.
    """
    gradient, statistics = space[2], space[5]
    new, back, candidate = spare[2], spare[3], spare[4]
    start = _leap(state, state, 0.0, np.int64(1), space)
    statistics[_ENERGY], statistics[_LOGP] = start, gradient[state.shape[1]]
    if start == math.inf:  # Rounding has moved it over an edge of the density.
        statistics[_DIVERGING] = 1
        return
    _copy(state, spare[0])
    _copy(state, spare[1])
    _copy(state, orbit[0])
    energies = np.full(2, start)  # of the two ends
    # Numba would compile each helper once more for a plain 0 or 1.
    first, count, weight, accepted = np.int64(0), np.int64(1), 1.0, 0.0
    candidate_energy = candidate_logp = 0.0
    for depth in range(round(math.log2(len(orbit)))):
        side = int(uniforms[2 * depth] < 0.5)
        end, signed, new_weight = spare[side], step if side else -step, 0.0
        for leaf in range(count):
            halvings, energy = 0, math.inf
            while True:
                energy = _leap(end, new, signed, 2**halvings, space)
                error = max(energy - energies[side], energies[side] - energy if is_exact else 0.0)
                if not halvings:
                    accepted += math.exp(-error)
                    statistics[_ACCEPTANCE] = accepted / (count + leaf)
                if error <= _TOLERANCE:
                    break
                halvings += 1
                if halvings > most_halvings:
                    statistics[_DIVERGING] = 1
                    return
            logp = gradient[state.shape[1]]
            statistics[_HALVINGS] = max(statistics[_HALVINGS], halvings)
            for fewer in range(halvings * is_exact):
                if abs(_leap(new, back, -signed, 2**fewer, space) - energy) <= _TOLERANCE:
                    return

            at = first + count + leaf if side else first - 1 - leaf
            _copy(new, end)
            _copy(new, orbit[at % len(orbit)])
            energies[side] = energy
            new_weight += math.exp(start - energy)
            if uniforms[-count - leaf] * new_weight <= math.exp(start - energy):
                _copy(new, candidate)
                candidate_energy, candidate_logp = energy, logp
            span = np.int64(2)
            while (leaf + 1) % span == 0:
                if _has_turned(orbit, at - span + 1 if side else at, span):
                    return
                span *= 2

        if uniforms[2 * depth + 1] * weight < new_weight:
            _copy(candidate, state)
            statistics[_ENERGY], statistics[_LOGP] = candidate_energy, candidate_logp
        first, count, weight = first - count * (1 - side), 2 * count, weight + new_weight
        if _has_turned(orbit, first, count):
            return
