"""How each conclusion of the primary fit moves under each scenario."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.assessment.criteria import data_digests
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.findings import findings_table
from jointdyn.assessment.tables import stack, write_table
from jointdyn.assessment.wording import (
    CHANGES,
    HOLDS,
    NO_VERDICT,
    OWN_UNITS,
    REVERSES,
    SUPPORTED,
    TREATMENT,
)
from jointdyn.data.store import load_trial
from jointdyn.features.scenarios.names import plain_name
from jointdyn.features.scenarios.section import PRIMARY, Scenario, scenarios
from jointdyn.features.treatment.finding import effects_table
from jointdyn.features.treatment.validation import primary_quantity
from jointdyn.inference.stored import Fit
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits, primary_fit

_GATE = ("max_r_hat", "min_ess_bulk", "min_ess_tail", "divergences")
_COLUMNS = (
    *("scenario", "changes", "status", "converged", "conclusion", "parameter"),
    *("outcome", "term", "scale"),
    *("mean", "sd", "q2.5", "q50", "q97.5", "p_direction", "negligible", "p_negligible"),
    *("verdict", "between", "movement", "comparable", "shift_in_sd", "sd_over_primary"),
    *("same_data", *_GATE),
)


def write_scenarios(
    study: Study, fitted: Mapping[str, Path], data: Mapping[str, Path], out: Path
) -> None:
    """A scenario that is missing from `fitted` failed, and is listed as such."""
    finished = {name: Fitted(Fit.load(fitted[name]), load_trial(data[name])) for name in fitted}
    write_table(scenarios_table(study, finished), out / "tables" / "scenarios.csv", study)


def scenarios_table(study: Study, finished: Mapping[str, Fitted]) -> pd.DataFrame:
    """A row for each conclusion of each scenario, the primary model's first."""
    every = {PRIMARY: Scenario({}, fits(study)[primary_fit(study)])} | scenarios(study)
    digests = {name: [*data_digests(fitted).values()][-1] for name, fitted in finished.items()}
    primary, tables = every[PRIMARY].study, []
    if treatment := primary.treatment:  # Every scenario is asked the primary model's question.
        causes = finished[PRIMARY].model.causes if PRIMARY in finished else ()
        stated = {"primary_quantity": primary_quantity(primary, treatment, causes)}
        treatment = treatment.model_copy(update=stated)
    for name, scenario in every.items():
        cleared = finished[name].fit.model.facts.get("cleared", ()) if name in finished else ()
        about: dict[str, Any] = {"scenario": name, "changes": scenario.in_shareable_words(cleared)}
        rows = pd.DataFrame(index=[0])
        if name in finished:
            fit = finished[name].fit
            status = "converged" if fit.converged else "not converged"
            about |= {key: fit.diagnostics[key] for key in _GATE}
            about["same_data"] = digests[name] == digests[PRIMARY] if PRIMARY in digests else None
            found = _conclusions(
                scenario.study.model_copy(update={"treatment": treatment}), finished[name]
            )
            rows = found if len(found) else rows
        else:
            status = "failed"
        tables.append(rows.assign(**about, status=status, converged=status == "converged"))
    table = stack(tables).reindex(columns=[*_COLUMNS, "units"])
    return against_primary(table).astype({"divergences": "Int64"})[list(_COLUMNS)]


def _conclusions(study: Study, fitted: Fitted) -> pd.DataFrame:
    """Each is named by what it asks, since its parameter's name may depend on the model."""
    findings = stack([effects_table(study, fitted), findings_table(fitted, study.findings)])
    if len(findings):
        names = pd.Series([plain_name(study, row) for _, row in findings.iterrows()])
        names = names.mask(findings["scale"] == "acceleration", names + ", time scale")
        names = names.mask(names.duplicated(keep=False), findings["parameter"])
        units = findings["scale"].mask(findings["scale"] == OWN_UNITS, _own_units(study))
        is_effect = findings["outcome"] == TREATMENT
        units = units.mask(is_effect, findings["parameter"].map(partial(_effect_units, study)))
        findings = findings.assign(conclusion=names, units=units)
    curves = [marker.curve for marker in fitted.model.markers.values()]
    estimates = [table for curve in curves for table in curve.estimates(fitted)]
    return stack([findings, *(table.assign(units=table["scale"]) for table in estimates)])


def _own_units(study: Study) -> str:
    """All that sets the units of a parameter of a given name."""
    scales = [
        (m.value, m.transform, m.standardise, m.outcome, m.curve.units) for m in study.markers
    ]
    return repr((study.data.time_unit, scales, study.event and study.event.model))


def _effect_units(study: Study, parameter: str) -> str:
    own = [
        x for x in study.markers if parameter.startswith((f"mean({x.name})", f"median({x.name})"))
    ]
    return repr((study.data.time_unit, [(x.value, x.transform) for x in own]))


def against_primary(table: pd.DataFrame) -> pd.DataFrame:
    """Estimates are compared only in the same `units`, and nothing is unless both converged."""
    first = table.drop_duplicates("conclusion").set_index("conclusion")
    base = first.reindex(table["conclusion"]).set_axis(table.index)
    comparable = (table["units"] == base["units"]).astype("boolean")
    paired = (base["scenario"] == PRIMARY) & (table["scenario"] != PRIMARY)
    paired &= table["converged"] & base["converged"] & table["conclusion"].notna()
    alike = paired & comparable

    # Under either link, a positive coefficient is a faster rate. Other scales may turn the sign.
    on_rate = [rows["scale"].isin(["rate", "relative rate"]) for rows in (table, base)]
    opposed = (comparable | (on_rate[0] & on_rate[1])) & (table["q50"] * base["q50"] < 0)
    same = table["verdict"] == base["verdict"]
    movement = pd.Series(np.where(same, HOLDS, CHANGES), table.index)
    movement = movement.mask(same & opposed & (table["verdict"] == SUPPORTED), REVERSES)
    judged = paired & table["verdict"].notna() & (table["verdict"] != NO_VERDICT)
    return table.assign(
        movement=movement.where(judged),
        comparable=comparable.where(table["conclusion"].notna()),
        shift_in_sd=((table["mean"] - base["mean"]) / base["sd"]).where(alike),
        sd_over_primary=(table["sd"] / base["sd"]).where(alike),
    )
