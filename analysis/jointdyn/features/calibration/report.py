"""The sections of a calibration's report."""

from typing import Any

import pandas as pd

from jointdyn.features.calibration.section import DRAWS, INCOMPLETE, LEVEL, PASSED, REJECTED
from jointdyn.report.page import Report
from jointdyn.report.text import (
    Html,
    bullets,
    code,
    counted,
    fixed,
    folded,
    join,
    paragraph,
    probability,
    series,
    warning,
)
from jointdyn.study.generating import design_of

_MODELS, _QUANTITIES = "tables/calibration.csv", "tables/quantities.csv"
# Over this, neighbouring draws are alike enough to pile ranks up at the ends.
_MOST_AUTOCORRELATION = 0.2


def conclusion(report: Report) -> Html:
    models = report.read(_MODELS)
    if models.empty:
        return warning("There is no verdict: no batch of replicates finished. See logs/.")
    own, controls = models[~models["control"]], models[models["control"]]
    parts = []
    if len(own) and (own["verdict"] == PASSED).all():
        parts.append(
            paragraph(
                "<b>Calibration passes</b> for {}: no test quantity's ranks leave their band.",
                _names(own),
            )
        )
    elif len(own):
        parts.append(warning("<b>Calibration does not pass.</b>"))
        parts.append(bullets(_finding(report, model) for model in own.itertuples()))
    if len(controls):
        parts.append(paragraph("A control is fitted to trials from another model."))
        parts.append(bullets(_finding(report, model) for model in controls.itertuples()))
    if len(missed := controls[controls["verdict"] != REJECTED]):
        parts.append(
            warning("{} should be rejected: this run could miss such a fault.", _names(missed))
        )
    if len(sticky := models[models["autocorrelation"] > _MOST_AUTOCORRELATION]):
        parts.append(
            warning(
                "The draws of {} are not nearly independent, which alone can cause a rejection. "
                "Raise {}.",
                _names(sticky),
                code("sampler.draws"),
            )
        )
    if unconverged := models["not_converged"].sum():
        total = counted(models["replicates"].sum(), "fit")
        parts.append(
            paragraph("Of {}, {} did not converge. Their ranks are included.", total, unconverged)
        )
    return join(parts)


def _names(models: pd.DataFrame) -> Html:
    return series(map(code, models["fit"]))


def _finding(report: Report, model: Any) -> Html:
    if model.verdict == INCOMPLETE:
        lost = counted(model.failed, "replicate")
        return Html("{} is incomplete: {} failed.").format(code(model.fit), lost)
    if model.verdict == PASSED:
        return Html("{} passes.").format(code(model.fit))
    tests = report.read(_QUANTITIES, model.fit)
    names = series(map(code, tests[tests["rejected"]].sort_values("p_value")["quantity"]))
    return Html("{} is rejected, by {}.").format(code(model.fit), names)


def verdicts(report: Report) -> Html:
    rows = [
        {
            "Fit": f"{model.fit} (control)" if model.control else model.fit,
            "Verdict": model.verdict,
            "Replicates": model.replicates,
            "Not converged": model.not_converged,
            "Failed": model.failed,
            "Quantities rejected": f"{model.rejected_quantities} / {model.quantities}",
            "Furthest from uniform": model.worst_quantity,
            "Adjusted p": probability(model.adjusted_p_value),
        }
        for model in report.read(_MODELS).itertuples()
    ]
    caption = f"A model is rejected if its smallest adjusted p is at most {LEVEL:g}."
    return report.table(pd.DataFrame(rows), caption, _MODELS)


def method(report: Report) -> Html:
    return join(
        [
            paragraph(
                "Each replicate draws parameters from the priors and a trial from them, and is "
                "fitted as a real trial is. Each test quantity's true value is then ranked among "
                "{} evenly spaced posterior draws. If the draws follow the posterior, all ranks "
                "are equally likely. The quantities are the reported parameters, the first "
                "subject's effects, and the log likelihood given all the effects.",
                DRAWS,
            ),
            paragraph(
                "The bands hold for the whole ECDF and for all of a model's quantities at once: a "
                "correct model is rejected in at most {:.0%} of runs. A pass shows no fault of a "
                "size that this many replicates can detect, under these priors and this design. "
                "It says nothing of whether the model suits a real trial.",
                LEVEL,
            ),
        ]
    )


def ranks(report: Report) -> Html:
    parts = []
    for name, fit in report.fits.items():
        caption = Html(
            "The ranks of {}, on trials of {}. A curve over its band means draws that are too "
            "high, and under it too low. Over and then under, they are too narrow."
        ).format(code(name), counted(design_of(fit).subjects, "subject"))
        parts.append(report.figure(f"ecdf-{name}", caption))
        parts.append(folded(f"The tests of {name}", _tests(report, name)))
    return join(parts)


def _tests(report: Report, name: str) -> Html:
    rows = [
        {
            "Parameter": test.quantity,
            "p": probability(test.p_value),
            "Adjusted p": probability(test.adjusted_p_value),
            "Mean rank": fixed(test.mean_rank_share, 2),
            "In the 90% interval": fixed(test.coverage_90, 2),
            "Autocorrelation": fixed(test.autocorrelation, 2),
        }
        for test in report.read(_QUANTITIES, name).itertuples()
    ]
    caption = "Exact and independent draws would give about 0.5, 0.9 and 0 in the last three."
    return report.table(pd.DataFrame(rows), caption, _QUANTITIES)


def fits(report: Report) -> Html:
    outcomes = report.read("tables/outcomes.csv")
    if outcomes.empty:
        return Html()
    missed = outcomes[outcomes["status"] != "converged"]
    titles = {"fit": "Fit", "replicate": "Replicate", "status": "Status"}
    cells = missed[list(titles)].rename(columns=titles)
    for column, title, places in (
        ("divergences", "Divergences", 0),
        ("max_r_hat", "Largest R-hat", 3),
        ("min_ess_bulk", "Least bulk ESS", 0),
        ("min_ess_tail", "Least tail ESS", 0),
    ):
        if column in missed:
            cells[title] = [fixed(value, places) for value in missed[column]]
    if missed["error"].notna().any():
        cells["Error"] = missed["error"]
    caption = "The replicates whose fit did not converge, or failed."
    converged = f"{len(outcomes) - len(missed):,}"
    parts = [
        paragraph("{} of {} converged.", converged, counted(len(outcomes), "fit")),
        folded("The others", report.table(cells, caption, "tables/outcomes.csv")),
    ]
    if refused := report.read(_MODELS)["refused_trials"].sum():
        parts.append(
            paragraph(
                "{} could not be analysed, as when nobody has the event. Parameters and data "
                "were then both drawn again. That choice sees the data alone, and biases no rank.",
                counted(refused, "simulated trial"),
            )
        )
    return join(parts)


def priors(report: Report) -> Html:
    titles = {"parameter": "Parameter", "prior": "Prior", "on": "Placed on"}
    parts = []
    for name in report.fits:
        if len(rows := report.read("tables/priors.csv", name)):
            caption = Html("The priors of {}, from its {}.").format(
                code(name), report.link(f"models/{name}.json", "fixed model")
            )
            cells = rows[list(titles)].rename(columns=titles)
            parts.append(folded(name, report.table(cells, caption, "tables/priors.csv")))
    return join(parts)
