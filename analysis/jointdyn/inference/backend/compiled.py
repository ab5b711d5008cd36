"""A density and its gradient as one C function, cached on disk for each model structure.

nutpie's own route compiles three functions and caches none of them whole. This one is PyTensor's
Numba code behind the signature that nutpie calls, with every array passed by address, so the same
machine code serves any trial, prior, whitening and seed.
"""

import ctypes
import gc
import hashlib
import inspect
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import accumulate
from types import ModuleType
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from filelock import FileLock
from pytensor import config
from pytensor.compile.aliasing import add_supervisor_to_fgraph
from pytensor.compile.io import In
from pytensor.compile.mode import get_mode
from pytensor.graph.basic import Constant
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import toposort
from pytensor.link.numba.cache import NUMBA_CACHE_PATH, compile_numba_function_src

from jointdyn.inference import whitening
from jointdyn.inference.backend import jit, lowering
from jointdyn.model import kernels, special
from jointdyn.model.tensors import Array, Tensor

_DOUBLES = numba.types.CPointer(numba.float64)
_SIGNATURE = numba.int64(numba.uint64, _DOUBLES, _DOUBLES, _DOUBLES, numba.types.voidptr)
# A table of integers describes the arrays. It starts with the sizes of x and z and a chain's notes.
DRAW, LAST, THIN, STORE, HEADER = range(3, 8)
# nutpie takes a positive status for a point to reject.
_SOURCE = """
def log_density(size, point, gradient, result, addresses):
    table = carray(addresses, {entries}, np.int64)
    x_size, z_shape = table[0], (table[1], table[2])
    point, gradient = carray(point, size), carray(gradient, size)
    try:
        value, d_x, d_z = lazy.graph(point[:x_size], point[x_size:].reshape(z_shape), table)
    except Exception:
        return 1
    result[0] = total = value.item()
    for i in range(x_size):
        gradient[i] = d_x[i]
        total += d_x[i]
    for j in range(z_shape[0]):
        for i in range(z_shape[1]):
            gradient[x_size + j * z_shape[1] + i] = d_z[j, i]
            total += d_z[j, i]
    return 0 if np.isfinite(total) else 2
"""


@dataclass(frozen=True)
class Density:
    """`inputs` are x, z, and then one for each of the arrays that `Bound` takes."""

    inputs: list[Tensor]
    value: Tensor


def compile_density(density: Density) -> Any:
    # Differentiating and rewriting take seconds. Numba asks for `graph` only if its cache misses.
    graph = cache(lambda: _gradient_graph(density))
    lazy = ModuleType("lazy")
    vars(lazy)["__getattr__"] = lambda name: graph() if name == "graph" else getattr(object, name)
    names = {"np": np, "carray": numba.carray, "lazy": lazy}
    names["__name__"] = __name__  # or Numba would pickle these names into its cache
    key, source = _key(density), _SOURCE.format(entries=_entries(density)[-1])
    function = compile_numba_function_src(source, "log_density", names, cache_key=key)
    was_collecting = gc.isenabled()
    gc.disable()  # Compiling makes millions of small objects, and next to no garbage.
    try:
        # The lock saves parallel fits of one model from each compiling it. See `jit` on fast maths.
        with FileLock(NUMBA_CACHE_PATH / f"{key}.lock"), config.change_flags(numba__fastmath=False):
            return numba.cfunc(_SIGNATURE, cache=True)(function)
    finally:
        if was_collecting:
            gc.enable()


def _entries(density: Density) -> list[int]:
    """Where each array's address and shape start in the table, and where the table ends."""
    return list(accumulate((1 + array.ndim for array in density.inputs[2:]), initial=HEADER))


def _gradient_graph(density: Density) -> Any:
    rewrites = ("canonicalize", "stabilize", "local_remove_check_parameter")
    value: Any = rewrite_graph(density.value, include=rewrites)
    gradients: Any = pt.grad(value, density.inputs[:2])
    table = pt.lvector("table")
    stored = {
        array: lowering.Stored(array.dtype, array.ndim)(table, entry)
        for array, entry in zip(density.inputs[2:], _entries(density), strict=False)
    }
    outputs = graph_replace([value, *gradients], stored, strict=False)
    graph = FunctionGraph([*density.inputs[:2], table], outputs)
    add_supervisor_to_fgraph(graph, [In(variable) for variable in graph.inputs], False)
    # Shapes agree by construction, and checking them would take a fifth of the compiling.
    get_mode("NUMBA").including("local_remove_all_assert").optimizer.rewrite(graph)
    # Inlined, or LLVM would optimise the whole of it twice.
    return numba.njit(lowering.lower(graph), inline="always")


def _key(density: Density) -> str:
    """A digest of the graph's operations, wiring and constants, and of what compiles them."""
    versions = [version(package) for package in ("pytensor", "numba", "pymc")]
    modules = (sys.modules[__name__], jit, lowering, kernels, special, whitening)
    sources = [inspect.getsource(module) for module in modules]
    digest = hashlib.sha256(repr((versions, sources)).encode())
    places = {variable: at for at, variable in enumerate(density.inputs)}
    digest.update(repr([variable.type for variable in density.inputs]).encode())
    for node in toposort([density.value]):
        operands = [
            (item.type, np.asarray(item.data).tolist())
            if isinstance(item, Constant)
            else places[item]
            for item in node.inputs
        ]
        properties = [getattr(node.op, name) for name in getattr(node.op, "__props__", ())]
        digest.update(repr((str(node.op), list(map(str, properties)), operands)).encode())
        places |= {output: len(places) + at for at, output in enumerate(node.outputs)}
    return digest.hexdigest()


class Bound:
    """A compiled density with its arrays. A point is x followed by z, flattened."""

    def __init__(
        self, function: Any, arrays: list[Array], size: int, shape: tuple[int, int]
    ) -> None:
        self.function, self.arrays = function, arrays
        self.size, self.shape = size, shape
        described = [number for array in arrays for number in (array.ctypes.data, *array.shape)]
        self.table = np.array([size, *shape, *[0] * (HEADER - DRAW), *described], np.int64)
        pointers = [ctypes.c_void_p] * 4
        self._call = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *pointers)(function.address)

    def __call__(self, x: Array, z: Array) -> tuple[float, Array, Array]:
        """The log density, which is -inf unless all is finite, and its gradients in x and z."""
        point = np.concatenate([x, z.ravel()])
        gradient, value = np.zeros_like(point), np.zeros(1)
        pointers = [array.ctypes.data for array in (point, gradient, value, self.table)]
        failed = self._call(len(point), *pointers)
        d_x, d_z = gradient[: self.size], gradient[self.size :].reshape(self.shape)
        return -np.inf if failed else value[0], d_x, d_z
