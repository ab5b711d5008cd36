"""What the report works out from stored tables, before a template puts it in words."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.assessment.wording import BORDERLINE, NEGLIGIBLE, RATIOS, SUPPORTED
from jointdyn.data.sources import data_slice
from jointdyn.report.text import BLANK, interval, intervals
from jointdyn.study.approach import known_markers
from jointdyn.study.approach import modelled_event as modelled_event
from jointdyn.study.priors import parse_law
from jointdyn.study.schema import Study

type Row = Mapping[str, Any]


def as_shown(row: Row) -> dict[str, float]:
    """A finding's interval and negligible range, as ratios where they are logs of ratios."""
    values = {key: row[key] for key in ("q2.5", "q50", "q97.5")}
    values |= {"from": -row["negligible"], "to": row["negligible"]}
    return {key: np.exp(x) for key, x in values.items()} if row["scale"] in RATIOS else values


def estimate(row: Row) -> str:
    return interval(as_shown(row))


def estimates(rows: Iterable[Row]) -> list[str]:
    return intervals(map(as_shown, rows))


def verdict(row: Row) -> str:
    if row["verdict"] == BORDERLINE:
        return f"{BORDERLINE} ({row['between']})"
    return row["verdict"] if pd.notna(row["verdict"]) else BLANK


def for_a_factor(size: float, doubling: float) -> float:
    """The factor by which a quantity grows when its logarithm rises by `size`."""
    return 2 ** min(size / doubling, 1000)


def changed_verdicts(others: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    verdicts = own.set_index("parameter")["verdict"]
    shared = others[others["parameter"].isin(verdicts.index)]
    return shared[shared["verdict"] != shared["parameter"].map(verdicts)]


def published_rows(model: Study, findings: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The findings that bear on each published claim, and those that weigh against the second."""
    published = model.findings.published
    assert published is not None
    on_rate = (findings["outcome"] == published.viral) & (findings["term"] == published.cd4)
    terms = [term for spellings in published.associations for term in spellings]
    on_event = findings[findings["term"].isin(terms)]
    # A direction can be sure while the size is not: only a sure, large size contradicts the claim.
    is_large = 1 - on_event["p_negligible"] >= model.findings.negligible_probability
    return {
        "on_rate": findings[on_rate],
        "strong": on_event[is_large & (on_event["verdict"] == SUPPORTED)],
        "open": on_event[on_event["verdict"] != NEGLIGIBLE],
    }


def reads_alike(model: Study, study: Study) -> bool:
    """Whether the study's counts are those of this variant."""
    return data_slice(model) == data_slice(study) and model.data == study.data


def plugged_in(model: Study) -> list[str]:
    return [marker.name for marker in known_markers(model)]


def in_first_order(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """With equal values brought together."""
    return table.iloc[np.argsort(pd.factorize(table[column])[0], kind="stable")]


def prior_runs(priors: pd.DataFrame) -> pd.DataFrame:
    """A row for each run of parameters that have one prior, with their `names`."""
    alike = priors[["prior", "on"]].fillna("")
    runs = priors.assign(on=alike["on"]).groupby((alike != alike.shift()).any(axis=1).cumsum())
    found = runs.first().assign(names=runs["parameter"].agg(list))
    return found.assign(prior=found["prior"].map(_rounded_law))


def _rounded_law(text: str) -> str:
    law = parse_law(text)
    return f"{law.family}({', '.join(f'{value:.3g}' for value in law.arguments)})"


def markers_beyond(times: float, predicted: pd.DataFrame, seen: pd.DataFrame) -> list[str]:
    """Those whose prior predictions span over so many times the range of their data."""
    if predicted.empty or seen.empty:
        return []
    prior, data = predicted.groupby("marker"), seen.groupby("marker")
    ratio = (prior["q97.5"].max() - prior["q2.5"].min()) / (data["to"].max() - data["from"].min())
    return list(ratio.index[ratio > times])


def fits_by_parameters(table: pd.DataFrame) -> dict[tuple[str, ...], list[str]]:
    """From each set of parameters to the fits whose rows are just those."""
    found: dict[tuple[str, ...], list[str]] = {}
    for fit, names in table.groupby("fit", sort=False)["parameter"]:
        found.setdefault(tuple(names), []).append(str(fit))
    return found
