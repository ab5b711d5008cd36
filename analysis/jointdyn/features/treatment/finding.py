"""The primary effect as a finding, which variants, scenarios and changed priors judge again."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.findings import Finding, judge
from jointdyn.assessment.wording import DIFFERENCE, MARGINAL_HAZARD, NO_VERDICT, RATIO, TREATMENT
from jointdyn.errors import InputError
from jointdyn.features.treatment.contrasts import Averages
from jointdyn.features.treatment.section import is_ratio, names_column, part_of
from jointdyn.features.treatment.tables import at_primary_time, series
from jointdyn.features.treatment.wording import log_base
from jointdyn.inference.diagnostics import bands
from jointdyn.inference.stored import Fit
from jointdyn.model.tensors import Array
from jointdyn.study.findings import Findings
from jointdyn.study.schema import Study


@dataclass(frozen=True)
class Effect(Finding):
    """One arm's contrast, with the arm as its `term`. The margin is its negligible range."""

    averaged: Callable[[Fit], Averages] = field(kw_only=True)
    position: int = field(kw_only=True)
    column: str = field(kw_only=True)

    def rests_on(self, parameter: str) -> bool:
        return names_column(parameter, self.column)

    def judged(self, fit: Fit, rule: Findings, weights: Array | None = None) -> dict[str, Any]:
        averages = self.averaged(fit)
        quantity, own = averages.primary, averages.draws(part_of(averages.primary))
        factor, margin = (
            log_base(averages.study, quantity) or 1,
            averages.treatment.margin_of(quantity),
        )
        draws = factor * at_primary_time(averages, quantity)[:, 0, self.position]
        draws = draws.reshape(fit.posterior["posterior"].sizes["chain"], -1)
        negligible = math.log(margin) if is_ratio(quantity) else factor * margin
        row = {key: getattr(self, key) for key in ("parameter", "outcome", "term", "scale")}
        row |= judge(draws, negligible, rule, None if weights is None else weights[:, :: own.step])
        if weights is None:  # Even weights can round to the next draw.
            row |= bands(draws.ravel())
        return row if own.converged else row | {"verdict": NO_VERDICT, "between": ""}


def effects_of(study: Study, fitted: Fitted) -> list[Finding]:
    """A model that cannot give the primary contrast has none, nor one that takes it to be 0."""
    if (treatment := study.treatment) is None or fitted.model.known:
        return []
    done: dict[int, Averages] = {}

    def averaged(fit: Fit) -> Averages:
        if id(fit) not in done:
            done[id(fit)] = Averages(Fitted(fit, fitted.trial), treatment, study.seed)
        return done[id(fit)]

    try:
        averages = averaged(fitted.fit)
    except InputError:  # A scenario's subjects may lack the reference arm.
        return []
    quantity, part = averages.primary, part_of(averages.primary)
    if part not in averages.parts or quantity not in averages.draws(part).values:
        return []
    scale = (
        MARGINAL_HAZARD
        if is_ratio(quantity)
        else RATIO
        if log_base(study, quantity)
        else DIFFERENCE
    )
    varies = np.any(at_primary_time(averages, quantity)[:, 0], axis=0)
    return [
        Effect(
            f"{quantity}[{treatment.main_time:g}]: {keys['contrast']}",
            *(TREATMENT, keys["arm"], scale),
            averaged=averaged,
            position=at,
            column=treatment.column,
        )
        for at, keys in enumerate(series(averages, quantity)[len(averages.arms) :])
        if varies[at]
    ]


def effects_table(study: Study, fitted: Fitted) -> pd.DataFrame:
    return pd.DataFrame(x.judged(fitted.fit, study.findings) for x in effects_of(study, fitted))
