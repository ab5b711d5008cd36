"""Power against closed forms. validation/test_power.py has the same checks with more trials."""

import numpy as np
import pytest
from designs import stated_fit
from known_fit import provenance_of
from planned_trial import exponential_study, schoenfeld
from scipy import stats

import jointdyn
from jointdyn.assessment.tables import write_table
from jointdyn.features.power.figures import write_figures
from jointdyn.features.power.report import power_sections
from jointdyn.report.page import Report


def test_power_and_assurance_follow_schoenfelds_formula():
    laws = {"event.arm[new]": "normal(-0.4, 0.25)"}
    study = exponential_study(
        -0.4, subjects=[200, 100], events=[120, 60], uncertain=laws, trials=500
    )
    table = jointdyn.power(study).table.set_index(["measure", "subjects"])
    assert table["events"].tolist() == [60, 120, 60, 120]
    for (measure, _), row in table.iterrows():
        expected = schoenfeld(-0.4, row["events"], sd=0.25 * (measure == "assurance"))
        assert abs(row["share"] - expected) < 3.5 * row["share_mcse"]


def test_an_analysis_by_time_has_the_events_that_accrual_and_dropout_allow():
    study = exponential_study(0, subjects=[100], time=15, trials=400)
    [row] = jointdyn.power(study).table.to_dict("records")
    followed = np.linspace(3, 15, 1001)
    expected = 100 * np.mean(0.05 / 0.06 * -np.expm1(-0.06 * followed))
    assert row["events"] == pytest.approx(expected, abs=3.5 * 5 / np.sqrt(400))
    assert stats.binomtest(round(400 * row["share"]), 400, 0.025).pvalue > 0.001


def test_a_stored_fit_gives_its_median_to_power_and_its_draws_to_assurance():
    study = exponential_study(-0.3, subjects=[150], events=[100], trials=400)
    others = [{"event.arm[new]": x} for x in (-0.3, -0.3, -2)]
    fit = stated_fit(jointdyn.simulate(study), *others)
    study["data"] |= {"visits": "absent.csv"}
    study["simulation"]["parameters"] = {}
    table = jointdyn.power(study, fit=fit).table
    expected = np.array([1, 0.75]) * schoenfeld(-0.3, 100) + [0, 0.25]
    assert (abs(table["share"] - expected) < 3.5 * table["share_mcse"]).all()
    study["simulation"]["parameters"] = {"event.arm[new]": 1}
    assert jointdyn.power(study, fit=fit).table["share"].max() == 0
    study["simulation"]["covariates"]["arm"] = {"levels": {"control": 1, "newer": 1}}
    with pytest.raises(jointdyn.InputError, match="needs the `levels` 'control', 'new'"):
        jointdyn.power(study, fit=fit)


def test_each_arm_is_fitted_against_the_reference_and_reported(tmp_path):
    joint = {"count": 1, "batch": 1}
    study = exponential_study(-1.5, subjects=[150], events=[70], trials=100, joint=joint)
    study["simulation"]["covariates"]["arm"]["levels"]["worse"] = 1
    study["simulation"]["parameters"]["event.arm[worse]"] = 0.5
    found = jointdyn.power(study)
    table = found.table.set_index(["arm", "test"])
    assert table["events"].tolist() == [70] * 4
    assert (table.loc["new", "share"] > 0.8).all()
    assert (table.loc["worse", "share"] < 0.02).all()
    write_table(found.table, tmp_path / "tables" / "power.csv", found.study)
    write_figures(found.study, tmp_path, tmp_path)
    sections = power_sections(Report(found.study, tmp_path, provenance_of(tmp_path)))
    assert (
        "For worse, the joint model has a power of 0% (0% to 98%) with 150" in sections.in_brief()
    )
    assert "<img" in sections.section()


@pytest.mark.parametrize(
    ("power", "words"),
    [
        ({"events": [10, 20]}, "one number for each"),
        ({"events": [101]}, "more events than subjects"),
        ({"time": 6}, "at least `accrual`"),
        ({"uncertain": {"event.arm": "normal(0, 1)"}}, r"power.uncertain: .* 'event.arm\[new\]'"),
    ],
)
def test_a_plan_that_cannot_be_run_is_refused_by_the_check(power, words):
    with pytest.raises(jointdyn.InputError, match=words):
        jointdyn.check(exponential_study(0, subjects=[100], **power))
