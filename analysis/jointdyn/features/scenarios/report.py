"""How each conclusion moves when the primary model is changed in one respect."""

import pandas as pd

from jointdyn.assessment.wording import CHANGES, HOLDS, REVERSES, measure_name
from jointdyn.features.scenarios.section import PRIMARY, scenarios
from jointdyn.files import read_json
from jointdyn.report.approach import approach_in_words
from jointdyn.report.findings import as_shown, verdict_text
from jointdyn.report.page import Report
from jointdyn.report.text import (
    BLANK,
    Html,
    bullets,
    code,
    counted,
    fixed,
    folded,
    interval,
    join,
    paragraph,
    probability,
    series,
    warning,
    whole,
)

SCENARIOS = "tables/scenarios.csv"


def in_brief(report: Report) -> Html:
    """For the findings, which should not be read without it."""
    table = report.read(SCENARIOS)
    if table.empty or (judged := table[table["movement"].notna()]).empty:
        return Html()
    moved = judged[judged["movement"] != HOLDS].groupby("conclusion", sort=False)
    changes = series(f"the verdict on {name} changes in {len(rows)}" for name, rows in moved)
    missed = table["scenario"][~table["converged"]].nunique()
    return paragraph(
        'Among the <a href="#scenarios">{}</a>, {}.{}',
        counted(judged["scenario"].nunique(), "converged scenario"),
        changes or "no verdict changes",
        f" Another {missed} failed or did not converge." if missed else "",
    )


def section(report: Report) -> Html:
    if not (stated := scenarios(report.study)):
        return Html()
    if (table := report.read(SCENARIOS)).empty:
        return warning("The scenarios could not be tabulated. The logs say why.")
    lead = paragraph(
        "Each scenario changes the primary model, {}, in one respect, and fits it again. A shift "
        "is that of the posterior mean, in the primary fit's posterior SDs. Scenarios show what a "
        "conclusion leans on. They are not ranked, and some are fits to other data.",
        code(report.primary),
    )
    approaches = {
        scenario.study.approach: approach_in_words(
            scenario.study, read_json(report.results / path)["facts"]
        )
        for name, scenario in reversed(stated.items())
        if scenario.study.approach != report.model.approach
        and report.has(path := f"scenarios/{name}/model.json")
    }
    caption = (
        "Each conclusion in each scenario: medians and 95% intervals. An estimate on another scale "
        "than the primary fit's is in the table only."
    )
    return join(
        [
            lead,
            _notices(table),
            _statements(table),
            report.figure("scenarios", caption),
            *reversed(approaches.values()),
            _listing(report, table),
            folded("Every estimate", _estimates(report, table)),
        ]
    )


def _names(rows: pd.DataFrame) -> Html:
    return series(map(code, rows["scenario"].unique()))


def _notices(table: pd.DataFrame) -> Html:
    text = "{}: {}. Such scenarios are marked †, and say nothing for or against a conclusion."
    others = table[table["scenario"] != PRIMARY]
    return join(
        warning(text, status.capitalize(), _names(rows))
        for status in ("not converged", "failed")
        if len(rows := others[others["status"] == status])
    )


def _statements(table: pd.DataFrame) -> Html:
    own, others = table[table["scenario"] == PRIMARY], table[table["scenario"] != PRIMARY]
    if not own["converged"].all():
        return paragraph("The primary fit has no conclusion, so none can be said to move.")
    others = others[others["converged"]]
    return bullets(_statement(row, others) for _, row in own.dropna(subset="conclusion").iterrows())


def _statement(primary: pd.Series, others: pd.DataFrame) -> Html:
    rows = others[others["conclusion"] == primary["conclusion"]]
    verdict = f": {verdict_text(primary)}" if pd.notna(primary["verdict"]) else ""
    sentences = [
        Html("<b>{}{}.</b> The {} is {}.").format(
            primary["conclusion"], verdict, measure_name(primary["scale"]), _estimate(primary)
        ),
        *_verdicts(rows[rows["movement"].notna()]),
    ]
    if len(alike := rows[rows["shift_in_sd"].notna()]):
        most = alike.loc[alike["shift_in_sd"].abs().idxmax()]
        sentences.append(
            Html("The estimate moves most with {}, to {}: a shift of {}.").format(
                code(most["scenario"]), _estimate(most), fixed(most["shift_in_sd"])
            )
        )
    sentences += [
        Html("With {} it is on another scale: the {} is {}.").format(
            code(row["scenario"]), measure_name(row["scale"]), _estimate(row)
        )
        for _, row in rows[rows["comparable"].eq(False)].iterrows()
    ]
    if len(without := others[~others["scenario"].isin(rows["scenario"])]):
        sentences.append(Html("It is not estimated with {}.").format(_names(without)))
    return join(sentences, " ")


def _verdicts(judged: pd.DataFrame) -> list[Html]:
    if judged.empty:
        return []
    held, count = (judged["movement"] == HOLDS).sum(), counted(len(judged), "scenario")
    found = [Html("The verdict holds in {} of {}.").format(held, count)]
    changed = judged[judged["movement"] == CHANGES]
    words = [verdict_text(row) for _, row in changed.iterrows()]
    for verdict, rows in changed.assign(words=words).groupby("words", sort=False):
        found.append(Html("It is {} with {}.").format(verdict, _names(rows)))
    if len(turned := judged[judged["movement"] == REVERSES]):
        found.append(
            Html("<b>The opposite direction is supported</b> with {}.").format(_names(turned))
        )
    return found


def _estimate(row: pd.Series) -> str:
    return interval(as_shown(row))


def _listing(report: Report, table: pd.DataFrame) -> Html:
    rows = table.drop_duplicates("scenario")
    cells = {
        "Scenario": rows["scenario"],
        "Changes": rows["changes"],
        "Data": rows["same_data"].map({True: "same", False: "other"}),
        "Status": rows["status"],
        "R-hat": rows["max_r_hat"].map(lambda r_hat: fixed(r_hat, 3)),
        "ESS": rows[["min_ess_bulk", "min_ess_tail"]].min(axis=1).map(whole),
        "Divergences": rows["divergences"].map(whole),
        "converged": rows["converged"],
    }
    caption = (
        "The scenarios, each with its highest R-hat and lowest bulk or tail ESS. Data are those "
        "that the likelihood is of, against the primary fit's."
    )
    return report.table(pd.DataFrame(cells), caption, SCENARIOS)


def _estimates(report: Report, table: pd.DataFrame) -> Html:
    tables = []
    for conclusion, rows in table.groupby("conclusion", sort=False):
        cells = [
            {
                "Scenario": row["scenario"],
                "Estimate (95%)": _estimate(row)
                + ("" if row["comparable"] else f", as the {measure_name(row['scale'])}"),
                "P(direction)": probability(row["p_direction"]),
                "Shift": fixed(row["shift_in_sd"]),
                "SD over primary's": fixed(row["sd_over_primary"], 2),
                "Verdict": verdict_text(row) if pd.notna(row["verdict"]) else BLANK,
                "converged": row["converged"],
            }
            for _, row in rows.iterrows()
        ]
        caption = f"{conclusion}: the {measure_name(rows['scale'].iloc[0])}."
        tables.append(report.table(pd.DataFrame(cells), caption, SCENARIOS))
    return join(tables)
