"""Hand-written Numba kernels: how they are compiled, cached, and called from PyTensor's graphs."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.scalar
import pytensor.tensor as pt
from numba.core.caching import IndexDataCacheFile
from pytensor.compile.mode import Mode
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.rewriting.basic import (
    MergeOptimizer,
    SequentialGraphRewriter,
    dfs_rewriter,
    node_rewriter,
)
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.rewriting.subtensor import local_blockwise_inc_subtensor


# Numba numbers a function's cached versions and lists them in an index, with no lock. Two writers
# can take one number, and the index then leads to code for another processor or other types. Here
# a version is one file, named by its key and holding it, so that no order of writes can mislead.
def _entry(cache: Any, key: Any) -> Path:
    digest = hashlib.sha256(repr((numba.__version__, key)).encode()).hexdigest()
    return Path(cache._index_path).with_suffix(f".{digest[:16]}.nbc")


def _save(cache: Any, key: Any, code: Any) -> None:
    cache._save_data(_entry(cache, key).name, (cache._source_stamp, key, code))


def _load(cache: Any, key: Any) -> Any:
    try:
        stamp, own_key, code = cache._load_data(_entry(cache, key).name)
    except OSError:
        return None
    return code if (stamp, own_key) == (cache._source_stamp, key) else None


def _flush(cache: Any) -> None:
    index = Path(cache._index_path)
    for entry in index.parent.glob(f"{index.stem}.*.nbc"):
        entry.unlink(missing_ok=True)


# On the class, since the kernels that PyTensor generates are cached by it too.
for _method in (_save, _load, _flush):
    setattr(IndexDataCacheFile, _method.__name__.removeprefix("_"), _method)

# Fast maths would let the last bits, and so the draws, depend on what was cached when compiling.
_OPTIONS: dict[str, Any] = {"cache": True, "error_model": "numpy", "fastmath": False}
kernel = numba.njit(**_OPTIONS)
ufunc = numba.vectorize(cache=True)


class ScalarKernel(pytensor.scalar.ScalarOp):
    """A kernel of numbers, with its partial derivatives given its value.

    NumPy graphs call the ufunc named by `in_numpy`, or else `<name>_ufunc` beside the kernel.
    """

    function: Any
    in_numpy = ""

    def __init__(self) -> None:
        self.name, self.nin = self.function.__name__, self.function.__code__.co_argcount
        ufunc = self.in_numpy or f"{self.function.__module__}.{self.name}_ufunc"
        self.nfunc_spec = (ufunc, self.nin, 1)

    @classmethod
    def on_tensors(cls) -> Any:
        return Elemwise(cls())

    @classmethod
    @cache
    def compiled(cls) -> Any:
        """As a C function."""
        doubles = [numba.float64] * cls.function.__code__.co_argcount
        return numba.cfunc(numba.float64(*doubles), **_OPTIONS)(cls.function.py_func)

    def resolve_dtypes(self, input_dtypes: Any) -> tuple[tuple[str, ...], tuple[str]]:
        return ("float64",) * self.nin, ("float64",)

    def supports_c_code(self, inputs: Any, outputs: Any) -> bool:
        return True  # PyTensor asks this before it fuses loops, also for Numba.

    def c_code(self, *_: Any, **__: Any) -> str:
        raise NotImplementedError("only Numba compiles a kernel")

    def impl(self, *inputs: float) -> float:
        return self.function(*map(float, inputs))

    def partials(self, value: Any, *inputs: Any) -> list[Any]:
        raise NotImplementedError

    def pullback(self, inputs: Any, outputs: Any, output_gradients: Any) -> list[Any]:
        return [output_gradients[0] * partial for partial in self.partials(outputs[0], *inputs)]


# For the model that users take to PyMC.
@register_funcify_and_cache_key(ScalarKernel)
def _compile_kernel(op: ScalarKernel, **_: Any) -> tuple[Callable[..., float], str]:
    source = Path(inspect.getfile(op.function.py_func)).read_bytes()
    return op.function, hashlib.sha256(op.function.__name__.encode() + source).hexdigest()


@node_rewriter([pt.softplus, pt.log1mexp, pt.second, pt.add])
def _use_ufuncs(_: Any, node: Any) -> list[Any] | None:
    """NumPy lacks these, and PyTensor would loop over their elements in Python."""
    if node.op == pt.add:  # NumPy's takes exactly two.
        return None if len(node.inputs) == 2 else [sum(node.inputs[1:], node.inputs[0])]
    if node.op == pt.second:
        like, value = node.inputs
        return [pt.switch(np.array(True), value, like).astype(value.dtype)]
    [x] = node.inputs
    if node.op == pt.softplus:
        return [pt.maximum(x, 0) + pt.log1p(pt.exp(-abs(x)))]
    return [pt.switch(x < -1, pt.log1p(-pt.exp(x)), pt.log(-pt.expm1(x)))]


def vectorized(output: Any, batches: dict[Any, Any]) -> Any:
    """As `vectorize_graph`, which would leave a sum by index to a loop in Python."""
    unloop = dfs_rewriter(local_blockwise_inc_subtensor)
    return rewrite_graph(vectorize_graph(output, batches), include=(), custom_rewrite=unloop)


# Modes that compile no graph: for the model's functions, and for drawing from PyMC's laws.
NUMPY = Mode("py", SequentialGraphRewriter(MergeOptimizer(), dfs_rewriter(_use_ufuncs)))
DRAWING = Mode("py", "minimum_compile")
