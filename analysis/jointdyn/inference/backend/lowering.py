"""PyTensor's graphs, recorded on a tape. What depends on no moving input is worked out at once."""

import math
import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pytensor.scalar
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import TypeCastingOp
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.math import Dot, Max, Sum
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from jointdyn.inference.backend import elementary
from jointdyn.inference.backend.elementary import if_equal, if_less
from jointdyn.inference.backend.jit import ScalarKernel
from jointdyn.inference.backend.tape import Positions, Tape, Vector, positions
from jointdyn.inference.whitening import BySubject
from jointdyn.model.tensors import Tensor

# By the class of PyTensor's scalar operation. Truth is 1 and falsehood 0.
_SCALARS: dict[str, Callable[..., Vector]] = {
    "Add": lambda *terms: reduce(operator.add, terms),
    "Mul": lambda *terms: reduce(operator.mul, sorted(terms, key=lambda x: x.length)),
    "Sub": operator.sub,
    "TrueDiv": operator.truediv,
    "Neg": operator.neg,
    "Abs": abs,
    "Identity": lambda x: x,
    "Sqr": lambda x: x * x,
    "Sqrt": Vector.sqrt,
    "Reciprocal": lambda x: 1 / x,
    "Sign": lambda x: if_less(x, 0, -1, x.do("if ogt", 0, 1, x)),
    "Maximum": lambda a, b: a.do("llvm.maximum", b),
    "Minimum": lambda a, b: a.do("llvm.minimum", b),
    "Clip": lambda x, low, high: if_less(x, low, low, if_less(high, x, high, x)),
    "Switch": lambda condition, yes, no: if_equal(condition, 0, no, yes),
    "LT": lambda a, b: if_less(a, b, 1, 0),
    "GT": lambda a, b: if_less(b, a, 1, 0),
    "LE": lambda a, b: a.do("if ole", b, 1, 0),
    "GE": lambda a, b: b.do("if ole", a, 1, 0),
    "EQ": lambda a, b: if_equal(a, b, 1, 0),
    "NEQ": lambda a, b: if_equal(a, b, 0, 1),
    "IsNan": lambda x: if_equal(x, x, 0, 1),
    "IsInf": lambda x: if_equal(abs(x), math.inf, 1, 0),
    "AND": lambda *truths: reduce(operator.mul, truths),
    "OR": lambda *truths: reduce(lambda a, b: if_equal(a, 0, b, a), truths),
    "Invert": lambda x: 1 - x,
    "Pow": elementary.power,
    "Exp": elementary.exp,
    "Expm1": elementary.expm1,
    "Log": elementary.log,
    "Log10": lambda x: elementary.log(x) * (1 / math.log(10)),
    "Log1p": elementary.log1p,
    "Log1mexp": elementary.log1mexp,
    "Softplus": elementary.softplus,
    "Sigmoid": elementary.sigmoid,
    "Erfc": elementary.erfc,
    "LogNormalCdf": elementary.log_normal_cdf,
    "LogSkewNormalCdf": elementary.log_skew_normal_cdf,
    "GammaLn": elementary.log_gamma,
    "Psi": elementary.digamma,
    **{
        name: operator.methodcaller("do", f"llvm.{name.lower()}")
        for name in ("Sin", "Cos", "Sinh", "Cosh", "Tanh")
    },
}
# These only rearrange elements, so doing them to positions is all that it takes.
_SELECTING = (
    *(DimShuffle, Reshape, JoinDims, SplitDims, basic.ExtractDiag, basic.Split),
    *(subtensor.Subtensor, subtensor.AdvancedSubtensor),
)
_JOINING = (basic.Join, basic.MakeVector, basic.Alloc)
_UNCHANGED = (
    *(TypeCastingOp, CheckAndRaise, SpecifyShape),
    *(basic.ScalarFromTensor, basic.TensorFromScalar),
)


@dataclass(frozen=True)
class Moving:
    positions: Positions


def record(tape: Tape, outputs: list[Tensor], given: dict[Tensor, Any]) -> list[Any]:
    """`given` has an array or a `Moving` for each input, and the result has one for each output."""
    values, nodes = dict(given), list(toposort(outputs, blockers=given))
    uses = Counter([*outputs, *(variable for node in nodes for variable in node.inputs)])

    def take(variable: Tensor) -> Any:
        """Positions are as large as their tensors, so each is dropped at its last use."""
        if isinstance(variable, Constant):
            return variable.data
        uses[variable] -= 1
        return values[variable] if uses[variable] else values.pop(variable)

    with np.errstate(all="ignore"):
        for node in nodes:
            results = _node(tape, node, [take(variable) for variable in node.inputs])
            values |= zip(node.outputs, results, strict=True)
    return [take(variable) for variable in outputs]


def placed(tape: Tape, value: Any) -> Positions:
    return value.positions if isinstance(value, Moving) else tape.constant(value)


def perform(node: Any, inputs: list[Any]) -> list[Any]:
    storage: Any = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, storage)
    return [result for [result] in storage]


def _node(tape: Tape, node: Any, inputs: list[Any]) -> list[Any]:
    op: Any = node.op
    if isinstance(op, Blockwise) and not op.batch_ndim(node):
        op = op.core_op
    if isinstance(op, OpFromGraph):
        return record(tape, op.inner_outputs, dict(zip(op.inner_inputs, inputs, strict=True)))
    if isinstance(op, _UNCHANGED):
        return inputs[:1]
    arrays = [x.positions if isinstance(x, Moving) else x for x in inputs]
    if isinstance(getattr(op, "scalar_op", None), pytensor.scalar.Second):
        filled = np.broadcast_arrays(*arrays)[1]
        return [Moving(filled) if isinstance(inputs[1], Moving) else filled]
    if isinstance(op, Shape | Shape_i) or Moving not in map(type, inputs):
        return perform(node, arrays)
    results = _lowered(tape, op, node, inputs) or _in_python(tape, node, inputs)
    return [Moving(np.asarray(result, np.int64)) for result in results]


def _lowered(tape: Tape, op: Any, node: Any, inputs: list[Any]) -> list[Positions] | None:
    def every() -> list[Positions]:
        return [placed(tape, x) for x in inputs]

    def fixed_from(first: int) -> bool:
        return Moving not in map(type, inputs[first:])

    match op:
        case Elemwise(scalar_op=pytensor.scalar.Add()):
            return [reduce(tape.add, every())]
        case Elemwise() if function := _scalar(op.scalar_op, node):
            return [tape.apply(function, every())]
        case Sum() | Max():
            axes = range(node.inputs[0].ndim) if op.axis is None else op.axis
            return [tape.apply(lambda x: x, every(), axes, "add" if isinstance(op, Sum) else "max")]
        case Dot() | Blockwise(core_op=Dot()):
            a, b = every()
            return [tape.apply(operator.mul, [a[..., None], b[..., None, :, :]], [a.ndim - 1])]
        case SolveTriangular(unit_diagonal=False):
            matrix, right = every()
            return [_solve(tape, matrix, right, lower=op.lower)]
        case BySubject():
            return _by_subject(tape, op, inputs)
        case subtensor.IncSubtensor() | subtensor.AdvancedIncSubtensor() if fixed_from(2):
            return [_increment(tape, op, node, inputs)]
        case _ if isinstance(op, _SELECTING) and fixed_from(1):
            return perform(node, [inputs[0].positions, *inputs[1:]])
        case _ if isinstance(op, _JOINING) and node.outputs[0].dtype == "float64":
            count = 1 if isinstance(op, basic.Alloc) else len(inputs)
            # Doubles hold positions exactly.
            pieces = [placed(tape, x).astype(float) for x in inputs[:count]]
            return perform(node, [*pieces, *inputs[count:]])
    return None


def _scalar(op: Any, node: Any) -> Callable[..., Vector] | None:
    kinds = {np.dtype(variable.dtype).kind for variable in node.inputs}
    if isinstance(op, pytensor.scalar.Cast):
        return _SCALARS["Identity"] if op.o_type.dtype == "float64" or kinds == {"b"} else None
    if type(op).__name__ in ("AND", "OR", "Invert") and kinds != {"b"}:
        return None
    if isinstance(op, ScalarKernel) and type(op).__name__ not in _SCALARS:
        return lambda x, *others: x.do("call", *others, detail=op.compiled())
    return _SCALARS.get(type(op).__name__)


def _solve(tape: Tape, matrix: Positions, right: Positions, *, lower: bool) -> Positions:
    order = slice(None, None, 1 if lower else -1)
    rows, found = right.reshape(len(right), -1)[order], list[Vector]()
    for coefficients, row in zip(matrix[order, order, None], rows, strict=True):
        total = tape.read(row)
        for coefficient, earlier in zip(coefficients, found, strict=False):
            total -= tape.read(coefficient) * earlier
        found.append(total / tape.read(coefficients[len(found)]))
    return np.reshape([positions(x, rows.shape[1]) for x in found[order]], right.shape)


def _increment(tape: Tape, op: Any, node: Any, inputs: list[Any]) -> Positions:
    x, y = (placed(tape, value) for value in inputs[:2])
    is_plain = isinstance(op, subtensor.IncSubtensor)
    select = (subtensor.Subtensor if is_plain else subtensor.AdvancedSubtensor)(op.idx_list)
    selecting = select.make_node(node.inputs[0], *node.inputs[2:])
    [chosen] = perform(selecting, [np.arange(x.size).reshape(x.shape), *inputs[2:]])
    targets, terms = (array.ravel() for array in np.broadcast_arrays(chosen, y))
    if op.set_instead_of_inc:
        result = x.flatten()
        result[targets] = terms
        return result.reshape(x.shape)
    return tape.add(x, tape.scatter(targets, terms, x.size).reshape(x.shape))


def _by_subject(tape: Tape, op: BySubject, inputs: list[Any]) -> list[Positions]:
    def vectors(array: Positions) -> Any:
        rows = [tape.read(row) for row in array.reshape(-1, array.shape[-1])]
        return np.array(rows, object).reshape(array.shape[:-1])

    *arrays, places = inputs
    arrays = [placed(tape, x) for x in arrays]
    subjects = arrays[0].shape[-1]
    return [
        np.reshape([positions(tape.vector(x), subjects) for x in result.flat], (*result.shape, -1))
        for result in map(np.asarray, op.function(*map(vectors, arrays), places))
    ]


def _in_python(tape: Tape, node: Any, inputs: list[Any]) -> list[Positions]:
    """Any other operation is right but slow: the code calls back to PyTensor's own version."""
    moving = {at: x.positions for at, x in enumerate(inputs) if isinstance(x, Moving)}

    def evaluate(*flat: np.ndarray) -> list[np.ndarray]:
        arguments = list(inputs)
        for (at, like), array in zip(moving.items(), flat, strict=True):
            arguments[at] = array.reshape(like.shape).astype(node.inputs[at].dtype)
        return [np.asarray(result) for result in perform(node, arguments)]

    shapes = [x.shape for x in evaluate(*(np.ones(like.size) for like in moving.values()))]
    sizes = [math.prod(x) for x in shapes]
    operands = tuple(tape.gathered(like) for like in moving.values())
    joined = positions(Vector(tape, "python", operands, sum(sizes), evaluate))
    return list(map(np.reshape, np.split(joined, np.cumsum(sizes)[:-1]), shapes))
