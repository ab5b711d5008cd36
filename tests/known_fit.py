"""Fits that take no sampling: a simulated trial's truth, with a little noise, is the posterior.

So every check has a known right answer, for any structure of model and with nothing to compile.
"""

import json
from dataclasses import asdict

import numpy as np
import xarray as xr
import yaml

from jointdyn.assessment.checks import write_checks
from jointdyn.assessment.compare import write_comparison
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.prior_checks import write_prior_checks
from jointdyn.data.export import export_csv
from jointdyn.data.store import save_trial
from jointdyn.figures.standard import write_figures
from jointdyn.inference.diagnostics import Gate, summarise
from jointdyn.inference.stored import Fit, variable_name
from jointdyn.model.effects import SD
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population
from jointdyn.model.pymc_model import draw_priors
from jointdyn.report.render import write_report
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.generating import generating_study
from jointdyn.study.load import load_study
from jointdyn.study.variants import course_fits, fits, primary_fit

CHAINS, DRAWS, KEPT = 4, 250, 10

LINEAR = """
name: linear
data: {visits: simulated, id: patient, time: year, time_unit: year}
markers: [{name: y, value: y}]
event:
  {time: followed, status: died, model: proportional_hazards, association: [value(y)]}
simulation:
  subjects: 400
  visits: {every: 0.5}
  follow_up: 3
  parameters:
    {y.Intercept: 1, y.time: 0.3, y.sigma: 0.3, y.sd(Intercept): 0.8, y.sd(time): 0.2,
     event.Intercept: -2, event.baseline.log_shape: 0.2, event.value(y): 0.8}
"""
COMPETING = """
name: competing
data: {visits: simulated, id: patient, time: year, time_unit: year}
markers:
  - {name: flare, value: flare, outcome: bernoulli, fixed: time + arm, random: "1"}
  - {name: lesions, value: lesions, outcome: negative_binomial, random: "1"}
event:
  time: followed
  causes: {death: died, transplant: grafted}
  entry: entered
  model: general_hazard
  baseline: lognormal
  covariates: arm
  association: [flare.Intercept]
  time_scale_association: [lesions.Intercept]
simulation:
  subjects: 400
  covariates: {arm: {levels: {control: 1, 'new<b>$x^$': 1}}}
  entry: uniform(0, 1.5)
  visits: {every: 0.5}
  follow_up: 3
  parameters:
    {flare.Intercept: -0.5, flare.time: 0.3, 'flare.arm[new<b>$x^$]': 0.4, flare.sd(Intercept): 1,
     lesions.Intercept: 1, lesions.time: 0.1, lesions.sd(Intercept): 0.6, lesions.size: 3,
     event.death.baseline.mu: 1, event.death.baseline.eta: 0.8,
     'event.death.arm[new<b>$x^$]': -0.4, event.death.flare.Intercept: 0.9,
     event.death.time_scale.lesions.Intercept: 0.5,
     event.transplant.baseline.mu: 1.6, event.transplant.baseline.eta: 0.9,
     'event.transplant.arm[new<b>$x^$]': 0.2, event.transplant.flare.Intercept: -0.05,
     event.transplant.time_scale.lesions.Intercept: 0.1}
"""


def study_of(text, **changes):
    """`changes` replace top-level keys, and `subjects` the number simulated."""
    content = yaml.safe_load(text)
    content["simulation"]["subjects"] = changes.pop("subjects", content["simulation"]["subjects"])
    return load_study(content | changes)


def _group(named, chains=CHAINS):
    arrays = {name: x.reshape(chains, -1, *x.shape[1:]) for name, x in named.items()}
    axes = ("chain", "draw", "component")
    return xr.Dataset({variable_name(name): (axes[: x.ndim], x) for name, x in arrays.items()})


def known_fit(simulated, noise=0.01, converged=True, seed=0):
    """`noise` is the posterior SD of each parameter, as a share of its value."""
    rng, trial = np.random.default_rng(seed), simulated.trial
    model = JointModel.for_trial(generating_study(simulated.study), trial)
    population, count = Population(model), CHAINS * DRAWS
    truth = population.from_named(simulated.values | dict(simulated.truth.to_numpy()))
    values = {key: np.stack([value] * count) for key, value in truth.items()}
    named = {
        name: x * (1 + noise * rng.standard_normal(count)) + 1e-12 * rng.standard_normal(count)
        for name, x in population.named(values).items()
    }
    groups = {
        "posterior": _group(named),
        "prior": _group(population.named(draw_priors(population, 400, rng)), 1),
        "log_prior": _group({item.key: rng.normal(0, 0.1, count) for item in model.parameters}),
        "mixture": _group(population.mixture(values)),
    }
    summary = summarise({name: x.reshape(CHAINS, -1) for name, x in named.items()})
    gate = asdict(Gate.of(summary, int(not converged))) | {"failing": []}
    attempt = {"action": "first run", "warmup": 0, "draws": DRAWS, "target_accept": 0.9, **gate}
    diagnostics = {"converged": converged, "attempts": [attempt], **gate}
    diagnostics |= {"log_evidence": -100.0 - seed, "log_evidence_error": 0.1}

    parts, size = [*model.markers, *(["event"] if model.event else [])], len(trial)
    by_part = rng.normal(-3, 1, (len(parts), size))
    effects = simulated.effects.loc[trial.ids].to_numpy(copy=True).T
    effects[: len(truth[SD])] *= (truth[SD] / simulated.values[SD])[:, None]
    each = {"elpd_loo": by_part.sum(axis=0), "pareto_k": rng.uniform(0, 0.5, size)}
    each |= dict.fromkeys(("mcse_loo", "integration_error"), np.full(size, 0.01))
    each |= dict.fromkeys(("refitted", "unreliable"), np.zeros(size, bool))
    samples = CHAINS * KEPT
    log_likelihood = by_part.sum(axis=0) + rng.normal(0, 0.1, (samples, size))
    subjects = xr.Dataset(
        {name: ("subject", x) for name, x in each.items()}
        | {
            "effects": (("sample", "effect", "subject"), np.stack([effects] * samples)),
            "log_likelihood": (("sample", "subject"), log_likelihood),
            "elpd_loo_parts": (("part", "subject"), by_part),
        },
        coords={
            "chain": ("sample", np.repeat(np.arange(CHAINS), KEPT)),
            "draw": ("sample", np.tile(np.arange(KEPT), CHAINS)),
            "part": parts,
            "subject": trial.ids,
        },
    )
    return Fit(model, xr.DataTree.from_dict(groups), summary, diagnostics, subjects)


def fitted_to(study, **options):
    simulated = simulate_trial(study)
    return Fitted(known_fit(simulated, **options), simulated.trial)


def provenance_of(results):
    job = dict.fromkeys(("step", "name", "key", "folder"), "") | {"study": {}}
    record = {"format_version": 1, "version": "0", "status": "done", "platform": {}, "job": job}
    results.mkdir(exist_ok=True)
    (results / "record.json").write_text(json.dumps(record))
    names = (path.relative_to(results).as_posix() for path in results.rglob("*.*"))
    return {name: {"job": "step/all", "record": "record.json"} for name in names}


def run_steps(study, results, fates=None, figures=True):
    """Every step after the fits, in this process. `fates` has "failed" or "unconverged" fits."""
    fates, simulated, primary = fates or {}, simulate_trial(study), primary_fit(study)
    save_trial(simulated.trial, results / "data")
    export_csv(simulated.truth, results / "simulation" / "truth.csv")
    folders = {}
    for seed, (name, model) in enumerate((fits(study) | course_fits(study)).items()):
        if fates.get(name) != "failed":
            folder = folders[name] = results / "fits" / name
            known_fit(simulated, converged=name not in fates, seed=seed).save(folder)
            write_checks(model, name, folder, results / "data", folder / "checks")
            if name == primary:
                write_prior_checks(model, name, folder, results / "data", 1, results)
    checks = {name: folder / "checks" for name, folder in folders.items()}
    write_comparison(study, folders, checks, results, results / "simulation")
    levels = (
        write_figures(study, checks, results, provenance_of(results), results) if figures else {}
    )
    write_report(study, results, provenance_of(results), results)
    return levels
