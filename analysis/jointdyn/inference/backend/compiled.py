"""A graph as machine code, for inputs of given shapes."""

import math
from collections.abc import Sequence
from copy import copy
from ctypes import POINTER, c_double, c_void_p, cast
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from jointdyn.inference.backend import machine
from jointdyn.inference.backend.loops import WIDTH, allocate, schedule
from jointdyn.inference.backend.lowering import Moving, placed, record
from jointdyn.inference.backend.tape import Tape, Vector, positions
from jointdyn.model.tensors import Array, Tensor

type Shape = tuple[int, ...]


class Program:
    """`moving` inputs may change between calls, and `fixed` ones may not.

    The moving inputs lie end to end in `inputs`, and the outputs likewise in `outputs`. One program
    serves one thread, and `copy` makes another from the same code.
    """

    def __init__(
        self, outputs: list[Tensor], moving: dict[Tensor, Shape], fixed: dict[Tensor, Array]
    ) -> None:
        tape, self._input_shapes = Tape(), list(moving.values())
        source = Vector(tape, "input", (), sum(map(math.prod, self._input_shapes)), None)
        inputs = map(Moving, _pieces(positions(source), self._input_shapes))
        found = record(tape, outputs, fixed | dict(zip(moving, inputs, strict=True)))
        found = [placed(tape, value) for value in found]
        self._output_shapes = [array.shape for array in found]
        result = tape.gathered(np.concatenate([array.ravel() for array in found]))

        loops = schedule(result)
        starts, size = allocate(loops, [source, result])
        self._steps, self._used_by_steps = _steps(loops, starts)
        self.in_python = sum(loop[0].op == "python" for loop in loops)
        self._input, self._output = (
            slice(starts[x], starts[x] + x.length) for x in (source, result)
        )
        self._use(np.zeros(size))
        for vector, start in starts.items():
            if (known := vector.known()) is not None:
                self.memory[start : start + vector.length] = known

    def _use(self, contents: Array) -> None:
        spare = np.empty(len(contents) + WIDTH)
        self.memory = spare[-spare.ctypes.data // 8 % WIDTH :][: len(contents)]  # aligned
        self.memory[:] = contents
        self.inputs, self.outputs = self.memory[self._input], self.memory[self._output]
        self._inputs = _pieces(self.inputs, self._input_shapes)
        self._outputs = _pieces(self.outputs, self._output_shapes)
        # For compiled callers: the address of a function, and its two arguments.
        self.call = (machine.driver(), self.memory.ctypes.data, self._steps.ctypes.data)
        self._run = partial(machine.Step(self.call[0]), *self.call[1:])

    def copy(self, *last_inputs: Array) -> "Program":
        other = copy(self)
        other._use(self.memory)
        for place, array in zip(other._inputs[::-1], last_inputs[::-1], strict=False):
            place[...] = array
        return other

    def __call__(self, *first_inputs: Array) -> list[Array]:
        """The other inputs stay as they were."""
        for place, array in zip(self._inputs, first_inputs, strict=False):
            place[...] = array
        self._run()
        return [array.copy() for array in self._outputs]


def _pieces(flat: Array, shapes: Sequence[Shape]) -> list[Array]:
    ends = accumulate(map(math.prod, shapes))
    return [flat[end - math.prod(x) : end].reshape(x) for x, end in zip(shapes, ends, strict=True)]


def _steps(loops: list[list[Vector]], starts: dict[Vector, int]) -> tuple[Array, list[Any]]:
    """What the driver runs, and the objects whose addresses that holds."""
    parts = [
        _callback(loop[0], starts) if loop[0].op == "python" else machine.Loop(loop, starts)
        for loop in loops
    ]
    code = iter(machine.addresses([part for part in parts if isinstance(part, machine.Loop)]))
    steps = [
        (next(code), part.table.ctypes.data)
        if isinstance(part, machine.Loop)
        else (cast(part, c_void_p).value, 0)
        for part in parts
    ]
    return np.array([*steps, (0, 0)], np.int64), [getattr(part, "table", part) for part in parts]


def _callback(vector: Vector, starts: dict[Vector, int]) -> Any:
    *inputs, output = (slice(starts[x], starts[x] + x.length) for x in (*vector.operands, vector))
    evaluate, size = vector.detail, max(place.stop for place in (*inputs, output))

    def step(address: Any, _: Any) -> None:
        memory = np.ctypeslib.as_array(cast(address, POINTER(c_double)), (size,))
        memory[output] = np.nan  # An exception cannot pass through compiled code.
        with np.errstate(all="ignore"):
            results = evaluate(*(memory[place] for place in inputs))
        memory[output] = np.concatenate([result.ravel() for result in results])

    return machine.Step(step)
