"""The replicates step: one batch of a design's trials, under one fitted model."""

from functools import partial
from pathlib import Path
from typing import Any

from jointdyn.assessment.criteria import criteria_tables
from jointdyn.assessment.draws import Fitted
from jointdyn.data.prepare import prepare
from jointdyn.features.replicates.batches import Outcome, run_batch
from jointdyn.features.replicates.design import Settled, share_censored
from jointdyn.features.replicates.estimands import estimates
from jointdyn.inference.fit import fit_model
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.schema import Study

_GATE = ("max_r_hat", "min_ess_bulk", "min_ess_tail", "divergences")
_KEPT = ("data", "elpd_loo", "mcse_loo", "unreliable", "elpd_waic", "dic_marginal", "log_evidence")


def write_batch(study: Study, fit: str, design: Path, first: int, last: int, out: Path) -> None:
    run_batch(partial(fit_replicate, study, fit, Settled.load(design)), first, last, out)


def fit_replicate(study: Study, name: str, design: Settled, number: int) -> Outcome:
    """The trial depends on the design and the number alone, so every fit meets the same one."""
    assert study.replicates is not None
    simulated = simulate_trial(design.source, "replicate", number)
    trial = prepare(study, {"visits": simulated.visits})
    fit = fit_model(study, trial, f"{name}, replicate {number}", compare=study.replicates.criteria)
    fitted, diagnostics = Fitted(fit, trial), fit.diagnostics
    facts: dict[str, Any] = {"share_censored": share_censored(trial.events)}
    facts |= {key: diagnostics[key] for key in _GATE}
    facts["draws_a_chain"] = diagnostics["attempts"][-1]["draws"]
    facts["failing"] = "; ".join(diagnostics["failing"])
    if study.replicates.criteria:
        [criteria] = criteria_tables(fitted)["criteria"].to_dict("records")
        facts |= {key: criteria[key] for key in _KEPT if key in criteria}
    facts["compile_seconds"] = round(diagnostics["compile_seconds"], 2)
    return Outcome(fit.converged, facts, {"estimates": estimates(fitted, simulated, design)})
