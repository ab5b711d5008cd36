"""PyTensor's Numba code for a graph, with plainer code for the nodes that are slowest to compile.

Its own versions of these check shapes and format error messages, which adds half to a cold compile.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import pytensor.scalar
import pytensor.tensor as pt
from nutpie.compile_pymc import address_as_void_pointer
from pytensor.graph.basic import Apply
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_ensure_cache, numba_njit, numba_typify
from pytensor.link.utils import fgraph_to_python
from pytensor.tensor.basic import Split
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.subtensor import AdvancedIncSubtensor, AdvancedSubtensor

from jointdyn.inference.backend.jit import inner_kernel
from jointdyn.inference.whitening import KernelOp
from jointdyn.model.tensors import Array, Tensor


class Stored(Op):
    """The array whose address and shape stand in a table of integers, from a given entry on."""

    __props__ = ("dtype", "ndim")

    def __init__(self, dtype: str, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        self.view_map = {0: [0]}  # so that nothing is computed in its place

    def make_node(self, *inputs: Tensor) -> Apply:
        array = pt.tensor(dtype=self.dtype, shape=(None,) * self.ndim)
        return Apply(self, [inputs[0], pytensor.scalar.constant(inputs[1], dtype="int64")], [array])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        raise NotImplementedError("only compiled code follows an address")


@cache
def _reader(dtype: str, ndim: int) -> Callable[..., Array]:
    shape = "".join(f"table[at + {axis + 1}], " for axis in range(ndim))
    source = f"def read(table, at): return carray(pointer(table[at]), ({shape}), np.{dtype})"
    names = {"np": np, "carray": numba.carray, "pointer": address_as_void_pointer}
    return numba_njit(compile_numba_function_src(source, "read", names))


@inner_kernel
def _unchecked(x: Array, *_: Any) -> Array:
    return x


@inner_kernel
def _dot(x: Array, y: Array) -> Array:
    return np.dot(x, y)


@inner_kernel
def _split_in_two(x: Array, sizes: Array) -> tuple[Array, Array]:
    return x[: sizes[0]], x[sizes[0] :]


@inner_kernel
def _gather(x: Array, index: Array) -> Array:
    result = np.empty(len(index))
    for i in range(len(index)):
        result[i] = x[index[i]]
    return result


@inner_kernel
def _gather_columns(x: Array, index: Array) -> Array:
    result = np.empty((len(x), len(index)))
    for j in range(len(x)):
        for i in range(len(index)):
            result[j, i] = x[j, index[i]]
    return result


@inner_kernel
def _scatter_add(x: Array, y: Array, index: Array) -> Array:
    for i in range(len(index)):
        x[index[i]] += y[i]
    return x


@inner_kernel
def _solve_lower(matrix: Array, right: Array) -> Array:
    result = np.empty(right.shape)
    for j in range(len(matrix)):
        for i in range(right.shape[1]):
            total = right[j, i]
            for k in range(j):
                total -= matrix[j, k] * result[k, i]
            result[j, i] = total / matrix[j, j]
    return result


@inner_kernel
def _solve_upper(matrix: Array, right: Array) -> Array:
    return _solve_lower(matrix[::-1, ::-1], right[::-1])[::-1].copy()


def _plain(node: Apply) -> Callable[..., Any] | None:
    op, kinds = node.op, " ".join(map(_kind, node.inputs))
    match op:
        case Stored():
            return _reader(op.dtype, op.ndim)
        case KernelOp():
            return op.kernel
        case SpecifyShape():
            return _unchecked
        case Dot() if kinds == "f2 f2":
            return _dot
        case Split(len_splits=2, axis=0):
            return _split_in_two
        case SolveTriangular(unit_diagonal=False) if kinds == "f2 f2":
            return _solve_lower if op.lower else _solve_upper
        case AdvancedSubtensor() if kinds == "f1 i1":
            return _gather
        case AdvancedSubtensor() if kinds == "f2 i1" and op.idx_list == (slice(None), 0):
            return _gather_columns
        case AdvancedIncSubtensor(inplace=True, set_instead_of_inc=False, ignore_duplicates=False):
            is_plain = kinds == "f1 f1 i1" and node.inputs[1].type.shape != (1,)
            return _scatter_add if is_plain else None
    return None


def _kind(variable: Tensor) -> str:
    """As in f2, a matrix of doubles, or i1, a vector of indices."""
    dtype = getattr(variable.type, "dtype", "")
    letter = "f" if dtype == "float64" else "i" if "int" in dtype else "?"
    return f"{letter}{getattr(variable.type, 'ndim', '')}"


def lower(graph: FunctionGraph) -> Callable[..., Any]:
    """A Python function of the graph's inputs that calls compiled code for each node."""

    def convert(op: Any, node: Apply, **options: Any) -> Callable[..., Any]:
        return _plain(node) or numba_funcify_ensure_cache(op, node, **options)[0]

    return fgraph_to_python(graph, convert, type_conversion_fn=numba_typify, fgraph_name="graph")
