"""The share of planned trials that succeed."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jointdyn.assessment.tables import write_table
from jointdyn.features.power.plan import Plan
from jointdyn.features.power.section import JOINT, LOG_RANK
from jointdyn.features.power.trials import CONTRASTS, log_rank_trials
from jointdyn.features.replicates.batches import CONVERGED, read_batches
from jointdyn.features.replicates.summary import proportion
from jointdyn.inference.stored import Fit
from jointdyn.study.schema import Study


def write_power(study: Study, fit: Path | None, batches: Mapping[str, Path], out: Path) -> None:
    table = power_table(Plan(study, Fit.load(fit) if fit else None), batches)
    write_table(table, out / "tables" / "power.csv", study)


def power_table(plan: Plan, batches: Mapping[str, Path]) -> pd.DataFrame:
    """`batches` are the folders of the fitted trials."""
    return pd.DataFrame(_rows(plan, batches)).assign(converged=not plan.fit or plan.fit.converged)


def _rows(plan: Plan, batches: Mapping[str, Path]) -> Iterator[dict[str, Any]]:
    asked, arms = plan.asked, []
    for measure in asked.measures(bool(plan.fit)):
        trials = log_rank_trials(plan, measure)
        arms = trials["arm"].unique()
        for (arm, size), own in trials.groupby(["arm", "subjects"], sort=False):
            keys = {"measure": measure, "test": LOG_RANK, "arm": arm, "subjects": size}
            yield keys | _successes(own, asked.alpha, len(own))
    for group, (measure, size) in asked.groups(bool(plan.fit)).items():
        assert asked.joint is not None
        trials = read_batches(batches, asked.joint, group)
        trials = trials[trials["status"] == CONVERGED]
        if len(trials):
            trials = trials.merge(read_batches(batches, asked.joint, group, CONTRASTS))
        for arm in arms:
            own = trials[trials["arm"] == arm] if len(trials) else trials
            keys = {"measure": measure, "test": JOINT, "arm": arm, "subjects": size}
            yield keys | _successes(own, asked.alpha, asked.joint.count)


def _successes(trials: pd.DataFrame, alpha: float, drawn: int) -> dict[str, Any]:
    counts = {"trials": len(trials), "left_out": drawn - len(trials)}
    if trials.empty:
        return counts
    share = proportion("share", int((trials["evidence"] > 1 - alpha).sum()), len(trials))
    return share | counts | trials[["events", "time"]].mean().to_dict()
