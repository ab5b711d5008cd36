"""Fitting one model to one trial, from compiling to leave-one-out."""

from dataclasses import asdict
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from jointdyn import progress
from jointdyn.data.designs import design_problems
from jointdyn.data.trial import Trial
from jointdyn.inference.leave_one_out import leave_one_out
from jointdyn.inference.marginal import Integrator, log_evidence
from jointdyn.inference.sampling import Draws, Run
from jointdyn.inference.stored import Fit, variable_name
from jointdyn.inference.target import Target
from jointdyn.inference.two_step import in_two_steps, needs_first_step
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population, one_draw
from jointdyn.model.pymc_model import draw_priors, log_priors
from jointdyn.model.tensors import Array, Arrays, numeric
from jointdyn.model.validation import check_start
from jointdyn.seeds import derive_seed, generator
from jointdyn.study.messages import refuse
from jointdyn.study.schema import Study

_PRIOR_DRAWS = 4000
_ERROR_DRAWS = 12


@threadpool_limits.wrap(1)
@progress.step("fit")
def fit_model(
    study: Study,
    trial: Trial,
    name: str = "main",
    *,
    cores: int = 1,
    compare: bool = True,
    prior_powers: dict[str, float] | None = None,
    population: Population | None = None,
) -> Fit:
    """Without `compare`, there is no marginal likelihood, leave-one-out or evidence.

    `prior_powers` raises the priors of some parameter keys to a power, to test their influence.
    `population` is a model whose priors, scalings and knots are fixed, and not learnt from `trial`.
    """
    if needs_first_step(study, trial):
        fit = partial(fit_model, cores=cores)
        return in_two_steps(fit, study, trial, name, compare=compare, prior_powers=prior_powers)
    times, say = [perf_counter()], progress.voice(name)
    refuse(design_problems(study, trial))
    population = population or Population(JointModel.for_trial(study, trial))
    trial = population.model.with_observed(trial)
    check_start(population, trial)
    say("compiling")
    target = Target(population, trial, prior_powers=prior_powers)
    target.natural()  # so that compiling is not counted as sampling
    run = Run(target, study.sampler, derive_seed(study.seed, name), cores, say)
    times.append(perf_counter())
    draws, summary, gate = run.sample(study.comparison.draws)
    times.append(perf_counter())

    diagnostics: dict[str, Any] = {"converged": gate.converged, **asdict(gate)}
    diagnostics |= {
        "simulated": study.data.is_simulated,
        "seed": run.seed,
        "attempts": run.attempts,
    }
    if run.target.has_quadrature:
        diagnostics["quadrature_error"] = run.quadrature_error
    population.model.facts["resolution"] = run.target.resolution
    if "entry" in run.target.data:
        population.model.facts["entry_rule"] = asdict(run.target.entry_rule)
    subjects = _subject_effects(run.target, draws)
    if compare:
        say("marginal likelihoods")
        subjects = subjects.merge(_compare(study, run, draws, gate.converged, diagnostics))
    posterior = _posterior(population, draws, generator(run.seed, "prior"))
    posterior.attrs["simulated"] = subjects.attrs["simulated"] = int(study.data.is_simulated)
    times.append(perf_counter())
    stages = ("compile_seconds", "sampling_seconds", "comparison_seconds")
    diagnostics |= zip(stages, np.diff(times).tolist(), strict=True)
    say("converged" if gate.converged else "NOT CONVERGED")
    return Fit(population.model, posterior, summary, diagnostics, subjects)


def _subject_effects(target: Target, draws: Draws) -> xr.Dataset:
    x, z = draws.kept()
    effects = target.effects(draws.whitening, w := draws.whitening.coordinates(x), z, np.float32)
    values = target.population.values_at(w)
    for at, sums in enumerate(effects):
        effects[at] = target.own_effects(one_draw(values, at), sums)
    chain, kept = np.divmod(np.arange(len(x)), draws.chains.z.shape[1])
    return xr.Dataset(
        {"effects": (("sample", "effect", "subject"), effects)},
        coords={
            "chain": ("sample", chain),
            "draw": ("sample", (kept + 1) * draws.thin - 1),
            "effect": target.model.effect_labels,
            "subject": target.trial.ids,
        },
    )


def _compare(
    study: Study, run: Run, draws: Draws, converged: bool, diagnostics: dict[str, Any]
) -> xr.Dataset:
    x, z = draws.kept()
    w, rng = draws.whitening.coordinates(x), generator(run.seed, "marginal likelihood")
    integrator = Integrator.around(run.target, draws.whitening, z)
    few = w[:: -(-len(w) // _ERROR_DRAWS)]
    points = integrator.enough_points(few, rng)
    log_likelihood, plain = integrator.at_draws(w, z, points)
    refits = study.comparison.max_refits if converged else 0
    subjects = leave_one_out(run, integrator, w, log_likelihood, points, refits)

    if study.comparison.bayes_factors:
        run.say("bridge sampling")
        log_prior = numeric(partial(_log_prior, run.target.population), batched=True)
        chains = len(draws.chains.x)
        diagnostics["log_evidence"], diagnostics["log_evidence_error"] = log_evidence(
            lambda at: log_prior(at) + integrator.log_likelihoods(at, points, rng).sum(axis=1),
            w.reshape(chains, -1, w.shape[1]),
            (log_prior(w) + log_likelihood.sum(axis=1)).reshape(chains, -1),
            draws.w,
            rng,
        )
    return subjects.assign(
        log_likelihood=(("sample", "subject"), plain.astype(np.float32)),
        integration_error=("subject", integrator.errors(few, points, rng)),
        integration_points=("subject", points),
    )


def _log_prior(population: Population, w: Array) -> Array:
    variables, log_jacobian = population.variables(w, population.fixed_constants())
    return log_jacobian + sum(log_priors(population, variables).values())


def _posterior(population: Population, draws: Draws, rng: np.random.Generator) -> xr.DataTree:
    chains = len(draws.chains.x)
    variables = population.variables_at(draws.w.reshape(-1, population.size))
    values = population.values_of(variables)
    densities = numeric(partial(log_priors, population), batched=True)(variables)
    for centres in population.model.centres:
        del densities[centres.key]  # With the large centres' effects, it would give a small one's.
    statistics = {name: array.ravel() for name, array in draws.chains.statistics.items()}
    with np.errstate(all="ignore"):
        prior = population.named(draw_priors(population, _PRIOR_DRAWS, rng))
    groups = {
        "posterior": _dataset(population.named(values), chains),
        "sample_stats": _dataset(statistics, chains),
        "log_prior": _dataset(densities, chains),
        "prior": _dataset(prior, 1),
    }
    if mixture := population.mixture(values):
        groups["mixture"] = _dataset(mixture, chains)
    return xr.DataTree.from_dict(groups)


def _dataset(arrays: Arrays, chains: int) -> xr.Dataset:
    variables = {}
    for name, array in zip(map(variable_name, arrays), arrays.values(), strict=True):
        axes = ("chain", "draw", f"{name} entry")[: array.ndim + 1]
        variables[name] = axes, array.reshape(chains, -1, *array.shape[1:])
    dataset = xr.Dataset(variables)
    return dataset.assign_coords({axis: np.arange(size) for axis, size in dataset.sizes.items()})
