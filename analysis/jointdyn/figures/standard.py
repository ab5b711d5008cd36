"""The figures step: every figure that a study's fits call for, drawn from their tables."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from jointdyn.assessment.tables import gather, read_table, stack
from jointdyn.assessment.wording import TREATMENT, shown_fit
from jointdyn.figures import intervals, markers, parts
from jointdyn.figures.checks import (
    baseline_hazards,
    prior_predictions,
    rank_plots,
    ratios_over_time,
    survival,
)
from jointdyn.figures.histories import histories
from jointdyn.figures.sheet import Sheet
from jointdyn.figures.visual import visual_check
from jointdyn.study.approach import modelled_markers
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits, primary_fit

_MOST_PANELS = 12

type Tables = Callable[[str], pd.DataFrame]


def write_figures(
    study: Study, checks: Mapping[str, Path], results: Path, provenance: Mapping, out: Path
) -> dict[str, str]:
    models, primary = fits(study), primary_fit(study)

    def table(name: str) -> pd.DataFrame:
        """Only what a step of this run made."""
        return read_table(results / name) if name in provenance else pd.DataFrame()

    shown = shown_fit(primary, [name for name in models if name in checks])
    # The shown fit comes first, so that it is never one of those that a long list leaves out.
    finished = {name: checks[name] for name in (shown, *models) if name in checks}
    with Sheet(out, study) as sheet:
        _of_one_fit(sheet, models[shown], lambda name: read_table(checks[shown] / f"{name}.csv"))
        _across_fits(sheet, {name: models[name] for name in finished}, partial(gather, finished))
        comparison = table("comparison.csv")
        status = comparison.set_index("fit").loc[list(models)].reset_index()
        findings = table("tables/findings.csv")
        if len(findings) and len(models) == 1:  # The treatment has a figure of its own.
            findings = findings[findings["outcome"] != TREATMENT]
        if len(findings):
            intervals.findings_across_fits(sheet, findings, status, primary)
        if len(sensitivity := table("tables/sensitivity.csv")):
            intervals.findings_across_priors(sheet, sensitivity)
        for name, ranked in (("comparison", comparison), ("courses", table("tables/courses.csv"))):
            if "rank" in ranked and (ranked["rank"] > 1).any():
                intervals.loo_differences(sheet, name, ranked)
        predicted, curves = table("tables/prior_markers.csv"), table("tables/prior_events.csv")
        if (len(predicted) or len(curves)) and shown == primary:
            periods = read_table(checks[shown] / "periods.csv")
            prior_predictions(sheet, modelled_markers(models[shown]), predicted, periods, curves)
        if "truth" in (estimates := table("tables/estimates.csv")):
            own = estimates[estimates["fit"] == shown]
            if own["truth"].notna().any():
                intervals.recovery(sheet, own)
        used = [marker for model in models.values() for marker in model.markers]
        if study.findings.published or any("skew_laws" in m.family.figures for m in used):
            parts.skew_laws(sheet)
    return sheet.levels


def draw_fit(sheet: Sheet, checks: Mapping[str, pd.DataFrame]) -> None:
    """Those figures that need only the checks of one fit."""

    def table(name: str) -> pd.DataFrame:
        return checks.get(name, pd.DataFrame())

    name, converged = table("ranks")[["fit", "converged"]].iloc[0]
    if len(findings := table("findings")):
        status = pd.DataFrame({"fit": [name], "status": "not " * (not converged) + "converged"})
        intervals.findings_across_fits(sheet, findings, status, name)
    _across_fits(sheet, {name: sheet.study}, table)
    _of_one_fit(sheet, sheet.study, table)


def _of_one_fit(sheet: Sheet, model: Study, table: Tables) -> None:
    fitted, curves = table("fitted"), table("individuals")
    rank_plots(sheet, table("ranks"))
    if len(ratios := table("ratios_over_time")):
        ratios_over_time(sheet, ratios)
    if len(curves_seen := table("histories")):
        histories(sheet, curves_seen)
    if not (modelled := modelled_markers(model)):
        return
    markers.trajectories(sheet, modelled, fitted)
    markers.distributions(sheet, modelled, fitted)
    markers.typical_courses(sheet, modelled, table("course"))
    markers.observed_against_fitted(sheet, modelled, fitted)
    markers.replicated_means(sheet, modelled, table("periods"))
    rates, visual = table("decay"), table("visual")
    for marker in modelled:
        markers.individual_fits(
            sheet, marker, *(t[t["marker"] == marker.name] for t in (fitted, curves))
        )
        if len(visual) and len(own := visual[visual["marker"] == marker.name]):
            visual_check(sheet, marker, own)
    for name, own in rates.groupby("marker", sort=False) if len(rates) else ():
        parts.decay_rates(sheet, str(name), model.markers, own)


def _across_fits(sheet: Sheet, models: Mapping[str, Study], table: Tables) -> None:
    """`models` are those that finished, with the shown one first."""
    # One panel for each law of each marker, from the fit that is most like the shown one.
    shown = next(iter(models))
    by_law: dict[tuple[str, str], str] = {}
    for name in sorted(models, key=lambda name: models[name].event != models[shown].event):
        for marker in modelled_markers(models[name]):
            by_law.setdefault((marker.name, marker.family.title), name)
    quantiles = table("qq")
    panels = [
        quantiles[(quantiles["marker"] == marker) & (quantiles["fit"] == name)].assign(law=law)
        for (marker, law), name in sorted(by_law.items())
    ]
    if panels:
        markers.residual_quantiles(sheet, stack(panels))
    for name, draw in (("survival", survival), ("baseline", baseline_hazards)):
        if len(rows := table(name)):
            rows = rows[rows["fit"].isin(list(models)[:_MOST_PANELS])]
        if len(rows):
            draw(sheet, rows)
