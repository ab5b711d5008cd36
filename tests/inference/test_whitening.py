import numpy as np
import pytensor.tensor as pt

from jointdyn.inference.whitening import Whiten, Whitening
from jointdyn.model.tensors import numeric

RNG = np.random.default_rng(0)
FACTORS, SIZE, SUBJECTS = 2, 4, 5
ROOTS = RNG.standard_normal((FACTORS, SIZE, SIZE, SUBJECTS))
WHITENING = Whitening(
    np.zeros(3),
    np.eye(3),
    np.einsum("fjmi,fkmi->fjki", ROOTS, ROOTS, order="C"),
    RNG.standard_normal((FACTORS, SIZE, SUBJECTS)),
    RNG.standard_normal((3, SIZE, SUBJECTS)),
    np.array([0, 1, 1, 0, 1], np.int32),
    np.array([[0, 0], [0, 2], [1, 2]], np.int32),
)
POINT = [
    np.vstack([np.cov(RNG.standard_normal((SIZE, 9))) for _ in range(2)]),
    RNG.standard_normal((FACTORS, SIZE)) * [[1, 1, 1, 1], [0, 1, 0, 1]],
    RNG.standard_normal(3),
    RNG.standard_normal((SIZE, SUBJECTS)),
]


def test_each_subject_gets_the_normal_law_that_the_quadratic_factors_imply():
    precision, loadings, features, _ = POINT
    score = WHITENING.offset.copy()
    for (factor, feature), slope in zip(WHITENING.places, WHITENING.slopes, strict=True):
        score[factor] += features[feature] * slope
    own = precision.reshape(-1, SIZE, SIZE)[WHITENING.group]
    total = own + np.einsum("fj,fjki,fk->ijk", loadings, WHITENING.curvature, loadings)
    covariance = np.linalg.inv(total)
    mean, root = WHITENING.normals(precision, loadings, features)
    np.testing.assert_allclose(mean, np.einsum("ijk,fk,fki->ij", covariance, loadings, score))
    np.testing.assert_allclose(root @ root.mT, covariance)


def test_the_adjoint_matches_finite_differences():
    def objective(*point):
        effects, log_volumes, *_ = Whiten()(*point, *WHITENING.subject_arrays())
        value = pt.sin(effects).sum() + (log_volumes * np.arange(SUBJECTS)).sum()
        return value, pt.grad(value, list(point))

    evaluate = numeric(objective)
    for at, gradient in enumerate(evaluate(*POINT)[1]):
        # A loading of 0 marks an effect that a factor never depends on.
        step = 1e-6 * RNG.standard_normal(gradient.shape) * (POINT[at] != 0)
        up, down = ([*POINT[:at], POINT[at] + s * step, *POINT[at + 1 :]] for s in (1, -1))
        change = (evaluate(*up)[0] - evaluate(*down)[0]) / 2
        np.testing.assert_allclose((gradient * step).sum(), change, rtol=1e-6)
