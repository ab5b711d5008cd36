"""Editing the report: its notebook, its templates, and what they are kept from doing."""

import json
import shutil
import sys

import jupytext
import pytest
from jinja2 import UndefinedError
from known_fit import LINEAR, provenance_of, study_of

from jointdyn.files import write_json
from jointdyn.report.page import Report
from jointdyn.report.render import render
from jointdyn.shipped import shipped
from jointdyn.study.load import load_study
from jointdyn.study.variants import override

STUDY = study_of(LINEAR)


@pytest.fixture
def sources(tmp_path):
    return shutil.copytree(shipped("reports"), tmp_path / "reports")


def page_of(sources, *cells):
    """Of a folder with no results, and with these cells in place of the shipped ones."""
    if cells:
        (sources / "report.py").write_text("".join(f"# %%{cell}\n\n" for cell in cells))
    results = sources.parent / "results"
    return render(Report(STUDY, results, provenance_of(results)), sources)


def test_a_cell_shows_its_last_value_and_text_stays_text(sources, capsys):
    main = sys.modules["__main__"]
    page = page_of(
        sources,
        " [markdown]\n# ## Mine & yours\n# Some *words*.",
        "\nimport pandas as pd\nname = report.study.name\nf'<b>{name}'",
        "\npd.DataFrame({'arm': ['<i>']})",
        "\n['<u>', 1]",
        "\n'unseen';",
        " [markdown]\n# ## Empty",
        "\nreport.figure('absent', 'Caption.')",
    )
    assert '<a class="level2" href="#mine-yours">Mine &amp; yours</a>' in page
    assert "<em>words</em>" in page and "&lt;b&gt;linear" in page
    assert "<td>&lt;i&gt;</td>" in page and "<pre>[&#39;&lt;u&gt;&#39;, 1]</pre>" in page
    assert "unseen" not in page and "Empty" not in page
    assert sys.modules["__main__"] is main and capsys.readouterr().out == ""


def test_a_users_table_escapes_its_cells_titles_and_caption(sources):
    cells = "pd.DataFrame({'<a>': ['<b>', None], 'converged': [False, True]})"
    page = page_of(sources, f"\nimport pandas as pd\nreport.table({cells}, '<c>', '')")
    assert all(text in page for text in ("&lt;a&gt;</th>", "&lt;b&gt; †</td>", "&lt;c&gt;"))


@pytest.mark.parametrize(("code", "error"), [("1 / 0", ZeroDivisionError), ("1 +", SyntaxError)])
def test_a_cell_that_fails_stops_the_report_and_is_named(sources, code, error):
    with pytest.raises(error) as raised:
        page_of(sources, f"\n{code}")
    assert raised.value.__notes__ == [f"In this cell of report.py:\n{code}"]


def test_a_misspelt_name_in_a_template_is_an_error(sources):
    (sources / "templates/mine.html.jinja").write_text(
        "{% macro note() %}{{ report.study.titel }}{% endmacro %}"
    )
    with pytest.raises(UndefinedError, match="titel"):
        page_of(sources, "\nreport.template('mine').note()")


def test_a_part_speaks_through_the_template_that_is_named_for_it(sources):
    folder = sources / "templates/model/events"
    folder.mkdir(parents=True)
    for name in ("proportional_hazards", "general_hazard"):
        text = "{% macro limits(event) %}<li>" + name + " of {{ event.time }}</li>{% endmacro %}"
        (folder / f"{name}.html.jinja").write_text(text)
    page = page_of(sources)
    assert "<li>proportional_hazards of followed</li>" in page and "general_hazard" not in page


def test_cautions_come_before_the_findings_and_once_each(sources):
    for folder, cautions in (("data", ["Level <b> has none."]), ("data/2", ["Only here."])):
        path = sources.parent / "results" / folder / "cautions.json"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps({"cautions": ["In both.", *cautions]}))
    top = page_of(sources).partition('id="findings"')[0]
    assert "<b>Check the data.</b> Level &lt;b&gt; has none." in top
    assert "in <code>data/2</code>.</b> Only here." in top and top.count("In both.") == 1


@pytest.mark.parametrize("name", ["report", "replicates", "calibration"])
def test_each_source_opens_as_a_notebook_with_one_cell_of_parameters(name):
    cells = jupytext.read(shipped(f"reports/{name}.py")).cells
    [parameters] = [cell for cell in cells if "parameters" in cell.metadata.get("tags", ())]
    assert parameters.source.startswith("report = Report.open(")


def test_jupyter_shows_a_section_as_html(tmp_path):
    shown = Report(STUDY, tmp_path, {}).template("findings").limits()
    assert shown._repr_html_().startswith("<ul>") and (shown + shown)._repr_html_()


@pytest.mark.parametrize(
    ("approach", "words"),
    [
        ("joint", "declares one model, main."),
        ("separate", "gives the event no association with any marker."),
        ("two_step", "first fits cd4 alone"),
        ("naive", "Of the 1,003 visits that need a value: 1,000 observed and 3 carried forward."),
    ],
)
def test_the_model_section_says_how_a_fit_departs_from_the_joint_one(tmp_path, approach, words):
    study = override(load_study(shipped("config/default.yaml")), {"approach": approach})
    facts = {"cd4.sources": {"observed": 1000, "unused": 0, "carried forward": 3}}
    write_json(tmp_path / "fits/main/model.json", {"facts": facts})
    text = Report(study, tmp_path, provenance_of(tmp_path)).template("model").design().striptags()
    assert words in text and ("fit" in text) == (approach != "joint")
