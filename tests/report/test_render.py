"""Whole reports, from stored fits to the page."""

import re
import shutil
from html.parser import HTMLParser
from unittest import mock

import pandas as pd
import pytest
from docx import Document
from known_fit import COMPETING, LINEAR, provenance_of, run_steps, study_of
from manual import blocks

from jointdyn.assessment.tables import read_table
from jointdyn.errors import InputError
from jointdyn.report.page import Report
from jointdyn.report.render import render, write_report
from jointdyn.shipped import shipped
from jointdyn.study.findings import Findings, Published
from jointdyn.study.variants import override

HIV = shipped("config/default.yaml").read_text()
THREE = {"variants": {"copy": {name: {} for name in "abc"}}, "primary": "b"}
TITLE = "<script>alert({title})</script> & co"
ODD = "<u>{0}$^$</u>"


class Page(HTMLParser):
    def __init__(self, results):
        super().__init__()
        self.results, self.tags, self.pieces = results, [], []
        self.html = (results / "report.html").read_text(encoding="utf-8")
        self.feed(self.html)
        self.text = re.sub(r"\s+", " ", "".join(self.pieces))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)

    def values(self, attribute):
        return [found[attribute] for _, found in self.tags if attribute in found]

    @property
    def figures(self):
        return {
            name.removeprefix("figure-") for name in self.values("id") if name.startswith("figure-")
        }


def run(folder, study, fates=None, **options):
    levels = run_steps(study, folder, fates, **options)
    page = Page(folder)
    page.levels, page.study = levels, study
    return page


@pytest.fixture(scope="module")
def hiv(tmp_path_factory):
    study = study_of(
        HIV.replace("standardise: true", "standardise: true\n    courses: []"), **THREE
    )
    return run(tmp_path_factory.mktemp("hiv"), study, {"a": "unconverged", "c": "failed"})


@pytest.fixture(scope="module")
def competing(tmp_path_factory):
    labels = {"flare": f"{ODD} ($x^$)", "death": {"label": f"={ODD}"}, "arm": {"label": ODD}}
    study = study_of(COMPETING, subjects=80, title=TITLE, labels=labels)
    return run(tmp_path_factory.mktemp("competing"), study)


@pytest.fixture(params=["hiv", "competing"])
def page(request):
    return request.getfixturevalue(request.param)


def test_the_page_is_whole_and_needs_no_network(page):
    assert all(source.startswith("data:image/png") for source in page.values("src"))
    for link in page.values("href"):
        found = link[1:] in page.values("id") if link[0] == "#" else (page.results / link).is_file()
        assert found or link == "manifest.json"
    assert not re.search(r"\bnan\b|<NA>|\bNone\b|WORD\d|href|&\w+;|\\[a-z]{3}", page.text)
    assert "#sensitivity-to-the-priors" in page.html.partition('id="reporting-checklist"')[2]
    assert {tag for tag, _ in page.tags} >= {"math", "table"}


def test_every_figure_is_shown_with_its_three_files(page):
    assert set(page.levels) == {
        f"figures/{name}.{kind}" for name in page.figures for kind in ("png", "pdf", "csv")
    }
    assert set(page.levels) <= set(page.values("href"))


def test_every_table_and_caption_says_that_it_is_simulated(page):
    for path in [*page.results.glob("[tf]*/**/*.csv"), page.results / "comparison.csv"]:
        assert path.name == "summary.csv" or read_table(path)["simulated"].all()
    assert page.html.count("<figcaption>") == page.html.count("(simulated data).</b>")


def test_the_hiv_report(hiv):
    listed = {
        "trajectories",
        "distributions",
        "individual_fits-viral",
        "observed_fitted",
        "residual_qq",
    }
    listed |= {"decay_rates-viral", "survival", "forest", "ranks", "recovery"}
    assert "skew_laws" not in hiv.figures
    assert hiv.figures >= listed | {"prior_predictive", "posterior_predictive", "sensitivity"}
    assert "Supported: CD4 count is associated with the first-phase decay rate." in hiv.text
    assert "half-life of 3.1" in hiv.text and "keeps the phases apart" in hiv.text
    assert "decay-rates-of-viral-load" in hiv.values("id")
    assert "#decay-rates-of-viral-load" in hiv.values("href")
    assert not re.search("Huang|Borne out|reconstruction|published", hiv.text)


def as_published(study, visits="trial.csv"):
    """The same results, as those of a study that asks for the published findings."""
    published = Published(paper="huang_hu_dagne_2014", cd4="cd4", viral="viral")
    changes = {"findings": Findings(published=published)}
    changes["data"] = study.data.model_copy(update={"visits": visits})
    return study.model_copy(update=changes)


def test_only_real_data_bear_out_a_published_finding(hiv, tmp_path):
    write_report(as_published(hiv.study), hiv.results, provenance_of(hiv.results), tmp_path)
    text = Page(tmp_path).text
    assert "first-phase decay rate. Borne out." in text and "CD4 slope. Borne out." in text
    assert "reconstruction of that of Huang" in text
    simulated = as_published(hiv.study, "simulated")
    write_report(simulated, hiv.results, provenance_of(hiv.results), tmp_path)
    text = Page(tmp_path).text
    assert "so none is tested" in text and not re.search("Huang|Borne out", text)


def test_another_marker_does_not_stand_in_for_cd4(hiv, tmp_path):
    results = shutil.copytree(hiv.results, tmp_path / "copy")
    table = read_table(results / "tables/findings.csv")
    other = table[table["term"] == "cd4"].assign(term="cd8", parameter="viral.log_rate1:cd8")
    table.loc[table["term"] == "cd4", "verdict"] = "inconclusive"
    pd.concat([other, table]).to_csv(results / "tables/findings.csv", index=False)
    write_report(as_published(hiv.study), results, provenance_of(results), results)
    text = Page(results).text
    assert "Supported: cd8" in text
    assert "first-phase decay rate. Not settled: the verdict is inconclusive." in text


def test_the_second_published_finding_can_fail(hiv, tmp_path):
    results = shutil.copytree(hiv.results, tmp_path / "copy")
    table = read_table(results / "tables/findings.csv")
    for verdict, inside, answer in (
        ("inconclusive", 0.6, "Not settled."),
        ("supported", 0.3, "Not settled."),
        ("supported", 0.01, "Contradicted."),
    ):
        table.loc[table["term"] == "cd4.time", ["verdict", "p_negligible"]] = [verdict, inside]
        table.to_csv(results / "tables/findings.csv", index=False)
        write_report(as_published(hiv.study), results, provenance_of(results), results)
        assert f"CD4 slope. {answer}" in Page(results).text


def test_other_reports_say_nothing_of_hiv(competing):
    assert not re.search("Huang|decay|half-life", competing.text)
    assert {"survival", "baseline_hazards"} <= competing.figures


def test_users_text_stays_text(competing):
    assert TITLE in competing.text and "arm[new<b>$x^$]" in competing.text
    assert "<script" not in competing.html and "new<b>" not in competing.html
    assert f"starting level of {ODD} is associated with the hazard of ={ODD}." in competing.text
    assert "<u>" not in competing.html
    assert not [path for path in competing.results.rglob("*.csv") if ODD in path.read_text()]


def test_the_word_file_has_the_methods_and_the_pages_own_numbers(competing, tmp_path):
    document = Document(competing.results / "manuscript.docx")
    text = "\n".join(paragraph.text for paragraph in document.paragraphs)
    assert text.startswith(f"{TITLE} (simulated data)\nSimulated data.")
    assert f"{ODD} ($x^$) was modelled by a generalised linear mixed model with a" in text
    assert f"fixed effects for the intercept, time and {ODD}, and normal random" in text
    assert "to the data of 80 subjects" in text and "allowing for delayed entry" in text
    assert "in 4 chains of 250 draws" in text and "not converge" not in text
    assert re.findall(r"(?m)^Table (\d)", text) == ["1", "2"]
    ratios, parameters = ([[c.text for c in row.cells] for row in t.rows] for t in document.tables)
    assert ratios[1][:3] == [f"={ODD}", f"{ODD}: new<b>$x^$", "against control"]
    assert ratios[1][4].startswith("0.67") and all(row[4] in competing.text for row in ratios)
    assert len(parameters) == 1 + len(read_table(competing.results / "tables/estimates.csv"))

    with mock.patch("time.time", return_value=1e9):
        write_report(competing.study, competing.results, provenance_of(competing.results), tmp_path)
    files = (folder / "manuscript.docx" for folder in (tmp_path, competing.results))
    assert len({file.read_bytes() for file in files}) == 1


def test_detail_folds_away_and_the_findings_do_not(competing):
    before, _, after = competing.html.partition("<details")
    assert "Supported:" in before and 'id="figure-forest"' in before
    assert competing.html.count("<details") == competing.html.count("</details>")
    assert '<div id="checks">' in after and 'href="#checks"' in before


def test_unconverged_and_failed_fits_are_marked_and_not_ranked(hiv):
    table = read_table(hiv.results / "comparison.csv").set_index("fit")
    assert table["status"].to_dict() == {"b": "converged", "a": "not converged", "c": "failed"}
    assert table["rank"].dropna().to_dict() == {"b": 1}
    assert table.loc[["a", "c"], ["elpd_diff", "model_probability"]].isna().all(axis=None)
    assert set(read_table(hiv.results / "tables/findings.csv").query("fit == 'a'")["verdict"]) == {
        "no conclusion"
    }
    for path in hiv.results.glob("[tf]*/*.csv"):
        if "fit" in (rows := read_table(path)):
            assert not rows["converged"][rows["fit"] == "a"].any()
    assert hiv.html.count(">a †</td>") >= 4 and ">a</td>" not in hiv.html


@pytest.mark.parametrize("fate", ["unconverged", "failed"])
def test_without_a_sound_primary_fit_there_is_no_conclusion(tmp_path, fate):
    study = study_of(LINEAR, subjects=30, **THREE)
    page = run(tmp_path, study, {"b": fate, "c": "failed"}, figures=False)
    assert "this report draws no conclusion" in page.html.partition('id="findings"')[0]
    assert "draws no conclusion" in Document(tmp_path / "manuscript.docx").paragraphs[2].text
    assert "Supported" not in page.text and ">supported<" not in page.html


def test_the_aggregate_files_alone_give_a_report_with_no_subject_in_it(hiv, tmp_path):
    results = shutil.copytree(hiv.results, tmp_path / "copy")
    for path in results.rglob("*.*"):
        if path.is_file() and b"sim-" in path.read_bytes() and path.match("figures/*.csv"):
            assert hiv.levels[path.relative_to(results).as_posix()] == "patient_level"
    for name, level in hiv.levels.items():
        if level == "patient_level":
            (results / name).unlink()
    write_report(hiv.study, results, provenance_of(hiv.results), results)
    page = Page(results)
    assert hiv.figures - page.figures == {
        "trajectories",
        "individual_fits-cd4",
        "individual_fits-viral",
        "observed_fitted",
    }
    assert "aggregate results only" in page.text
    times = pd.read_csv(results / "figures/survival.csv")["time"].unique()
    assert pd.Series(times).diff().round(9).nunique() == 1


def test_a_few_subjects_and_no_event(tmp_path):
    study = study_of(LINEAR, subjects=4)
    parameters = {name: x for name, x in study.simulation.parameters.items() if name[0] == "y"}
    changes = {"event": None, "y.courses": ["constant", "linear"]}
    page = run(tmp_path, override(study, changes | {"simulation.parameters": parameters}))
    assert "courses" in page.figures and "y-constant" in page.text
    assert read_table(tmp_path / "tables/courses.csv")["rank"].tolist() == [1, 2]
    assert read_table(tmp_path / "comparison.csv")["fit"].tolist() == ["main"]
    assert "has no association to judge" in page.text
    assert not {"the-event", "fit-to-the-event", "sensitivity-to-the-priors"} & set(
        page.values("id")
    )


def test_when_only_a_course_is_fitted_the_report_says_so(tmp_path):
    study = override(study_of(LINEAR, subjects=20), {"y.courses": ["linear"]})
    page = run(tmp_path, study, {"main": "failed"}, figures=False)
    assert "The primary fit, main, failed" in page.text and "y-linear" in page.text


def test_a_misspelt_finding_is_refused(tmp_path):
    study = study_of(LINEAR, subjects=20, findings={"parameters": {"y.tiem": 0.1}})
    with pytest.raises(InputError, match=r"Did you mean 'y\.time'"):
        run_steps(study, tmp_path)


def test_the_workflows_report_is_what_its_folder_gives_again(tiny_run):
    page = Page(tiny_run.results)
    assert all(
        (tiny_run.results / link).is_file() for link in page.values("href") if link[0] != "#"
    )
    assert render(Report.open(tiny_run.results), shipped("reports")) == page.html


def test_the_manuals_own_section(competing, tmp_path):
    sources = shutil.copytree(shipped("reports"), tmp_path / "reports")
    (sources / "templates/mine.html.jinja").write_text(blocks("extending.md", "jinja")[0])
    (sources / "report.py").write_text('# %%\nreport.template("mine").spreads()\n')
    results = competing.results
    html = render(Report(competing.study, results, provenance_of(results)), sources)
    count = len(read_table(results / "tables/estimates.csv"))
    assert f"has {count} parameters." in html and html.count("<tr>") == count + 1
