import numpy as np
import pytensor.tensor as pt

from jointdyn.inference.backend.compiled import Program
from jointdyn.inference.whitening import whiten
from jointdyn.model.tensors import numeric, placeholder

RNG = np.random.default_rng(0)
FACTORS, SIZE, SUBJECTS = 2, 4, 5
ROOTS = RNG.standard_normal((FACTORS + 1, SIZE, SIZE, SUBJECTS))
*CURVATURE, PRECISION = np.einsum("fjmi,fkmi->fjki", ROOTS, ROOTS)
OFFSET, SLOPES = (RNG.standard_normal((count, SIZE, SUBJECTS)) for count in (FACTORS, 3))
PLACES = np.array([[0, 0], [0, 2], [1, 2]], np.int32)
FIXED = [np.array(CURVATURE), OFFSET, SLOPES, PLACES]
POINT = [
    RNG.standard_normal((SIZE, SUBJECTS)),
    PRECISION,
    RNG.standard_normal((FACTORS, SIZE)) * [[1, 1, 1, 1], [0, 1, 0, 1]],
    RNG.standard_normal(3),
]


def test_each_subject_gets_the_normal_law_that_the_quadratic_factors_imply():
    z, precision, loadings, features = POINT
    score = OFFSET.copy()
    for (factor, feature), slope in zip(PLACES, SLOPES, strict=True):
        score[factor] += features[feature] * slope
    total = precision.T + np.einsum("fj,fjki,fk->ijk", loadings, CURVATURE, loadings)
    mean = np.einsum("ijk,fk,fki->ji", np.linalg.inv(total), loadings, score)
    effects, log_jacobian = numeric(whiten)(*POINT, *FIXED)
    np.testing.assert_allclose(np.vecmat((effects - mean).T, np.linalg.cholesky(total)), z.T)
    np.testing.assert_allclose(log_jacobian, -np.linalg.slogdet(total)[1] / 2)


def test_the_compiled_adjoint_matches_finite_differences():
    def objective(*point):
        effects, log_volumes = whiten(*point, *FIXED)
        return pt.sin(effects).sum() + (log_volumes * np.arange(SUBJECTS)).sum()

    inputs = {placeholder(array): array.shape for array in POINT}
    gradients = Program(pt.grad(objective(*inputs), list(inputs)), inputs, {})(*POINT)
    evaluate = numeric(objective)
    for at, gradient in enumerate(gradients):
        step = 1e-6 * RNG.standard_normal(gradient.shape)
        up, down = ([*POINT[:at], POINT[at] + s * step, *POINT[at + 1 :]] for s in (1, -1))
        change = (evaluate(*up) - evaluate(*down)) / 2
        np.testing.assert_allclose((gradient * step).sum(), change, rtol=1e-6)
