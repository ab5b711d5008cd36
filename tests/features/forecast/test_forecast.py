"""One real forecast, by dates, from its tables to its section of the report."""

import numpy as np
import pandas as pd
import pytest
from known_fit import provenance_of
from running_trial import event_dates, study_of, whole_trial

import jointdyn
from jointdyn.features.forecast.figures import write_figures
from jointdyn.features.forecast.projection import write_tables
from jointdyn.features.forecast.report import forecast_sections
from jointdyn.report.page import Report

VISITS, SUBJECTS = whole_trial(4, size=80)
DAYS = (SUBJECTS["randomised"] * 365.25 / 12).round()
DATED = SUBJECTS.assign(randomised=pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D"))
STUDY = study_of(
    cutoff="2021-07-01",
    times=["2021-07-01", "2022-07-01"],
    events=[3, 35, 80],
    enrol={"subjects": 80},
    success={"events": 35},
) | {"labels": {"arm": {"levels": {"new": "<new>"}}}}


@pytest.fixture(scope="module")
def fit():
    return jointdyn.fit(STUDY, VISITS, DATED, cores=1, compare=False)


@pytest.fixture(scope="module")
def found(fit):
    return jointdyn.forecast(STUDY, VISITS, DATED, fit=fit)


def test_the_table_has_one_row_for_each_question(found):
    assert list(found.table) == ["quantity", "time", "mean", "q2.5", "q50", "q97.5"]
    table = found.table.fillna({"time": ""}).set_index(["quantity", "time"])
    assert table.index.is_unique
    dates = event_dates(SUBJECTS.assign(randomised=DAYS * 12 / 365.25))
    assert (table.loc["events", "2021-07-01"] == (dates <= 547 * 12 / 365.25).sum()).all()
    assert table.loc["time_of_event(3)", ""].isna().all()
    assert table.loc["time_of_event(80)", ""]["q50"] == np.inf
    # The count by a date and the date of a count are two readings of the same futures.
    reached = table.loc["reached(35)", "2022-07-01"]["mean"] >= 0.5
    assert reached == (table.loc["events", "2022-07-01"]["q50"] >= 35)
    assert reached == (table.loc["time_of_event(35)", ""]["q50"] <= 365 * 12 / 365.25)
    assert found.models.groupby("model").size().to_dict() == dict.fromkeys(
        ("joint", "without_markers"), len(table)
    )


def test_a_fit_of_another_cut_is_refused(fit):
    later = STUDY | {"forecast": STUDY["forecast"] | {"cutoff": "2021-06-25"}}
    with pytest.raises(jointdyn.InputError, match="this cutoff"):
        jointdyn.forecast(later, VISITS, DATED, fit=fit)


def test_the_report_words_the_tables(found, tmp_path):
    write_tables(found, found.study, tmp_path)
    write_figures(found.study, tmp_path, tmp_path)
    sections = forecast_sections(Report(found.study, tmp_path, provenance_of(tmp_path)))
    page = sections.in_brief() + sections.section() + sections.methods()
    count = found.table.query("quantity == 'events'").iloc[-1]
    assert f"The forecast for 1 July 2022 is {count['q50']:.0f} ({count['q2.5']:.0f} to" in page
    for words in ("favours &lt;new&gt; over control", "already reached", "if ever", "<img"):
        assert words in page
