"""Leave-one-subject-out prediction: by PSIS, and by a refit where its weights cannot be trusted."""

from dataclasses import replace

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from jointdyn.inference.chains import Settings
from jointdyn.inference.diagnostics import pareto_k_limit
from jointdyn.inference.marginal import FEWEST_POINTS, Integrator
from jointdyn.inference.sampling import Run, named_draws
from jointdyn.model.tensors import Array, Arrays
from jointdyn.seeds import generator

_REFIT = Settings(warmup=100, draws=300, target_accept=0.9, thin=150)
_SMALL_TRIAL = 100
_REFIT_CHAINS, _MAX_REFIT_R_HAT, _REFIT_DRAWS_USED = 2, 1.05, 400


def leave_one_out(
    run: Run, integrator: Integrator, w: Array, log_likelihood: Array, points: Array, refits: int
) -> xr.Dataset:
    """By subject: `elpd_loo`, and its parts, each a marker or the event given those before it."""
    model, rng = run.target.model, generator(run.seed, "leave one out")
    parts = [*model.markers, *(["event"] if model.event else [])]
    earlier = [integrator.of_first(count) for count in range(1, len(parts))]

    # ArviZ refuses a tail of equal values, as from a subject whose data say nothing.
    log_weights, pareto_k = array_stats.psislw(log_likelihood.T + np.linspace(0, 1e-9, len(w)))
    log_weights = log_weights.T - logsumexp(log_weights, axis=1)
    # The earlier parts' noise averages out over draws, so they need few points.
    few = np.full_like(points, FEWEST_POINTS)
    nested = [part.log_likelihoods(w, few, rng) for part in earlier] + [log_likelihood]
    elpd = np.array([logsumexp(log_weights + values, axis=0) for values in nested])
    mcse = _log_mean_error(log_weights, log_likelihood, elpd[-1])

    # A subject without data has a likelihood of 1, whatever the shape of its noise.
    unreliable = ~(pareto_k <= pareto_k_limit(len(w))) & (np.abs(elpd[-1]) > 0.01)
    refitted = np.zeros_like(unreliable)
    worst = sorted(np.flatnonzero(unreliable).tolist(), key=lambda subject: -pareto_k[subject])[
        :refits
    ]
    for number, subject in enumerate(worst, start=1):
        run.say(f"refit {number} of {len(worst)}, leaving one subject out")
        if (others := _without(run, integrator, subject)) is not None:
            alone = points * (np.arange(len(points)) == subject)
            # A small trial is one compiled chunk, which costs less than compiling another.
            some = few if len(few) <= _SMALL_TRIAL else alone
            nested = [part.log_likelihoods(others, some, rng) for part in earlier]
            values = np.array([*nested, integrator.log_likelihoods(others, alone, rng)])[
                ..., subject
            ]
            even = np.full(len(others), -np.log(len(others)))
            elpd[:, subject] = logsumexp(values + even, axis=1)
            mcse[subject] = _log_mean_error(even, values[-1], elpd[-1, subject])
            refitted[subject], unreliable[subject] = True, False
    by_subject = {"elpd_loo": elpd[-1], "mcse_loo": mcse, "pareto_k": pareto_k}
    by_subject |= {"refitted": refitted, "unreliable": unreliable}
    return xr.Dataset(
        {name: ("subject", values) for name, values in by_subject.items()}
        | {"elpd_loo_parts": (("part", "subject"), np.diff(elpd, axis=0, prepend=0))},
        coords={"part": parts},
    )


def _log_mean_error(log_weights: Array, values: Array, log_mean: Array) -> Array:
    return np.sqrt((np.exp(2 * log_weights) * np.expm1(values - log_mean) ** 2).sum(axis=0))


def _without(run: Run, integrator: Integrator, subject: int) -> Array | None:
    """Draws of w given everyone else, unless the refit's chains go on disagreeing."""
    target = run.target
    others = np.delete(np.arange(len(target.trial)), subject)
    rest = target.on(target.trial.take(others), target.resolution)
    whitening, name = integrator.whitening.take(others), f"without {subject}"
    quiet = replace(run, target=rest, say=lambda _: None)
    draws = quiet.chains(name, whitening, _REFIT, _REFIT_CHAINS, 1.0)
    while not _agree(named_draws(rest, draws.w)):
        if 2 * draws.w.shape[1] > run.sampler.max_draws:
            return None
        draws = quiet.extend(f"{name} after {draws.w.shape[1]}", draws, _REFIT)
    w = draws.w.reshape(-1, target.population.size)
    return w[:: len(w) // _REFIT_DRAWS_USED]


def _agree(named: Arrays) -> bool:
    varying = np.array([draws / draws.std() for draws in named.values() if draws.std()])
    return bool((array_stats.rhat(varying) <= _MAX_REFIT_R_HAT).all())
