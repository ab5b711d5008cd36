"""The design step: all that a design's replicates share, settled on one large reference trial."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from jointdyn.errors import InputError
from jointdyn.files import read_json, write_json
from jointdyn.simulation.trial import Simulated, simulate_trial
from jointdyn.study.generating import design_of
from jointdyn.study.schema import Study
from jointdyn.study.variants import override

FILE = "design.json"
_REFERENCE_SUBJECTS = 5000
_STATED = {"name", "seed", "data", "markers", "event", "effects", "time_scale", "simulation"}
# The search doubles or halves its first guess at most this often.
_DOUBLINGS = {"follow_up": 5, "dropout_rate": 12}
_SHARE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Settled:
    """`source` draws the trials. Survival is estimated at `times`, for a subject's `covariates`."""

    source: Study
    covariates: dict[str, Any]
    times: list[float]

    def save(self, folder: Path) -> None:
        source = self.source.model_dump(mode="json", include=_STATED)
        write_json(folder / FILE, vars(self) | {"source": source})

    @classmethod
    def load(cls, folder: Path) -> Self:
        content = read_json(folder / FILE)
        return cls(**content | {"source": Study.model_validate(content["source"])})


def write_design(study: Study, name: str, censored: float | None, out: Path) -> None:
    try:
        settle(study, censored).save(out)
    except InputError as error:
        raise InputError(f"design {name}: {error}") from None


def settle(source: Study, censored: float | None = None) -> Settled:
    assert source.replicates is not None
    asked = source.replicates
    if censored:
        source = _censoring(source, asked.censor_by, censored)
    reference = _reference(source)
    # Otherwise each trial would place the generating knots by its own visits.
    knots = {
        name: marker.curve.knots
        for name, marker in reference.model.markers.items()
        if marker.curve.has_knots
    }
    source = override(source, {"simulation.knots": knots})
    covariates = {
        name: _typical(reference.visits, name, source) for name in design_of(source).covariates
    }
    times = sorted(set(asked.times)) or _event_quartiles(reference.trial.episodes)
    return Settled(source, covariates, [] if reference.trial.episodes is None else times)


def share_censored(events: pd.DataFrame | None) -> float:
    return math.nan if events is None else float(np.mean(events["cause"] == 0))


def _reference(source: Study) -> Simulated:
    large = override(source, {"simulation.subjects": _REFERENCE_SUBJECTS})
    return simulate_trial(large, "reference")


def _censoring(source: Study, key: str, wanted: float) -> Study:
    """Every guess meets the same random numbers, so the share moves one way with it."""
    if source.event and source.event.has_histories:
        raise InputError("replicates.censored: it needs one event a subject. Remove the key.")
    follow_up = design_of(source).follow_up
    # Longer follow-up censors fewer, and faster dropout more.
    guess, direction = (follow_up, -1) if key == "follow_up" else (0.5 / follow_up, 1)

    def tuned(doublings: float) -> Study:
        return override(source, {f"simulation.{key}": float(f"{guess * 2**doublings:.3g}")})

    @cache
    def excess(doublings: float) -> float:
        return share_censored(_reference(tuned(doublings)).trial.events) - wanted

    near, step = 0.0, -direction * math.copysign(1, excess(0.0))
    while abs(near) < _DOUBLINGS[key]:
        if excess(near) * excess(near + step) <= 0:
            near = brentq(excess, near, near + step, xtol=0.005)
            break
        near += step
    if abs(excess(near)) > _SHARE_TOLERANCE:
        raise InputError(
            f"replicates.censored: no simulation.{key} censors {wanted:.0%} of subjects; the "
            f"nearest share is {wanted + excess(near):.0%}. Change the share, `censor_by`, or the "
            "simulation's visits, follow-up or dropout."
        )
    return tuned(near)


def _typical(visits: pd.DataFrame, name: str, source: Study) -> Any:
    """A factor's commonest level, or a round median: values that a subject can have."""
    if levels := design_of(source).covariates[name].levels:
        return max(levels, key=levels.__getitem__)
    values = visits.drop_duplicates(source.data.id)[name]
    return float(f"{values.quantile(0.5, interpolation='lower'):.3g}")


def _event_quartiles(episodes: pd.DataFrame | None) -> list[float]:
    if episodes is None:
        return []
    seen = episodes[episodes["transition"] > 0]
    quartiles = ((seen["free_until"] + seen["stop"]) / 2).quantile([0.25, 0.5, 0.75])
    return sorted({float(f"{time:.2g}") for time in quartiles if time > 0})
