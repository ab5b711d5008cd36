"""The checks step: all that is worked out from one fit and its trial."""

from pathlib import Path

import pandas as pd

from jointdyn.assessment.criteria import criteria_tables
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.events import survival_table
from jointdyn.assessment.findings import findings_table
from jointdyn.assessment.histories import histories_table
from jointdyn.assessment.markers import marker_tables
from jointdyn.assessment.over_time import ratios_over_time
from jointdyn.assessment.parameters import identification_table, ranks_table, ratios_table
from jointdyn.assessment.tables import labelled, stack, write_table
from jointdyn.assessment.visual import visual_table
from jointdyn.data.store import load_trial
from jointdyn.features.treatment.finding import effects_table
from jointdyn.inference.stored import Fit
from jointdyn.seeds import generator
from jointdyn.study.schema import Study

_PATIENT_LEVEL = ("pointwise", "fitted", "individuals")


def check_fit(study: Study, name: str, fitted: Fitted) -> dict[str, pd.DataFrame]:
    """Tables by name. One that does not apply to this model is left out."""
    fit, rng = fitted.fit, generator(study.seed, name, "checks")
    groups = [criteria_tables(fitted)]
    findings = stack([effects_table(study, fitted), findings_table(fitted, study.findings)])
    groups.append({"findings": findings, "ranks": ranks_table(fit)})
    groups += [marker_tables(fitted, marker, rng) for marker in fit.model.markers]
    if fit.model.event:
        if fitted.has_event_curves:
            groups.append({"survival": survival_table(fitted, rng)})
        elif fitted.trial.has_histories:
            groups.append({"histories": histories_table(fitted, rng)})
        groups.append({"ratios": ratios_table(fit), "identification": identification_table(fit)})
        groups.append({"ratios_over_time": ratios_over_time(fitted)})
    groups += [part.tables(fitted, rng) for part in fit.model.every_part]
    groups.append({"visual": visual_table(study, fitted, rng)})
    keys = dict.fromkeys(key for group in groups for key in group)
    tables = {key: stack([group[key] for group in groups if key in group]) for key in keys}
    return {
        key: labelled(table, name, fit.converged) for key, table in tables.items() if len(table)
    }


def write_checks(study: Study, name: str, fit: Path, data: Path, out: Path) -> dict[str, str]:
    tables = check_fit(study, name, Fitted(Fit.load(fit), load_trial(data)))
    for key, table in tables.items():
        write_table(table, out / f"{key}.csv", study)
    return {
        f"{key}.csv": "patient_level" if key in _PATIENT_LEVEL else "aggregate" for key in tables
    }
