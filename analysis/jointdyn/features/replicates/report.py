"""The report of a simulation study. Every statement is worked out from its tables."""

from typing import Any

import pandas as pd

from jointdyn.features.replicates.batches import CONVERGED, FAILED, NOT_CONVERGED
from jointdyn.features.replicates.measures import CRITERIA, NOMINAL
from jointdyn.report.page import Report
from jointdyn.report.text import (
    BLANK,
    Html,
    bullets,
    code,
    counted,
    fixed,
    folded,
    join,
    number,
    paragraph,
    series,
    warning,
)

DESIGNS, OUTCOMES, CONVERGENCE, PERFORMANCE, SELECTION = (
    f"tables/{name}.csv"
    for name in ("designs", "outcomes", "convergence", "performance", "selection")
)
_FIT = ["design", "fit"]
_MOST_LISTED = 50


def _converged(report: Report, path: str) -> pd.DataFrame:
    table = report.read(path)
    return table[table["among"] == "converged"] if len(table) else table


def _percent(share: float) -> str:
    return BLANK if pd.isna(share) else f"{share:.0%}"


def _share(row: Any, name: str) -> str:
    share, lower, upper = (100 * getattr(row, name + end) for end in ("", "_lower", "_upper"))
    return f"{share:.0f}% ({lower:.0f} to {upper:.0f})"


def _with_error(row: Any, name: str) -> str:
    return f"{number(getattr(row, name), 2)} ({number(getattr(row, f'{name}_mcse'), 1)})"


def _named(design: object, fit: object) -> Html:
    return Html("{} on {}").format(code(fit), code(design))


def outline(report: Report) -> Html:
    outcomes = report.read(OUTCOMES)
    if outcomes.empty:
        return warning("No batch finished. The folder {} says why.", code("logs"))
    count = outcomes["status"].value_counts().reindex([CONVERGED, NOT_CONVERGED, FAILED]).fillna(0)
    say = paragraph if count[CONVERGED] == len(outcomes) else warning
    return Html('<p class="outline">A simulation study: {} of {}, under {}.</p>').format(
        counted(outcomes["replicate"].max(), "replicate"),
        counted(outcomes["design"].nunique(), "design"),
        counted(len(report.fits), "fitted model"),
    ) + say(
        "Of {}, {:,.0f} converged, {:,.0f} did not, and {:,.0f} failed. The measures below are "
        "of the converged fits, unless they say otherwise.",
        counted(len(outcomes), "fit"),
        *count,
    )


def coverage_in_words(report: Report) -> Html:
    if (table := _converged(report, PERFORMANCE)).empty:
        return Html()
    items = []
    for (design, fit), rows in table.groupby(_FIT, sort=False):
        short = rows.loc[rows["clear_shortfall"], "estimand"]
        items.append(
            Html("{}, in {}: coverage averages {} over {}, and is clearly short for {}.").format(
                _named(design, fit),
                counted(rows["replicates"].max(), "replicate"),
                f"{rows['coverage'].mean():.1%}",
                counted(len(rows), "estimand"),
                series(map(code, short)) if len(short) else "none",
            )
        )
    return bullets(items)


def selection_in_words(report: Report) -> Html:
    if (table := _converged(report, SELECTION)).empty:
        return Html()
    items = []
    for design, rows in table.groupby("design", sort=False):
        has_truth = rows["is_true"].any()
        ranked = rows[rows["is_true"]] if has_truth else rows
        best = ranked.loc[ranked.groupby("criterion", sort=False)["share"].idxmax()]
        picks = (
            Html("{} picks {} in {}").format(
                CRITERIA[str(row.criterion)].title, code(row.fit), _share(row, "share")
            )
            for row in best.itertuples()
        )
        opening = "the true model is among the fits" if has_truth else "no compared fit is true"
        items.append(Html("On {}, {}. {}.").format(code(design), opening, join(picks, "; ")))
    return bullets(items)


def shortfalls(report: Report) -> Html:
    """With the evidence that tells an estimate in the wrong place from an interval too short."""
    table = _converged(report, PERFORMANCE)
    if table.empty or not table["clear_shortfall"].any():
        return Html()
    rows = [
        {
            "Design": row.design,
            "Fit": row.fit,
            "Parameter": row.estimand,
            "Coverage": _share(row, "coverage"),
            "Bias / SE": fixed(row.bias / row.empirical_se, 1),
            "Posterior SD / SE": fixed(row.posterior_sd / row.empirical_se, 2),
            "Without the bias": _share(row, "coverage_without_bias"),
            "Points to": "bias"
            if row.coverage_without_bias_upper >= NOMINAL
            else "short intervals",
        }
        for row in list[Any](table[table["clear_shortfall"]].itertuples())
    ]
    caption = (
        "Each clear shortfall. SE is the SD of the estimates over replicates. Where intervals that "
        "are moved by the bias still fall short, they are too short for the estimates' spread."
    )
    return report.table(pd.DataFrame(rows), caption, PERFORMANCE)


def designs(report: Report) -> Html:
    table = report.read(DESIGNS)
    rows = [
        {
            "Design": row.design,
            "Subjects": row.subjects,
            "Follow-up": f"{row.follow_up:g}",
            "Dropout rate": f"{row.dropout_rate:g}",
            "Censored": _percent(row.share_censored),
            "True fit": row.true_fit if pd.notna(row.true_fit) else "none",
            "Reference subject": row.reference_subject,
            "Model": report.link(f"replicates/{row.design}/design.json", "in full"),
        }
        for row in list[Any](table.itertuples())
    ]
    caption = "The designs. The share censored is the mean over the replicates."
    return report.table(pd.DataFrame(rows, dtype=object), caption, DESIGNS)


def convergence(report: Report) -> Html:
    if (table := report.read(CONVERGENCE)).empty:
        return Html()
    rows = [
        {"Design": design, "Fit": fit}
        | {str(row.status).capitalize(): row.number for row in own.itertuples()}
        | {"Share converged": _share(next(own.itertuples()), "share")}
        for (design, fit), own in table.groupby(_FIT, sort=False)
    ]
    sampler = report.study.sampler
    caption = (
        f"How the fits ended, under the usual gate. Each had up to {sampler.max_draws:,} draws a "
        f"chain and {counted(sampler.restarts, 'restart')}, unless its variant says otherwise."
    )
    return join(
        [
            report.figure("convergence", "How the fits of each design and model ended."),
            report.table(pd.DataFrame(rows), caption, CONVERGENCE),
            _with_the_unconverged(report),
            folded("The fits that did not converge, or failed", _missed(report)),
        ]
    )


def _with_the_unconverged(report: Report) -> Html:
    table = report.read(PERFORMANCE)
    if table.empty or NOT_CONVERGED not in set(report.read(OUTCOMES)["status"]):
        return Html()
    both = table.pivot(index=[*_FIT, "estimand"], columns="among", values="coverage")
    if "converged" not in both:
        return warning(
            "No fit converged. {} has their measures.", report.link(PERFORMANCE, "A table")
        )
    moves = (both["finished"] - both["converged"]).abs()
    if not moves.max():
        link = report.link(PERFORMANCE, "The table of performance")
        return paragraph("{} also has every measure with the unconverged fits included.", link)
    most: Any = moves.idxmax()
    return paragraph(
        "With the unconverged fits included, the coverage that moves most is that of {} in {}, "
        "from {} to {}. {} has every measure both ways.",
        code(most[2]),
        _named(*most[:2]),
        _percent(both["converged"][most]),
        _percent(both["finished"][most]),
        report.link(PERFORMANCE, "The table of performance"),
    )


def _missed(report: Report) -> Html:
    outcomes = report.read(OUTCOMES)
    missed = outcomes[outcomes["status"] != CONVERGED]
    rows = [
        {"Design": row.design, "Fit": row.fit, "Replicate": row.replicate, "Status": row.status}
        | {"Why": row.error if row.status == FAILED else _gate(row)}
        for row in missed.head(_MOST_LISTED).itertuples()
    ]
    caption = (
        f"The first {len(rows)} of {len(missed):,}." if len(missed) > len(rows) else "Each one."
    )
    return report.table(pd.DataFrame(rows), caption, OUTCOMES)


def _gate(row: Any) -> str:
    least = min(row.min_ess_bulk, row.min_ess_tail)
    return f"R-hat {row.max_r_hat:.3f}, ESS {least:,.0f}, {counted(row.divergences, 'divergence')}"


def performance(report: Report) -> Html:
    if (table := _converged(report, PERFORMANCE)).empty:
        return Html()
    key = (
        "Bars are 95% Monte Carlo intervals, and the key gives the converged replicates. The unit "
        "is the estimand's posterior SD, as a median over the series. A grey line marks what a "
        "calibrated normal posterior with that SD would give."
    )
    parts = [report.figure("designs", Html("{} by design. {}").format(code(report.primary), key))]
    for design, own in table.groupby("design", sort=False):
        caption = Html("Each fit on {}. {}").format(code(design), key)
        parts.append(report.figure(f"performance-{design}", caption))
        parts += [
            folded(f"The measures of {fit} on {design}", _measures(report, rows))
            for fit, rows in own.groupby("fit", sort=False)
        ]
    return join(parts)


def _measures(report: Report, table: pd.DataFrame) -> Html:
    titles = {"bias": "Bias", "rmse": "RMSE", "empirical_se": "SE", "width": "Width"}
    rows = [
        {"Parameter": row.estimand, "Truth": number(row.truth)}
        | {title: _with_error(row, name) for name, title in titles.items()}
        | {"Coverage": _share(row, "coverage") + " *" * row.clear_shortfall}
        for row in list[Any](table.itertuples())
    ]
    caption = (
        "SE is the SD of the estimates over replicates. In brackets are Monte Carlo errors, and "
        "95% intervals for coverage. * Clearly short."
    )
    return report.table(pd.DataFrame(rows), caption, PERFORMANCE)


def selection(report: Report) -> Html:
    if report.read(SELECTION).empty:
        return Html()
    table, outcomes = _converged(report, SELECTION), report.read(OUTCOMES)
    if table.empty:
        link = report.link(SELECTION, "A table")
        return warning("In no replicate did all the fits converge. {} ranks them regardless.", link)
    rows = [
        {"Design": design, "Fit": f"{fit} (true)" if own["is_true"].any() else fit}
        | {"Replicates": own["replicates"].max()}
        | {CRITERIA[str(row.criterion)].title: _share(row, "share") for row in own.itertuples()}
        for (design, fit), own in table.groupby(_FIT, sort=False)
    ]
    caption = (
        "How often each fit is picked, with 95% intervals, over the replicates in which all of the "
        "compared fits converged."
    )
    apart = [fit for fit in report.fits if fit not in set(table["fit"])]
    return join(
        [
            report.figure("selection", caption),
            report.table(pd.DataFrame(rows), caption, SELECTION),
            paragraph(
                "Not compared, for a likelihood of other data or for want of results: {}.",
                series(map(code, apart)),
            )
            if apart
            else "",
            paragraph(
                "On average, {} subjects a fit had leave-one-out weights that could not be "
                "trusted, and no refit. {} allows refits.",
                fixed(outcomes["unreliable"].mean()),
                code("comparison.max_refits"),
            )
            if outcomes["unreliable"].any()
            else "",
        ]
    )
