"""The summary step: every batch of a simulation study, reduced to its tables."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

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
from jointdyn.features.replicates.measures import (
    CRITERIA,
    choices,
    clear_shortfalls,
    performance,
    proportion,
)
from jointdyn.features.replicates.validation import is_true_model
from jointdyn.study.generating import design_of
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits, primary_fit

# Leaving out the fits that did not converge may itself select, so each measure is given both ways.
AMONG = {"converged": [CONVERGED], "finished": [CONVERGED, NOT_CONVERGED]}
_FIT = ["design", "fit"]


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
