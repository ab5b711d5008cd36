"""A record of arithmetic on vectors, from which `machine` makes code.

A tensor is held as an array of positions, each naming one element of one recorded vector. Slicing,
joining and broadcasting move positions, so they cost nothing when the code runs.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Positions = NDArray[np.int64]
type Floats = NDArray[np.float64]
type Operand = Vector | float

SHIFT = 32  # A position is its vector's number times 2^32, plus the element's.
ZERO = 0  # the position of the number 0
_MOST_ROWS = 16  # that an elementwise operation is written out for, one by one
_WIDEST_SUM = 12


class Vector:
    """One of length 1 stands for that number in every element."""

    __slots__ = ("detail", "length", "number", "op", "operands", "tape")

    def __init__(
        self, tape: "Tape", op: str, operands: tuple["Vector", ...], length: int, detail: Any
    ) -> None:
        self.tape, self.op, self.operands = tape, op, operands
        self.length, self.detail, self.number = length, detail, len(tape.vectors)
        tape.vectors.append(self)

    def do(self, op: str, *others: Operand, detail: Any = None) -> "Vector":
        operands = (self, *map(self.tape.vector, others))
        return self.tape.record(op, operands, max(x.length for x in operands), detail)

    def _is(self, number: float) -> bool:
        return self.op == "literal" and self.detail == number

    def __add__(self, other: Operand) -> "Vector":
        other = self.tape.vector(other)
        return self if other._is(0) else other if self._is(0) else self.do("add", other)

    def __sub__(self, other: Operand) -> "Vector":
        other = self.tape.vector(other)
        return self if other._is(0) else -other if self._is(0) else self.do("subtract", other)

    def __mul__(self, other: Operand) -> "Vector":
        other = self.tape.vector(other)
        if self._is(0) or other._is(1):
            return self
        return other if other._is(0) or self._is(1) else self.do("multiply", other)

    def __truediv__(self, other: Operand) -> "Vector":
        other = self.tape.vector(other)
        if other.length < self.length:  # Dividing is many times slower than multiplying.
            return self * (1 / other)
        return self if self._is(0) or other._is(1) else self.do("divide", other)

    def __neg__(self) -> "Vector":
        return self.tape.vector(-self.detail) if self.op == "literal" else self.do("negate")

    def __abs__(self) -> "Vector":
        return self.do("llvm.fabs")

    def sqrt(self) -> "Vector":
        return self.do("llvm.sqrt")

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "Vector":
        return self.tape.vector(other) - self

    def __rtruediv__(self, other: float) -> "Vector":
        return self.tape.vector(other) / self

    def known(self) -> Floats | None:
        """Its elements, if they are fixed before the code runs."""
        if self.op == "literal":
            return np.array([self.detail])
        return np.frombuffer(self.detail) if self.op == "constant" else None


class Tape:
    def __init__(self) -> None:
        self.vectors: list[Vector] = []
        self._seen: dict[Any, Vector] = {}
        self.vector(0.0)

    def record(
        self, op: str, operands: tuple[Vector, ...], length: int, detail: Any = None
    ) -> Vector:
        """The same operation on the same operands is recorded once."""
        key = (op, operands, length, detail)
        if key not in self._seen:
            self._seen[key] = Vector(self, *key)
        return self._seen[key]

    def vector(self, x: Operand) -> Vector:
        return x if isinstance(x, Vector) else self.record("literal", (), 1, float(x))

    def constant(self, array: Any) -> Positions:
        return np.resize(positions(self._constant(np.ravel(array))), np.shape(array))

    def _constant(self, flat: NDArray[Any]) -> Vector:
        """Only 0 and 1 are written into the code, which therefore serves other data too."""
        flat = np.asarray(flat if (flat != flat[:1]).any() else flat[:1], float)
        if len(flat) == 1 and flat[0] in (0, 1):
            return self.vector(flat[0])
        return self.record("constant", (), len(flat), flat.tobytes())

    def read(self, row: Positions) -> Vector:
        first = int(row[0])
        whole, start = self.vectors[first >> SHIFT], first & (2**SHIFT - 1)
        steps = row[1:] - row[:-1]
        length = len(row) if steps.any() else 1
        if (known := whole.known()) is not None and (row >> SHIFT == whole.number).all():
            return self._constant(known[row[:length] - (first - start)])
        if length == 1 or (steps == 1).all():
            return whole if length == whole.length else self.record("view", (whole,), length, start)
        sources = tuple(self.vectors[at] for at in np.unique(row >> SHIFT).tolist())
        return self.record("gather", sources, length, row.tobytes())

    def gathered(self, array: Positions) -> Vector:
        """A vector of its own that holds these elements."""
        return self.record("copy", (self.read(array.ravel()),), array.size)

    def apply(
        self,
        function: Callable[..., Vector],
        operands: Sequence[Positions],
        reduced: Sequence[int] = (),
        combine: str = "add",
    ) -> Positions:
        """`function` of each element, then the sum or the maximum over the `reduced` axes."""
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        kept = [axis for axis in range(len(shape)) if axis not in reduced]
        if 0 in shape:
            return np.full([shape[axis] for axis in kept], ZERO)
        operands = [x if x.shape == shape else np.broadcast_to(x, shape) for x in operands]

        def arranged(along: Sequence[int]) -> list[Positions]:
            outer = [[axis for axis in axes if axis not in along] for axes in (kept, reduced)]
            sizes = [math.prod(shape[axis] for axis in axes) for axes in (*outer, along)]
            return [x.transpose(*outer[0], *outer[1], *along).reshape(sizes) for x in operands]

        choices = [[axis] for axis, size in enumerate(shape) if size > 1]
        if len(choices) > 1:
            if not reduced:
                choices = [x for x in choices if math.prod(shape) <= _MOST_ROWS * shape[x[0]]]
            # A constant can be laid out in any order.
            moving = [not self._is_constant(x) for x in operands]
            choices = [kept, list(reduced), *choices]
            choices.sort(key=lambda axes: _cost(arranged(axes), moving))
        along = choices[0] if choices else []

        join = Vector.__add__ if combine == "add" else lambda a, b: a.do("llvm.maximum", b)
        is_reduced, rows = bool(along) and along[0] in reduced, []
        for block in zip(*arranged(along), strict=True):
            terms = (function(*map(self.read, row)) for row in zip(*block, strict=True))
            total, length = reduce(join, terms), block[0].shape[1]
            if is_reduced and total.length > 1:
                total = self.record(f"reduce {combine}", (total,), 1)
            elif is_reduced and combine == "add":
                total = total * self._constant(np.array([length]))
            rows.append(positions(total, 1 if is_reduced else length))
        order = [axis for axis in kept if axis not in along] + ([] if is_reduced else along)
        return np.reshape(rows, [shape[axis] for axis in order]).transpose(np.argsort(order))

    def _is_constant(self, array: Positions) -> bool:
        first, last = int(array.min()) >> SHIFT, int(array.max()) >> SHIFT
        return first == last and self.vectors[first].op == "constant"

    def add(self, a: Positions, b: Positions) -> Positions:
        """Gradients are often sums of arrays that are zero in each other's places."""
        if not np.logical_and(a, b).any():
            return np.asarray(a + b)
        return self.apply(Vector.__add__, [a, b])

    def scatter(self, targets: Positions, terms: Positions, size: int) -> Positions:
        """The sum of the terms that go to each of `size` targets."""
        used = np.flatnonzero(terms)
        used = used[np.argsort(targets[used], kind="stable")]
        targets, terms = targets[used], terms[used]
        rank = np.arange(len(targets)) - np.searchsorted(targets, targets)
        depth = int(rank.max(initial=0)) + 1
        # Padding every target to the longest one's terms would be wasteful.
        if depth > _WIDEST_SUM and (depth > 4 * _WIDEST_SUM or depth * size > 2 * len(terms)):
            opens = rank % (_WIDEST_SUM // 2) == 0
            partial = self.scatter(np.cumsum(opens) - 1, terms, int(opens.sum()))
            return self.scatter(targets[opens], partial, size)
        table = np.full((depth, size), ZERO)
        table[rank, targets] = terms
        return table[0] if depth == 1 else self.apply(lambda x: x, [table], [0])


def positions(vector: Vector, length: int | None = None) -> Positions:
    if vector.op == "gather":
        return np.frombuffer(vector.detail, np.int64)
    whole, start = (vector.operands[0], vector.detail) if vector.op == "view" else (vector, 0)
    first = (whole.number << SHIFT) + start
    if vector.length == 1:
        return np.full(length or 1, first)
    return np.arange(first, first + vector.length)


def _cost(operands: list[Positions], moving: list[bool]) -> float:
    """Roughly in instructions, for operands whose last axis is to be the vectors'."""
    rows, length = math.prod(operands[0].shape[:-1]), operands[0].shape[-1]
    steps = [np.diff(x).reshape(rows, -1) for x in compress(operands, moving)]
    gathers = sum(int((x.any(axis=1) & (x != 1).any(axis=1)).sum()) for x in steps)
    # Each row is code of its own, which must not grow with the trial.
    return rows * (4 + rows / 8) + math.ceil(length / 8) * (2 * rows + 8 * gathers)
