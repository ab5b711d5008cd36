"""Every batch of a simulation study, reduced to measures with Monte Carlo errors.

The measures are those of Morris, White and Crowther (2019).
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from jointdyn.assessment.tables import stack
from jointdyn.features.replicates.batches import (
    CONVERGED,
    FAILED,
    NOT_CONVERGED,
    OUTCOMES,
    led_by,
    read_batches,
    write_tables,
)
from jointdyn.features.replicates.design import Settled
from jointdyn.features.replicates.validation import is_true_model
from jointdyn.study.generating import design_of
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits, primary_fit

# Leaving out the fits that did not converge may itself select, so each measure is given both ways.
AMONG = {"converged": [CONVERGED], "finished": [CONVERGED, NOT_CONVERGED]}
_FIT = ["design", "fit"]
NOMINAL = 0.95


def write_summary(
    study: Study, designs: Mapping[str, Path], batches: Mapping[str, Path], out: Path
) -> None:
    asked, fitted = study.replicates, fits(study)
    assert asked is not None
    settled = {name: Settled.load(folder) for name, folder in designs.items()}

    def gathered(name: str) -> pd.DataFrame:
        return stack(
            [
                led_by(
                    read_batches(batches, asked, f"{design}/{fit}", name), design=design, fit=fit
                )
                for design in settled
                for fit in fitted
            ]
        )

    outcomes, estimates = gathered(OUTCOMES), gathered("estimates")
    true = {
        name: [fit for fit in fitted if is_true_model(fitted[fit], design.source)]
        for name, design in settled.items()
    }
    tables = {
        "designs": _designs(settled, true, outcomes),
        "outcomes": outcomes,
        "convergence": convergence_table(outcomes),
        "replicate_estimates": estimates,
        "performance": performance_table(outcomes, estimates),
        "selection": selection_table(outcomes, true, primary_fit(study)),
    }
    write_tables(tables, out, study)


def _designs(
    settled: Mapping[str, Settled], true: Mapping[str, list[str]], outcomes: pd.DataFrame
) -> pd.DataFrame:
    rows = []
    for name, design in settled.items():
        own = outcomes[outcomes["design"] == name].reindex(columns=["replicate", "share_censored"])
        shares = own.groupby("replicate")["share_censored"].first()
        stated = design_of(design.source)
        row = {"design": name, "subjects": stated.subjects, "follow_up": stated.follow_up}
        row |= {"dropout_rate": stated.dropout_rate}
        row |= {"share_censored": shares.mean(), "share_censored_mcse": shares.sem()}
        row["true_fit"] = "; ".join(true[name])
        row["reference_subject"] = "; ".join(f"{k} = {x}" for k, x in design.covariates.items())
        rows.append(row)
    return pd.DataFrame(rows)


def convergence_table(outcomes: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {"design": design, "fit": fit, "status": status, "replicates": len(own)}
        | {"number": (number := int((own["status"] == status).sum()))}
        | proportion("share", number, len(own))
        for (design, fit), own in outcomes.groupby(_FIT, sort=False)
        for status in (CONVERGED, NOT_CONVERGED, FAILED)
    ]
    return pd.DataFrame(rows)


def performance_table(outcomes: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    if estimates.empty:
        return estimates
    judged = estimates.merge(outcomes[[*_FIT, "replicate", "status"]])
    table = pd.DataFrame(
        {"design": design, "fit": fit, "among": among, "estimand": estimand} | performance(rows)
        for among, statuses in AMONG.items()
        for (design, fit, estimand), rows in judged[judged["status"].isin(statuses)].groupby(
            [*_FIT, "estimand"], sort=False
        )
    )
    clear = table.groupby([*_FIT, "among"])["p_shortfall"].transform(clear_shortfalls)
    return table.assign(clear_shortfall=clear)


def selection_table(
    outcomes: pd.DataFrame, true: Mapping[str, list[str]], primary: str
) -> pd.DataFrame:
    """Only likelihoods of the same data compete: those of the true fit, or else of the primary."""
    if "data" not in outcomes:
        return pd.DataFrame()
    rows = [
        {"design": design} | row | {"is_true": row["fit"] in true[str(design)]}
        for design, own in outcomes.groupby("design", sort=False)
        for row in _selection(own, next(iter(true[str(design)]), primary))
    ]
    return pd.DataFrame(rows)


def _selection(outcomes: pd.DataFrame, anchor: str) -> Iterator[dict[str, Any]]:
    data = outcomes.pivot(index="replicate", columns="fit", values="data")
    pairs = {fit: data[[fit, anchor]].dropna().to_numpy() for fit in outcomes["fit"].unique()}
    rivals = [fit for fit, both in pairs.items() if len(both) and (both[:, 0] == both[:, 1]).all()]
    for among, statuses in AMONG.items() if len(rivals) > 1 else ():
        usable = outcomes[outcomes["status"].isin(statuses)]
        for criterion in (name for name in CRITERIA if name in outcomes):
            scores = usable.pivot(index="replicate", columns="fit", values=criterion)
            scores = scores.reindex(columns=rivals).astype(float)
            scores = scores[np.isfinite(scores).all(axis=1)] * CRITERIA[criterion].sign
            for row in choices(scores) if len(scores) else ():
                yield {"among": among, "criterion": criterion} | row


class Criterion(NamedTuple):
    title: str
    sign: int  # 1 where more is better


CRITERIA = {
    "elpd_loo": Criterion("Leave-one-out", 1),
    "elpd_waic": Criterion("WAIC", 1),
    "dic_marginal": Criterion("DIC", -1),
    "log_evidence": Criterion("Bayes factor", 1),
}


def proportion(name: str, hits: int, trials: int) -> dict[str, float]:
    """With its Monte Carlo error and Clopper and Pearson's 95% interval."""
    share, (lower, upper) = hits / trials, stats.binomtest(hits, trials).proportion_ci()
    found = {"": share, "_mcse": np.sqrt(share * (1 - share) / trials)}
    return {name + end: x for end, x in (found | {"_lower": lower, "_upper": upper}).items()}


def performance(rows: pd.DataFrame) -> dict[str, float]:
    """Of the posterior median and the 95% interval, from a row for each replicate."""
    count, truth = len(rows), rows["truth"]
    errors, widths = rows["q50"] - truth, rows["q97.5"] - rows["q2.5"]
    covered = int(truth.between(rows["q2.5"], rows["q97.5"]).sum())
    centred = (truth + errors.mean()).between(rows["q2.5"], rows["q97.5"])
    spread = errors.std() if count > 1 else np.nan
    return {
        "replicates": count,
        "truth": truth.mean(),
        "bias": errors.mean(),
        "bias_mcse": errors.sem(),
        **_root_mean_square("rmse", errors),
        "empirical_se": spread,
        "empirical_se_mcse": spread / np.sqrt(2 * max(count - 1, 1)),
        **_root_mean_square("posterior_sd", rows["sd"]),
        **proportion("coverage", covered, count),
        "p_shortfall": stats.binom.cdf(covered, count, NOMINAL),
        **proportion("coverage_without_bias", int(centred.sum()), count),
        "width": widths.mean(),
        "width_mcse": widths.sem(),
    }


def _root_mean_square(name: str, values: pd.Series) -> dict[str, float]:
    """Its error is that of the mean square, by the delta method."""
    squares = values**2
    root = np.sqrt(squares.mean())
    return {name: root, f"{name}_mcse": squares.sem() / (2 * root) if root else 0.0}


def clear_shortfalls(p_values: pd.Series) -> pd.Series:
    """Among one fit's many estimands, some fall short by chance. Bonferroni's rule allows 5%."""
    return p_values < 0.05 / len(p_values)


def choices(scores: pd.DataFrame) -> list[dict[str, object]]:
    """How often each fit is best. `scores` has a row a replicate and a column a fit."""
    best = scores.idxmax(axis=1)
    return [
        {"fit": fit, "replicates": len(scores), "picked": (picked := int((best == fit).sum()))}
        | proportion("share", picked, len(scores))
        for fit in scores
    ]
