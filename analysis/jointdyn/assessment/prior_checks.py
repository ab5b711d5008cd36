"""The step that checks the primary fit's priors: by prediction, and by changing them."""

from pathlib import Path

import numpy as np
import pandas as pd

from jointdyn.assessment.draws import Fitted, evenly
from jointdyn.assessment.events import curve_table, hazard_increments, pooled_incidence
from jointdyn.assessment.findings import findings_of
from jointdyn.assessment.multistate import aalen_johansen
from jointdyn.assessment.sensitivity import sensitivity_table
from jointdyn.assessment.tables import labelled, round_grid, stack, write_table
from jointdyn.data.paths import held
from jointdyn.data.store import load_trial
from jointdyn.features.treatment.finding import effects_of
from jointdyn.inference.diagnostics import bands
from jointdyn.inference.fit import fit_model
from jointdyn.inference.stored import Fit
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.incidence import Incidence
from jointdyn.model.population import one_draw
from jointdyn.model.pymc_model import draw_priors
from jointdyn.model.standing import first_states, standing_in
from jointdyn.model.tensors import Array, Arrays, Tree
from jointdyn.seeds import generator
from jointdyn.study.schema import Study

_DRAWS, _SUBJECTS = 600, 30
_QUARTILES = {"q25": 0.25, "q75": 0.75}


def write_prior_checks(
    study: Study, name: str, fit: Path, data: Path, cores: int, out: Path
) -> None:
    fitted = Fitted(Fit.load(fit), load_trial(data))

    def refit(powers: dict[str, float]) -> Fit:
        label = f"{name} with priors to the power {max(powers.values()):g}"
        return fit_model(
            study, fitted.trial, label, cores=cores, compare=False, prior_powers=powers
        )

    tables = prior_predictive_tables(fitted, generator(study.seed, name, "prior prediction"))
    if fitted.fit.converged:
        findings = effects_of(study, fitted) + findings_of(fitted, study.findings)
        tables["sensitivity"] = sensitivity_table(fitted.fit, findings, study.findings, refit)
    for key, table in tables.items():
        if len(table):
            write_table(
                labelled(table, name, fitted.fit.converged), out / "tables" / f"{key}.csv", study
            )


def prior_predictive_tables(fitted: Fitted, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """One measurement at each time, before any detection limit; and the event's average curve."""
    subjects = evenly(len(fitted.trial), _SUBJECTS)
    few = Fitted(fitted.fit, fitted.trial.take(subjects))
    subjects, evaluator = np.arange(len(subjects)), few.evaluator
    # The far tails of vague priors overflow. Quantiles are not disturbed by that.
    with np.errstate(all="ignore"):
        values = draw_priors(fitted.fit.population, _DRAWS, rng)
        draws = [one_draw(values, at) for at in range(_DRAWS)]
        pairs = [(p, evaluator.draw_effects(rng, p, few.trial.covariates)) for p in draws]
        markers = []
        for name, marker in fitted.model.markers.items():
            times = fitted.grid(name, 25)
            design = marker.design(few.crossed(subjects, times))
            measured = np.concatenate([_measured(few, name, *pair, design, rng) for pair in pairs])
            measured = fitted.unscaled(name, _defined(measured.reshape(-1, len(times))))
            columns = (
                {"marker": name, "time": times} | bands(measured) | bands(measured, _QUARTILES)
            )
            markers.append(pd.DataFrame(columns))
        tables = {"prior_markers": stack(markers)}
        if fitted.has_event_curves:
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
        elif fitted.model.event:
            tables["prior_events"] = _prior_histories(fitted, few, pairs)
    return tables


def _prior_histories(
    fitted: Fitted, few: Fitted, pairs: list[tuple[Arrays, Array]]
) -> pd.DataFrame:
    """Each curve from time 0, beside its estimate if the times are exact."""
    trial, grid = fitted.trial, round_grid(fitted.event_grid()[-1], 20)
    assert trial.episodes is not None and few.trial.episodes is not None and fitted.model.event
    scheme, times = Scheme.of_parts(fitted.model.causes), np.tile(grid, (len(few.trial), 1))
    standing = standing_in(scheme, first_states(scheme, few.trial.episodes), times[:, 0])
    curves = Incidence(few.evaluator, held(few.trial.covariates), times, standing)
    drawn = _defined(np.array([curves(*pair).mean(axis=1) for pair in pairs])).swapaxes(0, 1)
    seen = np.full((len(drawn), len(grid)), np.nan)
    if not fitted.model.event.has_paths:
        seen = aalen_johansen(scheme, trial.episodes, grid, np.ones((len(trial), 1)))[..., 0]
    tables = [
        pd.DataFrame(
            {"cause": name, "quantity": name, "time": grid, "estimator": "nonparametric estimate"}
            | {"nonparametric": estimate, **bands(draws), **bands(draws, _QUARTILES)}
        )
        for name, estimate, draws in zip(scheme.names, seen, drawn, strict=True)
    ]
    return stack(tables[not scheme.can_end :])


def _measured(
    fitted: Fitted, name: str, p: Arrays, effects: Array, design: Tree, rng: np.random.Generator
) -> Array:
    """For a yes-or-no marker its probability, since quantiles of 0 and 1 show nothing."""
    law = fitted.evaluator.measurements(name, p, effects, design)
    if law.family.is_binary or not np.isfinite(law.mean).all():
        return law.expected()
    return law.draw(rng)


def _defined(draws: Array) -> Array:
    return draws[~np.isnan(draws).reshape(len(draws), -1).any(axis=1)]
