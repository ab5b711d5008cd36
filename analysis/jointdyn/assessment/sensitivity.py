"""How far each finding leans on the priors: they are raised to a power, and it is judged again."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from jointdyn.assessment.findings import Finding
from jointdyn.assessment.wording import NO_VERDICT
from jointdyn.inference.diagnostics import pareto_k_limit
from jointdyn.inference.stored import Fit
from jointdyn.model.tensors import Array
from jointdyn.study.findings import Findings

# Many priors at once allow only a small change before importance weights degenerate.
_POWERS_OF_ALL, _POWERS_OF_FEW = (0.8, 1.25), (0.5, 2.0)

type Refit = Callable[[dict[str, float]], Fit]


@dataclass(frozen=True)
class Scenario:
    priors: str
    keys: tuple[str, ...]
    power: float
    findings: list[Finding]


def power_weights(log_prior: Array, power: float) -> tuple[Array, float]:
    """Pareto-smoothed importance weights of the draws, and their k."""
    log_ratios = (power - 1) * log_prior
    if np.ptp(log_ratios) < 1:
        # Weights so even need no smoothing, and have no tail to fit.
        return np.exp(log_ratios - log_ratios.max()), math.nan
    log_weights, pareto_k = array_stats.psislw(-log_ratios.ravel())
    return np.exp(log_weights - log_weights.max()).reshape(log_prior.shape), float(pareto_k)


def sensitivity_table(
    fit: Fit, findings: list[Finding], rule: Findings, refit: Refit
) -> pd.DataFrame:
    about = {"priors": "as fitted", "power": 1.0, "method": "as fitted", "pareto_k": math.nan}
    about["pareto_k_limit"] = math.nan
    rows = [about | finding.judged(fit, rule) for finding in findings]
    for scenario in _scenarios(fit, findings) if findings else ():
        log_prior = np.sum([fit.draws(key, "log_prior") for key in scenario.keys], axis=0)
        weights, pareto_k = power_weights(log_prior, scenario.power)
        about = {"priors": scenario.priors, "power": scenario.power, "pareto_k": pareto_k}
        about["pareto_k_limit"] = limit = pareto_k_limit(weights.size)
        if not pareto_k > limit:
            about["method"] = "reweighted"
            rows += [about | finding.judged(fit, rule, weights) for finding in scenario.findings]
        elif rule.refit_for_sensitivity:
            again = refit(dict.fromkeys(scenario.keys, scenario.power))
            about["method"] = "refitted" if again.converged else "refit not converged"
            rows += [about | finding.judged(again, rule) for finding in scenario.findings]
        else:
            about["method"] = "unreliable weights"
            withheld = {"verdict": NO_VERDICT, "between": ""}
            rows += [
                about | finding.judged(fit, rule, weights) | withheld
                for finding in scenario.findings
            ]
    if not rows:
        return pd.DataFrame()
    table = pd.DataFrame(rows)
    fitted = table.groupby("parameter")[["mean", "sd"]].transform("first")
    table["shift_in_sd"] = (table["mean"] - fitted["mean"]) / fitted["sd"]
    order = {finding.parameter: at for at, finding in enumerate(findings)}
    return table.sort_values("parameter", key=lambda names: names.map(order), kind="stable")


def _scenarios(fit: Fit, findings: list[Finding]) -> Iterator[Scenario]:
    model = fit.model
    # A mixture's sticks and a spline's terms have laws that are the model's, not priors to doubt.
    latent = {item.key for item in model.parameters if item.exchangeable}
    latent |= {key for part in model.every_part for key in part.latent}
    every = tuple(item.key for item in model.parameters if item.key not in latent)
    yield from (Scenario("all priors", every, power, findings) for power in _POWERS_OF_ALL)
    groups: dict[str, tuple[str, ...]] = {}
    for part in model.every_part:
        groups |= {name: groups.get(name, ()) + keys for name, keys in part.prior_groups().items()}
    for name, keys in groups.items():
        yield from (Scenario(name, keys, power, findings) for power in _POWERS_OF_FEW)
    for finding in findings:
        if own := tuple(x.key for x in model.parameters if any(map(finding.rests_on, x.labels))):
            yield from (
                Scenario("its own prior", own, power, [finding]) for power in _POWERS_OF_FEW
            )
