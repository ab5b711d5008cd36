"""The compare step: the tables that set all of a study's fits side by side."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from jointdyn.assessment.criteria import rank_fits, rank_parts, with_bayes_factors
from jointdyn.assessment.tables import gather, labelled, read_table, stack, write_table
from jointdyn.errors import InputError
from jointdyn.files import read_json
from jointdyn.study.generating import generating_study, has_other_meaning
from jointdyn.study.messages import nearest
from jointdyn.study.schema import Study
from jointdyn.study.variants import course_fits, fits

_GATHERED = (
    *("findings", "ratios", "rates", "curve_parameters"),
    *("identification", "mixture", "statistics", "ratios_over_time", "centres"),
)
_GATE = ("max_r_hat", "min_ess_bulk", "min_ess_tail", "divergences")


def write_comparison(
    study: Study,
    fitted: Mapping[str, Path],
    checks: Mapping[str, Path],
    out: Path,
    simulation: Path | None = None,
) -> None:
    """A fit that is missing from `checks` failed, and is listed as such."""
    joint, courses = list(fits(study)), list(course_fits(study))
    finished = {name: checks[name] for name in joint if name in checks}
    diagnostics = {name: read_json(fitted[name] / "diagnostics.json") for name in checks}
    converged = {name: found["converged"] for name, found in diagnostics.items()}

    def of_each(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        return stack([labelled(table, name, converged[name]) for name, table in tables.items()])

    estimates = of_each({name: read_table(fitted[name] / "summary.csv") for name in finished})
    if len(finished) == len(joint):
        _refuse_unknown_findings(study, estimates["parameter"])
    if simulation is not None and finished:
        estimates = _with_truth(study, estimates, read_table(simulation / "truth.csv"))
    priors = {name: read_json(fitted[name] / "model.json")["priors"] for name in finished}
    attempts = {name: _attempts(found) for name, found in diagnostics.items()}
    tables = {name: gather(finished, name) for name in _GATHERED} | {
        "estimates": estimates,
        "priors": of_each({name: pd.DataFrame(rows) for name, rows in priors.items()}),
        "attempts": of_each(attempts),
        "diagnostics": _listing([*joint, *courses], _diagnostics(diagnostics)),
        "courses": _comparison(courses, checks),
    }
    if finished:
        tables["comparison_parts"] = rank_parts(
            gather(finished, "parts"), gather(finished, "pointwise")
        )
    write_table(_comparison(joint, checks), out / "comparison.csv", study)
    for name, table in tables.items():
        if len(table):
            write_table(table, out / "tables" / f"{name}.csv", study)


def _comparison(names: list[str], checks: Mapping[str, Path]) -> pd.DataFrame:
    folders = {name: checks[name] for name in names if name in checks}
    if not folders:
        return _listing(names, pd.DataFrame(columns=["fit", "converged", "elpd_loo", "se"]))
    table = rank_fits(gather(folders, "criteria"), gather(folders, "pointwise"))
    if len(squares := gather(folders, "squares")):
        criteria = ["epd_conditional", "rss_conditional"]
        squares = squares.pivot(index="fit", columns="marker", values=criteria)
        squares.columns = [f"{criterion}[{marker}]" for criterion, marker in squares.columns]
        table = table.join(squares, on="fit")
    return _listing(names, with_bayes_factors(table))


def _listing(names: list[str], table: pd.DataFrame) -> pd.DataFrame:
    """With each fit's `status`, and a row for each that failed."""
    table = table.drop(columns="simulated", errors="ignore")
    table.insert(1, "status", table["converged"].map({True: "converged", False: "not converged"}))
    whole = {column: "Int64" for column in table if table[column].dtype.kind == "i"}
    failed = [name for name in names if name not in set(table["fit"])]
    rows = pd.DataFrame({"fit": failed, "status": "failed", "converged": False})
    return stack([table.astype(whole), rows]).reindex(columns=table.columns)


def _diagnostics(diagnostics: Mapping[str, dict]) -> pd.DataFrame:
    rows = [
        {"fit": name, "converged": found["converged"], **{key: found[key] for key in _GATE}}
        | {"draws_a_chain": found["attempts"][-1]["draws"], "attempts": len(found["attempts"])}
        | {"failing": "; ".join(found["failing"]), "inexact_quadrature": found["inexact"]}
        for name, found in diagnostics.items()
    ]
    return pd.DataFrame(rows)


def _attempts(diagnostics: dict) -> pd.DataFrame:
    table = pd.DataFrame(diagnostics["attempts"])
    return table[["action", "warmup", "draws", "target_accept", *_GATE]]


def _with_truth(study: Study, estimates: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """A law's own parameters have no truth in a fit that assumes another law."""
    table = estimates.merge(truth[["parameter", "truth"]], on="parameter", how="left")
    source = generating_study(study)
    studies = fits(study)
    unlike = [
        has_other_meaning(parameter, studies[name], source)
        for name, parameter in zip(table["fit"], table["parameter"], strict=True)
    ]
    table.loc[unlike, "truth"] = None
    covered = table["truth"].between(table["q2.5"], table["q97.5"])
    return table.assign(covered=covered.astype("boolean").where(table["truth"].notna()))


def _refuse_unknown_findings(study: Study, parameters: Iterable[str]) -> None:
    known = list(dict.fromkeys(parameters))
    for name in study.findings.parameters:
        if name not in known:
            raise InputError(
                f"findings.parameters: no fit has {name!r}. {nearest(name, known)} "
                "The fits are kept: correct the name and run again."
            )
