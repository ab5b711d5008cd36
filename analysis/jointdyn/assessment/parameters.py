"""Population parameters, as readers and checks want them: ratios, identification and ranks."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from jointdyn.assessment.tables import stack
from jointdyn.assessment.wording import FROM_PRIOR, IDENTIFIED, IN_COMBINATION, doubling, units_of
from jointdyn.inference.diagnostics import bands
from jointdyn.inference.stored import Fit
from jointdyn.model.association import Feature, StandardisedEffect
from jointdyn.model.joint import JointModel
from jointdyn.model.parameters import Parameter
from jointdyn.model.regression import Columns
from jointdyn.model.tensors import Array

# Of the posterior's interquartile range over the prior's, and of a multiple correlation.
MAX_SPREAD_RATIO, MAX_CORRELATION = 0.5, 0.95
_RANK_BINS, _RANKED = 20, 6
_SPLINE_OF_TIME = re.compile(r"\b(ns|bs|cr)\(time\b")


def ratios_table(fit: Fit) -> pd.DataFrame:
    """What each term of the event multiplies by for a `change`: `per`, as it is modelled."""
    rows = []
    for cause in fit.model.causes:
        for scale, predictor in cause.predictors().items():
            covariates = predictor.covariates
            terms = {predictor.prefix + name: name for name in covariates.names}
            shared = {one.key: one for one in predictor.coefficients}
            terms |= {key: one.label for key, one in shared.items()}
            for parameter, term in terms.items():
                if _SPLINE_OF_TIME.search(term):  # Only their sum means anything.
                    continue
                feature = shared[parameter].feature if parameter in shared else None
                if isinstance(getattr(feature, "first", feature), StandardisedEffect):
                    change: dict[str, Any] = {"per": 1.0, "change": "1 SD"}
                else:
                    named = feature.label if feature else term
                    change = change_of(fit.model, named, feature, covariates.columns)
                draws = change["per"] * fit.draws(parameter).ravel()
                about: dict[str, Any] = {"parameter": parameter, "cause": cause.name, "term": term}
                about |= {"scale": scale, "kind": "association" if feature else "covariate"}
                about["per"] = 1.0
                about |= {"change": "", "rise": np.nan, "against": ""} | change
                with np.errstate(over="ignore"):
                    rows.append(about | bands(np.exp(draws)) | {"p_above_1": np.mean(draws > 0)})
    return pd.DataFrame(rows)


def change_of(
    model: JointModel, term: str, feature: Feature | None, columns: Columns
) -> dict[str, Any]:
    """A doubling, a level against the reference, or a round rise in the term's own units."""
    units = units_of(model.study, term) if feature else None
    unit = model.scalings[units.marker].scale if units else 1.0
    if (feature or term.startswith(("log(", "log10("))) and (rise := doubling(model.study, term)):
        return {"per": rise / unit, "change": "doubling", "rise": rise}
    for factor, values in columns.coding.levels.items():
        if any(term in (f"{factor}[{x}]", f"{factor[2:-1]}[{x}]") for x in values[1:]):
            return {"per": 1.0, "change": "level", "against": str(values[0])}
    spread = feature.spread * unit if feature else max(columns.spread[columns.names.index(term)], 1)
    rise = 10.0 ** round(np.log10(spread))
    return {"per": rise / unit, "change": "rise", "rise": rise}


def identification_table(fit: Fit) -> pd.DataFrame:
    """For each parametric baseline. Positive parameters are judged on the log scale."""
    tables = []
    for cause in fit.model.causes:
        own = [item for item in fit.model.parameters if item.key in cause.doubtful]
        posterior, prior = (
            {item.key: _unbounded(item, fit.draws(item.key, group).ravel()) for item in own}
            for group in ("posterior", "prior")
        )
        tables.append(identification(posterior, prior).assign(cause=cause.name))
    return stack(tables)


def _unbounded(parameter: Parameter, draws: Array) -> Array:
    return np.log(draws.clip(1e-300)) if parameter.support == "positive" else draws


def identification(posterior: dict[str, Array], prior: dict[str, Array]) -> pd.DataFrame:
    """Whether the data narrow each parameter, and whether they tell it from the others."""
    if not posterior:
        return pd.DataFrame()
    # Normal scores make a curved ridge nearly straight.
    draws = np.array(list(posterior.values()))
    scores = stats.norm.ppf(stats.rankdata(draws, axis=1) / (draws.shape[1] + 1))
    inflation = np.diag(np.linalg.pinv(np.atleast_2d(np.corrcoef(scores))))
    correlation = np.sqrt((1 - 1 / inflation).clip(0, 1))
    ratio = np.array([stats.iqr(posterior[name]) / stats.iqr(prior[name]) for name in posterior])
    verdict = np.select(
        [ratio > MAX_SPREAD_RATIO, correlation > MAX_CORRELATION],
        [FROM_PRIOR, IN_COMBINATION],
        IDENTIFIED,
    )
    columns = {"spread_over_prior": ratio, "correlation": correlation, "verdict": verdict}
    return pd.DataFrame({"parameter": list(posterior)} | columns)


def ranks_table(fit: Fit) -> pd.DataFrame:
    """Each chain's histogram of pooled ranks, for the parameters that mix worst."""
    summary = fit.summary
    by_r_hat = summary.sort_values("r_hat", ascending=False, na_position="first")["parameter"]
    by_ess = summary.sort_values("ess_bulk", na_position="first")["parameter"]
    worst = list(dict.fromkeys(np.column_stack([by_r_hat, by_ess]).ravel()))[:_RANKED]
    tables = []
    for name in worst:
        draws = fit.draws(name)
        bins = ((stats.rankdata(draws).reshape(draws.shape) - 1) * _RANK_BINS // draws.size).astype(
            int
        )
        tables += [
            pd.DataFrame(
                {"parameter": name, "chain": chain, "bin": np.arange(_RANK_BINS)}
                | {"count": np.bincount(row, minlength=_RANK_BINS)}
            )
            for chain, row in enumerate(bins, start=1)
        ]
    return stack(tables)
