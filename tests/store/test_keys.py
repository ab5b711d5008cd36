import subprocess
import sys

import pytest

from jointdyn.shipped import shipped
from jointdyn.store import keys as module
from jointdyn.store.keys import software

STEPS = sorted(script.stem for script in shipped("workflow/scripts").glob("*.py"))


def test_every_form_of_import_is_followed_and_nothing_else(tmp_path, monkeypatch):
    sources = {
        "__init__": "def everything():\n    import jointdyn.unused",
        "entry": "import os, scipy.stats\nfrom jointdyn.stage import whole\n"
        "def late():\n    if True:\n        from jointdyn.stage.named import Thing",
        "stage/__init__": "",
        "stage/whole": "from . import sibling\nfrom ..entry import late",
        "stage/sibling": "import yaml",
        "stage/named": "",
        "unused": "import matplotlib",
    }
    (tmp_path / "jointdyn" / "stage").mkdir(parents=True)
    for name, source in sources.items():
        (tmp_path / "jointdyn" / f"{name}.py").write_text(source)
    monkeypatch.setattr(module, "_LIBRARY", tmp_path / "jointdyn")
    monkeypatch.setattr(module, "script_of", lambda step: tmp_path / "jointdyn" / "entry.py")
    monkeypatch.setattr(module, "_source", module._source.__wrapped__)
    code, logic, packages = vars(software("step")).values()
    used = ["entry", "stage/named", "stage/sibling", "stage/whole"]
    assert list(code) == [f"jointdyn/{name}.py" for name in used]
    assert list(packages) == ["numpy", "python", "pyyaml", "scipy"]

    def logic_with(source):
        (tmp_path / "jointdyn/stage/named.py").write_text(source)
        return software("step").logic

    assert logic_with('"""What it is for."""\n\n# Why.\n') == logic
    plain = logic_with("def f():\n    return 'a'")
    assert logic_with("def f():\n    'Docs.'\n    return (\"a\")  # Why.") == plain != logic
    assert logic_with("def f():\n    return 'b'") != plain


@pytest.mark.parametrize("name", STEPS)
def test_every_package_of_a_step_is_found(name):
    code, _, packages = vars(software(name)).values()
    assert f"workflow/scripts/{name}.py" in code and len(code) > 10
    assert "absent" not in packages.values()


def test_a_fit_uses_no_later_stage():
    code, _, packages = vars(software("fit")).values()
    stages = {file.split("/")[1] for file in code}
    assert {"model", "inference"} <= stages
    assert not stages & {"assessment", "figures", "report", "simulation", "audit", "cli"}
    assert {"pymc", "pytensor", "numba", "llvmlite", "numpy"} <= packages.keys()
    assert "matplotlib" not in packages


def test_planning_imports_nothing_heavy(tmp_path):
    script = (
        "import sys; from snakemake.cli import parse_args, args_to_api;"
        "parser, args = parse_args(sys.argv[1:]);"
        # Snakemake's Slurm plugin has imported pandas by now. From here on, an import fails.
        "sys.modules |= dict.fromkeys(['pymc', 'pytensor', 'matplotlib', 'pandas']);"
        "assert args_to_api(args, parser)"
    )
    options = ["-n", "-s", shipped("Snakefile"), "--configfile", shipped("config/a5055.yaml")]
    command = [sys.executable, "-c", script, *options]
    assert "This was a dry-run" in subprocess.check_output(command, text=True, cwd=tmp_path)
    assert not (tmp_path / "results").exists()
