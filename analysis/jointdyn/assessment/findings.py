"""The questions that a fit answers: each association, on a scale with no units, and its verdict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from numpy.typing import NDArray

from jointdyn.assessment.draws import Fitted, evenly
from jointdyn.assessment.wording import (
    BORDERLINE,
    INCONCLUSIVE,
    NEGLIGIBLE,
    NO_VERDICT,
    OWN_UNITS,
    SUPPORTED,
)
from jointdyn.inference.diagnostics import bands
from jointdyn.inference.stored import Fit
from jointdyn.model.association import EstimatedFeature, Feature, RawEffect
from jointdyn.model.effects import SD
from jointdyn.model.population import one_draw
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Array
from jointdyn.seeds import generator
from jointdyn.study.association import is_whole, parse_term
from jointdyn.study.findings import Findings

_SPREAD_DRAWS, _SPREAD_SUBJECTS = 40, 2000

type Floats = NDArray[np.float64]

_ERRORS_TO_THE_LINE = 2


@dataclass(frozen=True)
class Finding:
    """A parameter times one SD of its `term`: a fixed `spread`, or the parameter `spread_name`.

    scale: what it is the log of a ratio of (rate, hazard, time, acceleration, or hazard and
        acceleration); "relative rate" for a change over the typical rate; or "own units".
    """

    parameter: str
    outcome: str
    term: str
    scale: str
    spread: float = 1.0
    spread_name: str | None = None
    # One SD of the term, in its own units.
    term_sd: float = math.nan

    def draws(self, fit: Fit) -> Array:
        spread = fit.draws(self.spread_name) if self.spread_name else self.spread
        return fit.draws(self.parameter) * spread

    def judged(self, fit: Fit, rule: Findings, weights: Array | None = None) -> dict[str, Any]:
        stated = self.scale == OWN_UNITS
        negligible = rule.parameters[self.parameter] if stated else math.log(rule.negligible_ratio)
        row = {"parameter": self.parameter, "outcome": self.outcome, "term": self.term}
        row |= {"scale": self.scale, **judge(self.draws(fit), negligible, rule, weights)}
        return row if fit.converged else row | {"verdict": NO_VERDICT, "between": ""}


def findings_of(fitted: Fitted, rule: Findings) -> list[Finding]:
    """A parameter that the rule names is judged in its own units, and not per SD."""
    known = set(fitted.fit.summary["parameter"])
    found = {item.parameter: item for item in (*_on_markers(fitted), *_on_events(fitted))}
    found |= {name: Finding(name, "", name, OWN_UNITS) for name in rule.parameters if name in known}
    return list(found.values())


def findings_table(fitted: Fitted, rule: Findings) -> pd.DataFrame:
    fit = fitted.fit
    return pd.DataFrame(
        finding.judged(fit, rule)
        | {
            "term_sd": finding.term_sd,
            "sd_over_prior": fit.draws(finding.parameter).std()
            / fit.draws(finding.parameter, "prior").std(),
        }
        for finding in findings_of(fitted, rule)
    )


def _on_markers(fitted: Fitted) -> Iterator[Finding]:
    for name, marker in fitted.model.markers.items():
        yield from (Finding(outcome=name, **found) for found in marker.curve.findings(fitted))


def _on_events(fitted: Fitted) -> Iterator[Finding]:
    model = fitted.model
    for cause in model.causes:
        for scale, predictor in cause.predictors().items():
            for key, feature in predictor.features.items():
                about = (key, cause.name, feature.label, scale)
                if parse_term(feature.label)[0] != "effect" or is_whole(feature.label):
                    spread = _spread(fitted, feature)
                    yield Finding(*about, spread, None, spread * _unit(fitted, feature.label))
                elif isinstance(feature, EstimatedFeature):
                    sd = feature.curve.effect_sd(fitted.trial, feature.label)
                    spread = sd if isinstance(feature.first, RawEffect) else 1.0
                    yield Finding(*about, spread, None, sd * _unit(fitted, feature.label))
                else:
                    name = model.effects.sd_names[model.effects.labels.index(feature.label)]
                    sd = np.median(fitted.fit.draws(name)) * _unit(fitted, feature.label)
                    yield Finding(*about, 1.0, name if isinstance(feature, RawEffect) else None, sd)


def _unit(fitted: Fitted, label: str) -> float:
    """Of a term, before its marker was standardised. A family's own terms have none."""
    _, name, effect = parse_term(label)
    family = next(marker.family for marker in fitted.model.study.markers if marker.name == name)
    return 1.0 if effect in family.effect_names else fitted.model.scalings[name].scale


def _spread(fitted: Fitted, feature: Feature) -> float:
    """The SD of a feature of the course between new subjects, a quarter through the time scale."""
    rng, evaluator = generator(0, "spread", feature.label), fitted.evaluator
    subjects = np.resize(evenly(len(fitted.trial), _SPREAD_SUBJECTS), _SPREAD_SUBJECTS)
    times = np.full(len(subjects), fitted.model.time_scale / 4)
    table = fitted.trial.covariates.iloc[subjects]
    design = feature.design(Rows(table, np.arange(len(subjects)), times))
    values, value = fitted.fit.thinned_values(_SPREAD_DRAWS), evaluator.of(feature.value)
    draws = (one_draw(values, at) for at in range(len(values[SD])))
    spreads = [value(p, evaluator.draw_effects(rng, p, table), design).std() for p in draws]
    return float(np.mean(spreads))


def judge(
    draws: Floats, negligible: float, rule: Findings, weights: Floats | None = None
) -> dict[str, Any]:
    """`draws` are by chain and draw, and so are any importance `weights`."""
    weights = np.full(draws.shape, 1 / draws.size) if weights is None else weights / weights.sum()
    mean = (weights * draws).sum()
    interval = bands(draws.ravel(), weights=weights.ravel())
    side = draws > 0 if interval["q50"] > 0 else draws < 0
    direction, direction_error = _probability(side, weights)
    inside, inside_error = _probability(np.abs(draws) < negligible, weights)

    def verdict(direction: float, inside: float) -> str:
        if inside >= rule.negligible_probability:
            return NEGLIGIBLE
        return SUPPORTED if direction >= rule.direction_probability else INCONCLUSIVE

    reach = (-_ERRORS_TO_THE_LINE, _ERRORS_TO_THE_LINE)
    possible = sorted(
        {
            verdict(direction + a * direction_error, inside + b * inside_error)
            for a in reach
            for b in reach
        },
        reverse=True,
    )
    return {
        "mean": mean,
        "sd": np.sqrt((weights * (draws - mean) ** 2).sum()),
        **interval,
        "p_direction": direction,
        "mcse_p_direction": direction_error,
        "negligible": negligible,
        "p_negligible": inside,
        "mcse_p_negligible": inside_error,
        "verdict": BORDERLINE if possible[1:] else possible[0],
        "between": " or ".join(possible) if possible[1:] else "",
    }


def _probability(holds: NDArray[np.bool_], weights: Floats) -> tuple[float, float]:
    """With its Monte Carlo error, which allows for the weights and for autocorrelation."""
    if holds.all() or not holds.any():
        return float(holds.all()), 0.0
    estimate = float((weights * holds).sum())
    influence = holds.size * weights * (holds - estimate)
    return estimate, float(array_stats.mcse(influence, method="mean"))
