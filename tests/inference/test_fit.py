"""Everything here shares one model structure, so that it is compiled once."""

from dataclasses import replace

import numpy as np
import pytensor
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import special, stats
from toy_model import CURRENT, Toy, toy_study, toy_trial

from jointdyn.assessment.criteria import criteria_tables
from jointdyn.assessment.draws import Fitted
from jointdyn.inference import chains, leave_one_out, pilot, sampling
from jointdyn.inference.fit import fit_model
from jointdyn.inference.marginal import Integrator
from jointdyn.inference.sampling import Run
from jointdyn.inference.stored import Fit
from jointdyn.inference.target import Target
from jointdyn.model.population import one_draw
from jointdyn.model.pymc_model import readable_model
from jointdyn.model.tensors import numeric
from jointdyn.study.schema import Sampler

QUICK = {"warmup": 60, "draws": 40, "max_draws": 80, "restarts": 0}


@pytest.fixture(scope="module")
def toy():
    return Toy(toy_study(CURRENT))


@pytest.fixture(scope="module")
def target(toy):
    return Target(toy.population, toy.trial)


@pytest.fixture(scope="module")
def whitening(target):
    return pilot.approximate(target, np.random.default_rng(0))


@pytest.fixture(scope="module")
def fit():
    study = toy_study(CURRENT, comparison={"bayes_factors": True})
    return fit_model(study, toy_trial(), cores=2)


def marker_marginals(p, trial):
    root = p["effects.sd"][:, None] * p["effects.correlation_root"]
    for _, rows in trial.measurements["y"].groupby("subject"):
        design = np.vander(rows["time"], 2, increasing=True)
        covariance = design @ root @ root.T @ design.T + p["y.sigma"] ** 2 * np.eye(len(rows))
        mean = design @ np.r_[p["y.Intercept"], p["y.fixed"]]
        yield stats.multivariate_normal(mean, covariance).logpdf(rows["value"])


def point_of(model, variables):
    names = [rv.name for rv in model.free_RVs if rv.name != "effects"]
    return {name: variables[name.removesuffix(" (raw)")] for name in names}


def test_the_compiled_gradient_is_pymcs_own(toy, target):
    population = toy.population
    model = remove_value_transforms(readable_model(population, toy.trial))

    def variables_at(w):
        return population.variables(w, population.fixed_constants())

    def chain_rule(w, slopes):
        variables, log_jacobian = variables_at(w)
        own = point_of(model, variables)
        return pytensor.grad(log_jacobian + sum((slopes[k] * own[k]).sum() for k in own), w)

    variables, log_jacobian = numeric(variables_at)(toy.w)
    point = point_of(model, variables) | {"effects": toy.effects.T}
    flat = model.compile_dlogp([model[name] for name in point], mode="FAST_COMPILE")(point)
    pieces = np.split(flat, np.cumsum([x.size for x in point.values()])[:-1])
    slopes = {k: piece.reshape(point[k].shape) for k, piece in zip(point, pieces, strict=True)}

    value, d_w, d_effects = target.natural()(toy.w, toy.effects)
    assert value == pytest.approx(
        model.compile_logp(mode="FAST_COMPILE")(point) + log_jacobian, rel=1e-12
    )
    np.testing.assert_allclose(d_effects.T, slopes["effects"], rtol=1e-9)
    np.testing.assert_allclose(d_w, numeric(chain_rule)(toy.w, slopes), rtol=1e-9)


def test_the_compiled_density_is_the_pymc_model_with_its_jacobians(toy, target, whitening):
    rng, population = np.random.default_rng(1), toy.population
    x, z = rng.standard_normal(population.size), rng.standard_normal(target.shape)
    w = whitening.coordinates(x)
    variables, log_jacobian = numeric(
        lambda at: population.variables(at, population.fixed_constants())
    )(w)
    model = remove_value_transforms(readable_model(population, toy.trial))
    point = point_of(model, variables)
    point["effects"] = target.effects(whitening, w[None], z[None])[0].T
    units = np.eye(len(z))[..., None]
    columns = target.effects(whitening, np.tile(w, (len(z), 1)), z + units) - point["effects"].T
    volume = np.linalg.slogdet(columns.T)[1].sum()
    expected = model.compile_logp(mode="FAST_COMPILE")(point)

    density = target.whitened(whitening)
    value, d_x, d_z = density(x, z)
    assert value == pytest.approx(expected + log_jacobian + volume, rel=1e-10)
    for _ in range(3):
        dx, dz = 1e-6 * rng.standard_normal(x.shape), 1e-6 * rng.standard_normal(z.shape)
        change = (density(x + dx, z + dz)[0] - density(x - dx, z - dz)[0]) / 2
        assert d_x @ dx + (d_z * dz).sum() == pytest.approx(change, rel=1e-5)
    assert density(np.nan * x, z)[0] == -np.inf


def test_the_marginal_likelihood_of_a_normal_marker_is_its_closed_form(toy, target, whitening):
    rng = np.random.default_rng(2)
    integrator = Integrator.around(target, whitening, rng.standard_normal((200, *target.shape)))
    w = whitening.coordinates(rng.standard_normal((3, toy.population.size)))
    found = integrator.of_first(1).log_likelihoods(w, np.full(len(toy.trial), 1021), rng)
    values = toy.population.values_at(w)
    expected = [list(marker_marginals(one_draw(values, at), toy.trial)) for at in range(len(w))]
    np.testing.assert_allclose(found, expected, atol=0.01)


def on_a_grid(toy, values):
    """Marginal log likelihoods by draw and subject, from a plain sum over both effects."""
    axis = np.linspace(-5.5, 5.5, 56)
    grid = np.stack(np.meshgrid(axis, axis)).reshape(2, -1)
    log_weights = stats.norm.logpdf(grid).sum(axis=0) + 2 * np.log(axis[1] - axis[0])
    subjects = len(toy.trial)
    data = toy.model.data(toy.trial.take(np.repeat(np.arange(subjects), grid.shape[1])))
    for draw in range(len(values["y.sigma"])):
        p = one_draw(values, draw)
        effects = np.tile(
            p["effects.sd"][:, None] * (p["effects.correlation_root"] @ grid), subjects
        )
        given = toy.evaluator.log_likelihoods(p, effects, data).sum(axis=0).reshape(subjects, -1)
        yield special.logsumexp(given + log_weights, axis=1)


def test_stored_likelihoods_are_those_of_the_stored_draws_within_their_error(toy, fit, tmp_path):
    fit.save(tmp_path)
    stored = Fit.load(tmp_path)
    assert stored.converged
    assert stored.summary.equals(fit.summary)
    some = stored.subjects.isel(sample=slice(None, None, 100))
    values = stored.values(some["chain"].to_numpy(), some["draw"].to_numpy())
    errors = some["log_likelihood"].to_numpy() - list(on_a_grid(toy, values))
    stated = np.sqrt((some["integration_error"] ** 2).mean().item())
    assert abs(errors.mean()) < 0.01
    assert errors.std() == pytest.approx(stated, rel=0.5)
    np.testing.assert_allclose(some["elpd_loo_parts"].sum("part"), some["elpd_loo"])
    stored.subjects.close()


def test_few_draws_lower_the_limit_of_k():
    study = toy_study(CURRENT, sampler=QUICK, comparison={"draws": 40})
    fit = fit_model(study, trial := toy_trial())
    k, limit = fit.subjects["pareto_k"], 1 - 1 / np.log10(fit.subjects.sizes["sample"])
    assert ((limit < k) & (k < 0.7)).any()
    np.testing.assert_array_equal(fit.subjects["unreliable"], k > limit)
    [row] = criteria_tables(Fitted(fit, trial))["criteria"].itertuples()
    assert (row.pareto_k_limit, row.high_pareto_k) == (pytest.approx(limit), (k > limit).sum())


def test_refits_agree_with_importance_weights_that_can_be_trusted(fit, monkeypatch):
    monkeypatch.setattr(leave_one_out, "pareto_k_limit", lambda draws: -np.inf)
    study = toy_study(CURRENT, comparison={"max_refits": 5})
    again = fit_model(study, toy_trial(), cores=2).subjects
    assert (again["refitted"].sum(), again["unreliable"].sum()) == (5, 25)
    compared = again["refitted"] & ~fit.subjects["refitted"]
    error = np.hypot(again["mcse_loo"], fit.subjects["mcse_loo"])[compared]
    apart = abs(again["elpd_loo"] - fit.subjects["elpd_loo"])[compared]
    assert compared.any()
    assert ((apart > 0) & (apart < 5 * error)).all()


def test_the_evidence_moves_with_the_prior_as_the_draws_say_it_must(fit):
    narrow = {"parameters": {"y.time": "normal(0.5, 0.1)"}}
    study = toy_study(CURRENT, comparison={"bayes_factors": True, "max_refits": 0}, priors=narrow)
    other = fit_model(study, toy_trial(), cores=2).diagnostics
    slope = fit.draws("y.time")
    [wide] = next(item for item in fit.model.parameters if item.key == "y.fixed").priors
    ratio = stats.norm.pdf(slope, 0.5, 0.1) / stats.norm.pdf(slope, *wide.arguments)
    error = np.hypot(other["log_evidence_error"], fit.diagnostics["log_evidence_error"])
    change = other["log_evidence"] - fit.diagnostics["log_evidence"]
    assert change == pytest.approx(np.log(ratio.mean()), abs=4 * error)
    assert error < 0.1


def test_too_few_draws_are_doubled_within_the_budget_whatever_the_cores():
    study = toy_study(CURRENT, sampler=QUICK)
    one, two = (fit_model(study, toy_trial(), cores=cores, compare=False) for cores in (1, 2))
    assert [attempt["draws"] for attempt in one.diagnostics["attempts"]] == [40, 80]
    assert not one.converged
    assert one.posterior["posterior"].identical(two.posterior["posterior"])
    assert one.subjects.identical(two.subjects)
    other = fit_model(study.model_copy(update={"seed": 2}), toy_trial(), compare=False)
    assert not np.array_equal(other.draws("y.time"), one.draws("y.time"))


def test_divergences_restart_with_a_smaller_step(target, monkeypatch):
    monkeypatch.setattr(chains, "_HALVINGS", 0)
    reckless = Sampler(warmup=60, draws=200, max_draws=200, target_accept=0.2)
    run = Run(target, reckless, seed=1, cores=2, say=print)
    run.sample(100)
    first, *_, last = run.attempts
    assert first["divergences"] > 0 == last["divergences"]
    assert last["step"] < 0.6 * first["step"]


def test_slow_attempts_are_restarted_and_each_later_one_is_longer(target, monkeypatch):
    monkeypatch.setattr(sampling, "_SLOW_SHARE", np.inf)
    run = Run(target, Sampler(warmup=60, draws=40, max_draws=80), seed=1, cores=1, say=print)
    run.sample(40)
    found = [(attempt["action"].split()[0], attempt["draws"]) for attempt in run.attempts]
    assert found == [("first", 40), ("restart", 40), ("restart", 80)]


def test_a_chains_place_is_the_same_under_a_new_whitening(target):
    rng = np.random.default_rng(0)
    whitening = pilot.approximate(target, rng)
    x, z = rng.standard_normal(target.population.size), rng.standard_normal(target.shape)
    w = whitening.coordinates(x)
    [effects] = target.effects(whitening, w[None], z[None])
    np.testing.assert_allclose(target.whiten(whitening, w, effects), z, atol=1e-9)


def test_a_coarse_quadrature_is_refined_until_it_no_longer_matters(toy, monkeypatch):
    monkeypatch.setattr("jointdyn.data.quadrature._NODES", 2)
    fit = fit_model(toy_study(CURRENT, sampler=QUICK), toy.trial, compare=False)
    assert fit.model.facts["resolution"] > 1
    assert fit.diagnostics["quadrature_error"] <= 0.02


def test_the_approximation_reaches_a_posterior_that_is_far_from_the_start():
    toy = Toy(toy_study(CURRENT, priors={"parameters": {"y.sigma": "lognormal(3, 0.01)"}}))
    whitening = pilot.approximate(Target(toy.population, toy.trial), np.random.default_rng(0))
    sigma = toy.population.values_at(whitening.centre[None])["y.sigma"]
    assert np.log(sigma) == pytest.approx(3, abs=0.05)


def test_subjects_approximations_that_overshoot_are_drawn_back(target, whitening, monkeypatch):
    linearise, calls = pilot.linearise, []

    def overshooting_once(*arguments):
        calls.append(found := linearise(*arguments))
        return replace(found, offset=found.offset + 1e6) if len(calls) == 2 else found

    monkeypatch.setattr(pilot, "linearise", overshooting_once)
    again = pilot.approximate(target, np.random.default_rng(0))
    assert abs(np.linalg.solve(whitening.axes, again.centre - whitening.centre)).max() < 3
