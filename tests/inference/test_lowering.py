import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph.fg import FunctionGraph
from pytensor.tensor.subtensor import AdvancedIncSubtensor
from scipy import linalg

from jointdyn.inference.backend.lowering import lower


def test_each_plain_node_gives_numpys_answer():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((3, 3)), rng.standard_normal((3, 5))
    v, y, index = rng.standard_normal(5), rng.standard_normal(4), np.array([4, 0, -2, 0], np.int32)
    scattered = v.copy()
    np.add.at(scattered, index, y)

    inputs = [pt.dmatrix(), pt.dmatrix(), pt.dvector(), pt.dvector(), pt.dvector(), pt.ivector()]
    matrix, right, vector, totals, terms, at = inputs
    in_place = AdvancedIncSubtensor((0,), inplace=True)
    pairs = [
        (pt.dot(matrix, right), a @ b),
        (pt.specify_shape(right, (3, 5)), b),
        *zip(pt.split(vector, np.array([2, 3]), n_splits=2), (v[:2], v[2:]), strict=True),
        (vector[at], v[index]),
        (right[:, at], b[:, index]),
        (in_place(totals, terms, at), scattered),
    ]
    for is_lower in (True, False):
        solve = pt.linalg.solve_triangular(matrix, right, lower=is_lower).owner.op.core_op
        pairs.append((solve(matrix, right), linalg.solve_triangular(a, b, lower=is_lower)))

    outputs, expected = zip(*pairs, strict=True)
    function = numba.njit(lower(FunctionGraph(inputs, list(outputs))))
    for found, wanted in zip(function(a, b, v, v.copy(), y, index), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-12)
