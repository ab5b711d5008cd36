"""From the replicates' ranks to a test of each quantity, and a verdict on each model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.assessment.tables import stack, write_table
from jointdyn.features.calibration.section import DRAWS, INCOMPLETE, LEVEL, PASSED, REJECTED
from jointdyn.features.calibration.uniformity import Uniformity
from jointdyn.features.calibration.validation import is_control
from jointdyn.features.replicates.batches import FAILED, NOT_CONVERGED, read_batches
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits


def write_summary(study: Study, batches: Mapping[str, Path], out: Path) -> None:
    tables: dict[str, list[pd.DataFrame]] = {}
    for name, fit in fits(study).items():
        assert fit.calibration is not None
        outcomes = read_batches(batches, fit.calibration, name)
        ranks = pd.DataFrame()
        if (outcomes["status"] != FAILED).any():
            ranks = read_batches(batches, fit.calibration, name, "ranks")
        quantities, ecdf = examine(ranks)
        row = {"control": is_control(fit)} | verdict(outcomes, quantities)
        found = {"calibration": pd.DataFrame([row]), "quantities": quantities, "ecdf": ecdf}
        for title, table in (found | {"outcomes": outcomes, "ranks": ranks}).items():
            tables.setdefault(title, []).append(table.assign(fit=name)[["fit", *table.columns]])
    for title, parts in tables.items():
        if len(table := stack(parts)):
            write_table(table, out / "tables" / f"{title}.csv", study)


def examine(ranks: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One model's tests by quantity, and each ECDF less the uniform law's, with its band.

    Bonferroni's rule shares the level among the quantities, whatever their dependence.
    """
    if ranks.empty:
        return pd.DataFrame(), pd.DataFrame()
    replicates, tests = ranks["replicate"].nunique(), ranks["quantity"].nunique()
    uniformity = Uniformity(replicates, DRAWS)
    shares = uniformity.shares
    lower, upper = (counts / replicates - shares for counts in uniformity.band(LEVEL / tests))
    rows, curves = [], []
    for quantity, own in ranks.groupby("quantity", sort=False):
        p_value, place = uniformity.p_value(own["rank"]), (own["rank"] + 0.5) / (DRAWS + 1)
        rows.append(
            {
                "quantity": quantity,
                "rejected": p_value <= LEVEL / tests,
                "p_value": p_value,
                "adjusted_p_value": min(tests * p_value, 1),
                "mean_rank_share": place.mean(),
                "coverage_90": place.between(0.05, 0.95).mean(),
                "autocorrelation": own["autocorrelation"].mean(),
            }
        )
        difference = uniformity.counts(own["rank"]) / replicates - shares
        curve = {"share": shares, "difference": difference, "lower": lower, "upper": upper}
        curves.append(pd.DataFrame({"quantity": quantity} | curve))
    return pd.DataFrame(rows), stack(curves)


def verdict(outcomes: pd.DataFrame, quantities: pd.DataFrame) -> dict[str, Any]:
    """Fits that did not converge keep their ranks. A failed one has none, so nothing can pass."""
    failed = int((outcomes["status"] == FAILED).sum())
    rejected = int(quantities["rejected"].sum()) if len(quantities) else 0
    row: dict[str, Any] = {
        "verdict": REJECTED if rejected else INCOMPLETE if failed else PASSED,
        "replicates": len(outcomes),
        "not_converged": int((outcomes["status"] == NOT_CONVERGED).sum()),
        "failed": failed,
        "refused_trials": int(np.nansum(outcomes.get("refused_trials", 0))),
        "quantities": len(quantities),
        "rejected_quantities": rejected,
    }
    if quantities.empty:
        return row | dict.fromkeys(("worst_quantity", "adjusted_p_value", "autocorrelation"))
    worst = quantities.loc[quantities["p_value"].idxmin()]
    return row | {
        "worst_quantity": worst["quantity"],
        "adjusted_p_value": worst["adjusted_p_value"],
        "autocorrelation": quantities["autocorrelation"].max(),
    }
