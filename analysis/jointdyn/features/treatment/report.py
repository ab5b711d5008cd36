"""The report's account of what the treatment did."""

import re

import pandas as pd

from jointdyn.features.treatment.names import figure_name, quantity_label, split
from jointdyn.report.page import Report
from jointdyn.report.text import (
    BLANK,
    Html,
    bullets,
    interval,
    join,
    number,
    paragraph,
    probability,
    warning,
)

_TABLE = "tables/treatment.csv"


def in_words(report: Report) -> Html:
    """Each contrast at the last time of interest."""
    table, treatment = report.read(_TABLE), report.model.treatment
    if treatment is None:
        return Html()
    if table.empty:
        return warning("The treatment contrasts could not be computed. See the logs.")
    if not table["converged"].all():
        return warning("These contrasts have not converged, so they support no conclusion.")
    last = table[table["time"] == table["time"].max()]
    return paragraph(
        "At {} {:g}, the differences between arms ({}) are as follows, as medians with 95% "
        "intervals. Each compares the whole trial on one arm with the whole trial on {}.",
        report.study.data.time_unit,
        last["time"].iloc[0],
        treatment.column,
        treatment.reference,
    ) + bullets(_statement(report, row) for _, row in last.iterrows())


def _statement(report: Report, row: pd.Series) -> str:
    start = f"{quantity_label(report.model, row['quantity'])}, {row['contrast']}"
    if row["sd"] == 0:
        return f"{start}: 0 by assumption, since the model gives the arm no path to it."
    higher = row["p_above_margin"] >= row["p_below_margin"]
    claim = "higher" if higher else "lower"
    claim += f" by more than {row['margin']:g}" if row["margin"] else ""
    beyond = " This is beyond the trial's follow-up." if row["extrapolated"] else ""
    chance = probability(row["p_beyond_margin"])
    return f"{start}: {interval(row)}. The probability that it is {claim} is {chance}.{beyond}"


def section(report: Report) -> Html:
    table = report.read(_TABLE)
    figures = [
        report.figure(
            figure_name(quantity),
            f"{quantity_label(report.model, quantity)}, standardised: medians and 95% bands."
            + _estimator(quantity),
        )
        for quantity in ([] if table.empty else table["quantity"].unique())
    ]
    return join([in_words(report), _meaning(report, table), _contrasts(report, table), *figures])


def _estimator(quantity: str) -> str:
    if split(quantity)[0] not in ("survival", "incidence"):
        return ""
    return " Circles are each arm's own nonparametric estimate, which no covariate adjusts."


def _meaning(report: Report, table: pd.DataFrame) -> Html:
    if table.empty:
        return Html()
    event = report.model.event
    terminal = (
        " The event ends a subject's visits, and a marker's mean refers to the whole trial as if "
        "everyone's course went on after it. It is not the mean of those who are still event-free."
    )
    return paragraph(
        "The contrasts average over the trial's covariates and over the random effects, so they "
        "hold both the direct effect on the event and any that passes through a marker. They are "
        "effects of being assigned to an arm only if the arms were randomised, or differ in "
        "nothing that matters but the model's covariates. A marker's mean is that of its "
        "measurements before any detection limit.{}",
        terminal if event and event.ends_visits else "",
    )


def _contrasts(report: Report, table: pd.DataFrame) -> Html:
    if table.empty:
        return Html()
    arms = report.read("tables/treatment_arms.csv")
    medians = arms.pivot(index=["quantity", "time"], columns="arm", values="q50")
    medians = medians.reindex(pd.MultiIndex.from_frame(table[["quantity", "time"]]))
    unit = report.study.data.time_unit
    cells = {
        "Quantity": [quantity_label(report.model, name) for name in table["quantity"]],
        unit.capitalize(): [
            f"{t:g}{' *' * x}" for t, x in table[["time", "extrapolated"]].to_numpy(object)
        ],
        **{f"On {arm}": medians[arm].map(number).to_list() for arm in arms["arm"].unique()},
        "Contrast": table["contrast"],
        "Difference": [interval(row) for _, row in table.iterrows()],
        "Margin": [f"{margin:g}" for margin in table["margin"]],
        "P(> margin)": table["p_above_margin"].map(probability).mask(table["sd"] == 0, BLANK),
        "P(< \N{MINUS SIGN}margin)": table["p_below_margin"]
        .map(probability)
        .mask(table["sd"] == 0, BLANK),
        "converged": table["converged"],
    }
    caption = f"Population contrasts from {report.primary}: medians and 95% intervals."
    if table["extrapolated"].any():
        caption += " * Beyond the trial's follow-up."
    return report.table(pd.DataFrame(cells), caption, _TABLE)


def coefficients(report: Report) -> Html:
    source, treatment = f"fits/{report.primary}/summary.csv", report.model.treatment
    summary = report.read(source)
    if treatment is None or summary.empty:
        return Html()
    names_arm = re.compile(rf"[.:(]`?{re.escape(treatment.column)}`?(?:$|[\[:) ])")
    rows = summary[[bool(names_arm.search(name)) for name in summary["parameter"]]]
    cells = {
        "Conditional coefficient": rows["parameter"],
        "Median (95% interval)": [interval(row) for _, row in rows.iterrows()],
        "converged": report.concludes,
    }
    return report.table(
        pd.DataFrame(cells),
        "The arm's conditional coefficients, which are not the treatment's effect on the "
        "population. Each holds a subject's random effects fixed, and one in the event model also "
        "holds fixed whatever the event takes from the markers.",
        source,
    )


def arms(report: Report) -> Html:
    if report.model.treatment is None:
        return Html()
    captions = {
        "baseline": "The arms at baseline: counts (percentages) and means (SDs). A first "
        "measurement beyond a limit counts as the limit.",
        "follow_up": "Follow-up and dropout by arm: counts (percentages) and means (SDs).",
    }
    tables = [_by_arm(report, f"tables/{name}.csv", caption) for name, caption in captions.items()]
    assumption = paragraph(
        "Missed visits and dropout are taken to be at random: they may depend on the covariates "
        "and on values already measured, but not on unmeasured ones or the random effects.{} The "
        "data cannot confirm this, and it matters most where the arms differ in dropout.",
        " Only the loss of visits through the event itself is modelled."
        if report.model.event and report.model.event.ends_visits
        else "",
    )
    return join([*tables, assumption])


def _by_arm(report: Report, source: str, caption: str) -> Html:
    if (table := report.read(source)).empty:
        return Html()

    def cell(row: pd.Series) -> str:
        if row["term"] == "Subjects":
            return f"{row['count']:,.0f}"
        if pd.notna(row["share"]):
            return f"{row['count']:,.0f} ({row['share']:.0%})"
        return f"{number(row['mean'])} ({number(row['sd'])})"

    wide = table.assign(cell=table.apply(cell, axis=1)).pivot(
        index="term", columns="arm", values="cell"
    )
    wide = wide.loc[table["term"].unique(), table["arm"].unique()]
    return report.table(wide.rename_axis(index="").reset_index(), caption, source)
