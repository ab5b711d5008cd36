import re
import subprocess
import sys

import pytest

from jointdyn.cli.app import main
from jointdyn.shipped import shipped


@pytest.fixture
def jointdyn(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(arguments))
        return stop.value.code, *capsys.readouterr()

    return call


def test_help_and_version(jointdyn):
    code, out, _ = jointdyn("--help")
    assert code == 0 and all(f"  {command} " in out for command in ("init", "check", "run"))
    out = subprocess.check_output([sys.executable, "-m", "jointdyn", "--version"], text=True)
    assert re.fullmatch(r"jointdyn \d+\.\d+\S*\n", out)


def test_init_then_check_in_a_path_with_spaces(jointdyn):
    code, out, _ = jointdyn("init", "my trial", "--like", "example")
    assert code == 0 and "jointdyn check 'my trial/study.yaml'" in out
    code, out, _ = jointdyn("check", "my trial/study.yaml")
    assert code == 0 and "'placebo' 50 (reference)" in out
    assert re.fullmatch("data digest: [0-9a-f]{64}", out.splitlines()[-1])


def test_init_overwrites_nothing(jointdyn, tmp_path):
    (tmp_path / "example.csv").write_text("mine")
    code, _, error = jointdyn("init", ".", "--like", "example")
    assert code == 1 and "example.csv exists" in error
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("folder", [".", "absent/.."])
@pytest.mark.parametrize("link", [False, True])
def test_no_command_writes_over_or_through_a_file(jointdyn, tmp_path, folder, link):
    mine = tmp_path / "study.yaml"
    mine.symlink_to("elsewhere") if link else mine.write_text("mine")
    for arguments in (
        ["init", folder],
        ["simulate", str(shipped("config/default.yaml")), "--out", folder],
        ["predict", "fit", "new.csv", "--out", folder],
    ):
        code, _, error = jointdyn(*arguments)
        assert code == 1 and "left as it is" in error
    assert list(tmp_path.iterdir()) == [mine] and (link or mine.read_text() == "mine")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "absent.yaml"], "absent.yaml: cannot read the study file"),
        (["run", "absent.yaml"], "absent.yaml: cannot read the study file"),
        (["run", "--cores", "2", "study.yaml"], "give the study file first"),
        (["init", "x", "--like", "a5505"], "Did you mean 'a5055'?"),
        (["init", "file/x", "--like", "pbc"], "Not a directory"),
    ],
)
def test_errors_are_one_line(jointdyn, tmp_path, arguments, words):
    (tmp_path / "file").touch()
    code, _, error = jointdyn(*arguments)
    assert code == 1 and words in error and error.count("\n") == 1


def test_run_hands_its_options_to_snakemake_and_returns_its_code(jointdyn, monkeypatch):
    calls = []
    monkeypatch.setattr("jointdyn.pipeline.launch.launch", lambda *given: calls.append(given) or 3)
    assert jointdyn("run", "a b.yaml", "-n", "--cores", "1", "-pk", "--config", "seed=2")[0] == 3
    ((study, options),) = calls
    assert (str(study), options) == (
        "a b.yaml",
        ["-n", "--cores", "1", "-pk", "--config", "seed=2"],
    )


def test_cells_cannot_act_on_the_terminal(jointdyn, tmp_path):
    jointdyn("init", ".", "--like", "example")
    study, table = tmp_path / "study.yaml", tmp_path / "example.csv"
    table.write_text(table.read_text().replace("001,", "\x1b[2J,"))
    study.write_text(re.sub("title: .*", r'title: "\\e[2J"', study.read_text()))
    code, out, _ = jointdyn("check", "study.yaml")
    assert code == 0 and "\x1b" not in out and "\\x1b[2J" in out
