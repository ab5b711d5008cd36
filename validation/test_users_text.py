"""Cells, ids, column names and paths stay text through a whole run."""

import csv
import subprocess
import sys

import pandas as pd
import yaml
from docx import Document

from jointdyn.shipped import shipped

TAG = "<script>x()</script>"
LEVEL = f"=1+1 {TAG} $\\bad{{$"
COLUMN = f"@psa {TAG} $\\bad{{$"
COVARIATE = "=age <u>$_$</u>"
COMMAND = "$(touch ran); 'a"


def test_text_stays_text(tmp_path):
    folder = tmp_path / COMMAND
    folder.mkdir()
    table = pd.read_csv(shipped("config/example.csv"), dtype=str)
    table["patient"] = f"=2+2 {TAG} $\\bad{{$ " + table["patient"]
    table = table.replace({"arm": {"active": LEVEL}})
    table = table.rename(columns={"psa": COLUMN, "age": COVARIATE})
    table.to_csv(folder / f"{COMMAND}.csv", index=False)
    study = yaml.safe_load(shipped("config/example.yaml").read_text())
    study["title"] = TAG
    study["data"] |= {"visits": f"{COMMAND}.csv", "levels": {"arm": ["placebo", LEVEL]}}
    study["markers"][0]["value"] = COLUMN
    study["event"]["covariates"] = f"arm + `{COVARIATE}`"
    study["treatment"] = {"column": "arm", "reference": "placebo", "times": [12]}
    study["labels"] = {"psa": f"{COLUMN} ($^$)", "event": LEVEL, COVARIATE: COLUMN}
    study["labels"]["arm"] = {"label": COVARIATE, "levels": {"placebo": f"_{COLUMN}"}}
    (folder / f"{COMMAND}.yaml").write_text(yaml.safe_dump(study))

    command = [sys.executable, "-m", "jointdyn", "run", f"{COMMAND}.yaml"]
    subprocess.run(command, cwd=folder, check=True)

    results = folder / "results" / "example"
    assert (results / "tables/treatment.csv").exists()
    assert not list(tmp_path.rglob("ran"))
    report = (results / "report.html").read_text(encoding="utf-8")
    assert TAG not in report and "<u>" not in report
    assert "&lt;script&gt;x()" in report
    word = " ".join(
        paragraph.text for paragraph in Document(results / "manuscript.docx").paragraphs
    )
    assert f"{COLUMN} ($^$) was modelled" in word and f"Time to {LEVEL} followed" in word
    for path in results.rglob("*.csv"):
        with path.open(newline="", encoding="utf-8") as stream:
            formulas = [c for row in csv.reader(stream) for c in row if c.startswith(("=", "@"))]
        assert not formulas, path
