"""What the priors alone expect of new subjects with the trial's covariates."""

import numpy as np
import pandas as pd

from jointdyn.assessment.draws import Fitted, evenly
from jointdyn.assessment.events import curve_table, hazard_increments, pooled_incidence
from jointdyn.assessment.tables import stack
from jointdyn.inference.diagnostics import bands
from jointdyn.model.population import one_draw
from jointdyn.model.pymc_model import draw_priors
from jointdyn.model.tensors import Array, Arrays, Tree

_DRAWS, _SUBJECTS = 600, 30
_QUARTILES = {"q25": 0.25, "q75": 0.75}


def prior_predictive_tables(fitted: Fitted, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """One measurement at each time, before any detection limit; and the event's average curve."""
    subjects = evenly(len(fitted.trial), _SUBJECTS)
    few = Fitted(fitted.fit, fitted.trial.take(subjects))
    subjects, evaluator = np.arange(len(subjects)), few.evaluator
    # The far tails of vague priors overflow. Quantiles are not disturbed by that.
    with np.errstate(all="ignore"):
        values = draw_priors(fitted.fit.population, _DRAWS, rng)
        draws = [one_draw(values, at) for at in range(_DRAWS)]
        pairs = [(p, evaluator.draw_effects(rng, p, len(subjects))) for p in draws]
        markers = []
        for name, marker in fitted.model.markers.items():
            times = fitted.grid(name, 25)
            design = marker.curve.design(few.crossed(subjects, times))
            measured = np.concatenate([_measured(few, name, *pair, design, rng) for pair in pairs])
            measured = fitted.unscaled(name, _defined(measured.reshape(-1, len(times))))
            columns = (
                {"marker": name, "time": times} | bands(measured) | bands(measured, _QUARTILES)
            )
            markers.append(pd.DataFrame(columns))
        tables = {"prior_markers": stack(markers)}
        if fitted.model.event and fitted.trial.events is not None:
            times = fitted.event_grid()
            increments, entry = hazard_increments(few, subjects, times), np.zeros(len(subjects))
            curves = _defined(
                np.array([pooled_incidence(increments(*pair), entry, times) for pair in pairs])
            )
            shown = curves if curves.shape[1] > 1 else 1 - curves
            table = curve_table(fitted, times, curves)
            tables["prior_events"] = table.assign(
                **bands(shown.reshape(len(shown), -1), _QUARTILES)
            )
    return tables


def _measured(
    fitted: Fitted, name: str, p: Arrays, effects: Array, design: Tree, rng: np.random.Generator
) -> Array:
    """For a yes-or-no marker its probability, since quantiles of 0 and 1 show nothing."""
    family = fitted.model.markers[name].family
    mean = fitted.evaluator.curve(name, p, effects, design)
    if family.is_binary or not np.isfinite(mean).all():
        return family.expected(mean)
    return family.draw(rng, p, mean, fitted.evaluator.log_u(name, effects, design))


def _defined(draws: Array) -> Array:
    return draws[~np.isnan(draws).reshape(len(draws), -1).any(axis=1)]
