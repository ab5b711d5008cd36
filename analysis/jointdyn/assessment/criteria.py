"""One fit's information criteria, from the marginal likelihood of each subject's data."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from jointdyn.assessment.comparison import standard_error
from jointdyn.assessment.draws import Fitted
from jointdyn.inference.diagnostics import pareto_k_limit
from jointdyn.model.tensors import Array

# Above this for any subject, WAIC is a poor stand-in for cross-validation.
_MAX_SUBJECT_PENALTY = 0.4


def waic(log_likelihood: Array) -> tuple[Array, Array]:
    """Each subject's elpd and effective number of parameters, from (draw, subject)."""
    penalty = log_likelihood.var(axis=0, ddof=1)
    return logsumexp(log_likelihood, axis=0) - np.log(len(log_likelihood)) - penalty, penalty


def dic(log_likelihood: Array) -> tuple[float, float]:
    """With half the deviance's variance for a penalty: a mixture has no mean to plug in."""
    deviance = -2 * log_likelihood.sum(axis=1)
    penalty = deviance.var(ddof=1) / 2
    return deviance.mean() + penalty, penalty


def data_digests(fitted: Fitted) -> dict[str, str]:
    """For each part, a digest of the data that it and the parts before it are a likelihood of."""
    trial = fitted.trial
    tables = {
        name: trial.measurements[name][["subject", "time", "value", "censoring"]]
        for name in fitted.model.markers
    }
    if fitted.model.event and trial.events is not None:
        tables["event"] = trial.events[["entry", "lower", "upper", "cause"]]
    running, digests = hashlib.sha256(repr(trial.ids.tolist()).encode()), {}
    for part, table in tables.items():
        running.update(repr(table.shape).encode() + table.to_numpy(float).tobytes())
        digests[part] = running.hexdigest()[:16]
    return digests


def criteria_tables(fitted: Fitted) -> dict[str, pd.DataFrame]:
    subjects, digests = fitted.fit.subjects, data_digests(fitted)
    assert subjects is not None
    log_likelihood = subjects["log_likelihood"].to_numpy().astype(float)
    elpd_waic, p_waic = waic(log_likelihood)
    columns = ("elpd_loo", "mcse_loo", "pareto_k", "refitted", "unreliable", "integration_error")
    each = pd.DataFrame(
        {"id": fitted.trial.ids} | {key: subjects[key].to_numpy() for key in columns}
    )
    each["elpd_waic"] = elpd_waic
    for part in digests:
        each[f"elpd_loo[{part}]"] = subjects["elpd_loo_parts"].sel(part=part).to_numpy()
    total: dict[str, Any] = {
        "data": [*digests.values()][-1],
        "elpd_loo": each["elpd_loo"].sum(skipna=False),
        "se": standard_error(each["elpd_loo"].to_numpy()),
        "mcse_loo": np.linalg.norm(each["mcse_loo"]),
        "p_loo": np.sum(elpd_waic + p_waic - each["elpd_loo"].to_numpy()),
        "max_pareto_k": each["pareto_k"].max(),
        "pareto_k_limit": (limit := pareto_k_limit(len(log_likelihood))),
        "high_pareto_k": (each["pareto_k"] > limit).sum(),
        "refitted": each["refitted"].sum(),
        "unreliable": each["unreliable"].sum(),
        "integration_error": np.sqrt(np.mean(each["integration_error"] ** 2)),
        "elpd_waic": elpd_waic.sum(),
        "se_waic": standard_error(elpd_waic),
        "p_waic": p_waic.sum(),
        "high_p_waic": (p_waic > _MAX_SUBJECT_PENALTY).sum(),
    }
    total["dic_marginal"], total["p_dic"] = dic(log_likelihood)
    diagnostics = fitted.fit.diagnostics
    total |= {key: diagnostics[key] for key in diagnostics if key.startswith("log_evidence")}
    parts = pd.DataFrame({"part": list(digests), "data": list(digests.values())})
    return {"criteria": pd.DataFrame([total]), "pointwise": each, "parts": parts}
