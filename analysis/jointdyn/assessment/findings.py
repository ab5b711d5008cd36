"""The questions that a fit answers: each association, on a scale with no units, and its verdict."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from numpy.typing import NDArray

from jointdyn.assessment.draws import Fitted, evenly
from jointdyn.assessment.wording import (
    AVERAGED,
    BORDERLINE,
    FURTHER,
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
from jointdyn.study.association import Link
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
    # For a coefficient that varies: the weights of those that add to it, and how to read it.
    others: Mapping[str, float] = field(default_factory=dict)
    reading: str = ""

    def draws(self, fit: Fit) -> Array:
        spread = fit.draws(self.spread_name) if self.spread_name else self.spread
        others = sum(weight * fit.draws(name) for name, weight in self.others.items())
        return (fit.draws(self.parameter) + others) * spread

    def rests_on(self, parameter: str) -> bool:
        return parameter == self.parameter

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
            "reading": finding.reading,
            "sd_over_prior": fit.draws(finding.parameter).std()
            / fit.draws(finding.parameter, "prior").std(),
        }
        for finding in findings_of(fitted, rule)
    )


def _on_markers(fitted: Fitted) -> Iterator[Finding]:
    for name, marker in fitted.model.markers.items():
        yield from (Finding(outcome=name, **found) for found in marker.curve.findings(fitted))


def _on_events(fitted: Fitted) -> Iterator[Finding]:
    for cause in fitted.model.causes:
        for scale, predictor in cause.predictors().items():
            for feature in predictor.features.values():
                own = [one for one in predictor.coefficients if one.feature is feature]
                spread, name, sd = _one_sd(fitted, feature, own[0].term.links)
                columns = predictor.multipliers(_at_events(fitted)) if own[0].columns else {}
                for one in own:
                    about = (one.key, cause.name, one.label, scale)
                    if not one.is_crossed:
                        others = {x.key: float(columns[x.key].mean()) for x in own[1:]}
                        yield Finding(*about, spread, name, sd, others, AVERAGED * bool(others))
                    elif not re.search(r"\btime\b", one.column):
                        # The ratio over time has a table of its own.
                        step = 1 if np.isin(x := columns[one.key], [0, 1]).all() else x.std()
                        reading = "" if own[0].is_crossed else FURTHER
                        reading += ", per SD" * bool(step != 1)
                        yield Finding(*about, spread * step, name, sd, {}, reading.strip(", "))


def _at_events(fitted: Fitted) -> Rows:
    """Subjects spread over the trial, each at the time of one of its events."""
    episodes = fitted.trial.episodes
    assert episodes is not None
    subjects = np.resize(evenly(len(fitted.trial), _SPREAD_SUBJECTS), _SPREAD_SUBJECTS)
    times = np.sort(episodes["stop"][episodes["transition"] > 0])
    times = generator(0, "events").permutation(np.quantile(times, np.linspace(0, 1, len(subjects))))
    return Rows.of(fitted.trial.covariates, subjects, times)


def _one_sd(
    fitted: Fitted, feature: Feature, links: tuple[Link, ...]
) -> tuple[float, str | None, float]:
    """A `Finding`'s `spread`, `spread_name` and `term_sd`."""
    model, link = fitted.model, links[0]
    family = next(x.family for x in model.study.markers if x.name == link.marker)
    is_plain = not (links[1:] or link.transforms)
    has_units = is_plain and link.effect not in family.effect_names
    unit = model.scalings[link.marker].scale if has_units else 1.0
    if not (is_plain and link.effect) or link.whole:
        spread = _spread(fitted, feature, max(x.lag for x in links))
        return spread, None, spread * unit
    if isinstance(feature, EstimatedFeature):
        sd = feature.curve.effect_sd(fitted.trial, feature.label)
        return sd if isinstance(feature.first, RawEffect) else 1.0, None, sd * unit
    name = model.effects.sd_names[model.effects.labels.index(feature.label)]
    sd = np.median(fitted.fit.draws(name)) * unit
    return 1.0, name if isinstance(feature, RawEffect) else None, sd


def _spread(fitted: Fitted, feature: Feature, lag: float) -> float:
    """The SD of a feature of the course between new subjects, a quarter through the time scale."""
    rng, evaluator = generator(0, "spread", feature.label), fitted.evaluator
    subjects = np.resize(evenly(len(fitted.trial), _SPREAD_SUBJECTS), _SPREAD_SUBJECTS)
    # Until a lag is over, a change is 0 for everyone.
    times = np.full(len(subjects), fitted.model.time_scale / 4 + lag)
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
