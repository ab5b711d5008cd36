"""Running the model's PyTensor functions on arrays, with no compiling."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.graph.replace import vectorize_graph

from jointdyn.inference.backend.jit import NUMPY

type Tensor = Any  # PyTensor's operators are untyped.
type Tensors = dict[str, Tensor]
type Array = NDArray[Any]
type Arrays = dict[str, Array]
type Tree = Any  # Dictionaries, lists and tuples of arrays or tensors.


def map_tree(function: Callable[[str, Any], Any], tree: Tree, path: str = "") -> Tree:
    """Replace each leaf by `function(path, leaf)`, visiting keys in sorted order."""
    if isinstance(tree, dict):
        return {key: map_tree(function, tree[key], f"{path}:{key}") for key in sorted(tree)}
    if isinstance(tree, list | tuple):
        return [map_tree(function, item, f"{path}:{at}") for at, item in enumerate(tree)]
    return function(path, tree)


def leaves(tree: Tree) -> dict[str, Any]:
    found: dict[str, Any] = {}
    map_tree(found.setdefault, tree)
    return found


def as_array(value: Any) -> Array:
    """Doubles or 32-bit indices, in C order: the only two kinds of input that graphs take."""
    array = np.asarray(value)
    return np.asarray(array, np.int32 if array.dtype.kind in "iu" else np.float64, order="C")


def as_arrays(tree: Tree) -> Tree:
    """A design that serves many draws is converted once, or each call would copy it."""
    return map_tree(lambda _, value: as_array(value), tree)


def placeholder(array: Array, name: str | None = None) -> Tensor:
    """Lengths are left open, so that one graph serves trials of any size."""
    return pt.tensor(name, dtype=array.dtype.name, shape=(None,) * array.ndim)


def numeric(function: Callable[..., Tree], *, batched: bool = False) -> Callable[..., Tree]:
    """`function` on trees of arrays. If `batched`, every leaf has a leading axis of draws."""
    traced: dict[tuple[Any, ...], tuple[Any, Tree]] = {}

    def trace(arguments: Tree) -> tuple[Any, Tree]:
        inputs = map_tree(lambda _, array: placeholder(array[0] if batched else array), arguments)
        result = function(*inputs)
        variables = list(leaves(inputs).values())
        outputs: Any = [pt.as_tensor(output) for output in leaves(result).values()]
        if batched:
            stacks = [placeholder(array) for array in leaves(arguments).values()]
            outputs = list(vectorize_graph(outputs, dict(zip(variables, stacks, strict=True))))
            variables = stacks
        run = pytensor.function(
            variables, outputs, mode=NUMPY, on_unused_input="ignore", trust_input=True
        )
        return run, result

    def evaluate(*arguments: Tree) -> Tree:
        arrays = {path: as_array(value) for path, value in leaves(arguments).items()}
        signature = tuple((path, array.ndim, array.dtype) for path, array in arrays.items())
        if signature not in traced:
            traced[signature] = trace(as_arrays(arguments))
        run, result = traced[signature]
        with np.errstate(all="ignore"):
            values = iter(run(*arrays.values()))
        return map_tree(lambda *_: next(values), result)

    return evaluate
