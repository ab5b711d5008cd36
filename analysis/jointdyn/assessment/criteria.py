"""Information criteria, from each subject's marginal likelihood, and fits ranked by them."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.tables import stack
from jointdyn.inference.diagnostics import pareto_k_limit
from jointdyn.model.tensors import Array

# Above this for any subject, WAIC is a poor stand-in for cross-validation.
_MAX_SUBJECT_PENALTY = 0.4

_ERRORS_APART = 2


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
    if fitted.model.event and trial.episodes is not None and trial.has_histories:
        tables["event"] = trial.episodes.select_dtypes("number")
    running, digests = hashlib.sha256(repr(trial.ids.tolist()).encode()), {}
    for part, table in tables.items():
        running.update(repr(table.shape).encode() + table.to_numpy(float).tobytes())
        digests[part] = running.hexdigest()[:16]
    return digests


def criteria_tables(fitted: Fitted) -> dict[str, pd.DataFrame]:
    subjects, digests = fitted.fit.subjects, data_digests(fitted)
    if subjects is None or "log_likelihood" not in subjects:  # It was fitted without `compare`.
        return {}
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


def standard_error(by_subject: NDArray[np.float64] | pd.Series) -> float:
    """Of their sum."""
    return float(np.sqrt(len(by_subject) * np.var(np.asarray(by_subject), ddof=1)))


def rank_fits(
    totals: pd.DataFrame, pointwise: pd.DataFrame, column: str = "elpd_loo"
) -> pd.DataFrame:
    """`totals` has a row a fit. Fits with the same digest of their `data` are a `group`."""
    each = {name: rows[column].to_numpy() for name, rows in pointwise.groupby("fit")}
    noise = {name: np.linalg.norm(rows["mcse_loo"]) for name, rows in pointwise.groupby("fit")}
    table = totals.assign(
        group=totals.groupby("data", sort=False).ngroup() + 1,
        elpd_loo=[each[name].sum() for name in totals["fit"]],
        se=[standard_error(each[name]) for name in totals["fit"]],
    )
    ranked = []
    for _, rows in table[table["converged"] & np.isfinite(table["elpd_loo"])].groupby("group"):
        names = rows.sort_values("elpd_loo", ascending=False, kind="stable")["fit"].tolist()
        for rank, name in enumerate(names, start=1):
            gaps = each[name] - each[names[0]]
            error = np.linalg.norm([standard_error(gaps), noise[name], noise[names[0]]])
            found = {
                "fit": name,
                "rank": rank,
                "elpd_diff": gaps.sum(),
                "se_diff": standard_error(gaps),
            }
            close = bool(-gaps.sum() <= _ERRORS_APART * error) if rank > 1 else None
            ranked.append(found | {"within_error": close})
    columns = ["fit", "rank", "elpd_diff", "se_diff", "within_error"]
    table = table.merge(pd.DataFrame(ranked, columns=columns), on="fit", how="left")
    table = table.astype({"rank": "Int64"}).sort_values(["group", "rank"], kind="stable")
    leading = ["fit", "converged", "group", "rank", "elpd_loo", "se", *columns[2:]]
    return table[[*leading, *table.columns.drop([*leading, "data"])]].reset_index(drop=True)


def rank_parts(parts: pd.DataFrame, pointwise: pd.DataFrame) -> pd.DataFrame:
    """Each marker given those before it, and the event given the markers."""
    return stack(
        [
            rank_fits(rows, pointwise, f"elpd_loo[{part}]")
            for part, rows in parts.groupby("part", sort=False)
        ]
    )


def with_bayes_factors(table: pd.DataFrame) -> pd.DataFrame:
    """Against the fit of the same data with most evidence; fits are equally likely beforehand."""
    if "log_evidence" not in table:
        return table
    found = []
    usable = table[table["converged"] & np.isfinite(table["log_evidence"])]
    for _, rows in usable.groupby("group"):
        evidence, error = rows["log_evidence"].to_numpy(), rows["log_evidence_error"].to_numpy()
        best, share = evidence.argmax(), softmax(evidence)
        slopes = np.diag(share) - np.outer(share, share)
        columns = {
            "log_bayes_factor": evidence - evidence[best],
            "log_bayes_factor_error": np.hypot(error, error[best]) * (np.arange(len(rows)) != best),
            "model_probability": share,
            "model_probability_error": np.sqrt(slopes**2 @ error**2),
        }
        found.append(pd.DataFrame(columns, rows.index))
    return table.join(pd.concat(found)) if found else table
