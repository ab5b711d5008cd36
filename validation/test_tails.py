"""The default prior on nu, in trials of the HIV design's size: 44 subjects, and one u each."""

import numpy as np
import pytest
from designs import simulated
from scipy import special, stats
from toy_model import toy_study, toy_trial

from jointdyn.inference.fit import fit_model
from jointdyn.model.joint import JointModel

SUBJECTS = 44
RESIDUALS = 5  # what a subject's effects leave of about 8 visits


def default_prior():
    model = JointModel.for_trial(toy_study(marker={"error": "student_t"}), toy_trial())
    [prior] = next(x.priors for x in model.parameters if x.key == "y.nu")
    assert prior.family == "lognormal"
    return stats.lognorm(prior.arguments[1], scale=np.exp(prior.arguments[0]))


@pytest.mark.parametrize("truth", [3, 5, 10, 30])
def test_exact_intervals_cover(truth):
    """A grid over nu and log sigma. A subject's mean squared residual is sigma^2 times an F."""
    rng, nu = np.random.default_rng(truth), 2 + np.geomspace(0.02, 600, 70)
    scales = nu[:, None] * np.exp(np.linspace(-1.1, 1.1, 23))
    half = RESIDUALS / 2
    level = -SUBJECTS * (half * np.log(scales) + special.betaln(half, nu / 2)[:, None])
    likelihoods = []
    for squares in RESIDUALS * rng.f(RESIDUALS, truth, (4000, SUBJECTS)):
        tails = np.log1p(squares / scales[..., None]).sum(axis=-1)
        likelihoods.append(special.logsumexp(level - (half + nu[:, None] / 2) * tails, axis=1))

    def coverage(prior):
        weights = special.softmax(likelihoods + prior.logpdf(nu - 2) + np.log(nu - 2), axis=1)
        below = [np.interp(truth, nu, x) for x in weights.cumsum(axis=1) - weights / 2]
        return np.mean(np.abs(np.array(below) - 0.5) < 0.475)

    default, gamma = coverage(default_prior()), coverage(stats.gamma(2, scale=10))
    print(f"\nnu = {truth}: {default:.1%} by default, and {gamma:.1%} under gamma(2, 0.1)")
    assert default > 0.94
    assert truth > 5 or gamma < 0.87  # The calculation can tell a prior that misleads.


@pytest.mark.parametrize("truth", [3, 5])
def test_fitted_intervals_cover(truth):
    count, covered, converged, medians = 24, 0, 0, []
    for seed in range(count):
        design = {"subjects": SUBJECTS, "follow_up": 3.6, "seed": 100 * truth + seed}
        simulation = simulated(None, {"y.nu": truth}, {"error": "student_t"}, **design)
        fit = fit_model(simulation.study, simulation.trial, compare=False)
        low, median, high = np.quantile(fit.draws("y.nu"), [0.025, 0.5, 0.975])
        covered, converged = covered + (low < truth < high), converged + fit.converged
        medians.append(median)
    print(f"\nnu = {truth}: {covered} of {count} cover; typical median {np.median(medians):.1f}")
    assert converged == count
    assert covered >= stats.binom.ppf(0.01, count, 0.95)
