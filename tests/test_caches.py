"""A home that cannot be written. Here it lies under a file, which stops even root."""

import os
import subprocess
import sys

import pytest

from jointdyn.shipped import shipped

_SETTINGS = ("XDG_", "PYTENSOR", "NUMBA_CACHE", "MPL")
PYTHON = ["-c", "import jointdyn; jointdyn.load_study; jointdyn.simulate"]


@pytest.fixture
def homeless(tmp_path):
    (tmp_path / "file").touch()
    kept = {key: x for key, x in os.environ.items() if not key.startswith(_SETTINGS)}

    def python(*arguments, **variables):
        environment = kept | {"HOME": str(tmp_path / "file" / "home")} | variables
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False
        )

    return python


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_command_gives_one_line_with_the_remedy(homeless, tmp_path, command):
    ended = homeless("-m", "jointdyn", command, shipped("config/default.yaml"))
    [line] = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert str(tmp_path / "file" / "home") in line and "XDG_CACHE_HOME" in line
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_python_raises_the_same_message(homeless):
    assert "InputError" in (last := homeless(*PYTHON).stderr.splitlines()[-1])
    assert "XDG_CACHE_HOME" in last


def test_what_needs_no_cache_still_works(homeless):
    assert homeless("-m", "jointdyn", "--version").returncode == 0
    assert homeless("-m", "jointdyn", "init", "new").returncode == 0


def test_the_remedy_is_enough_for_every_library(homeless, tmp_path):
    cache = tmp_path / "my cache, too"
    script = PYTHON[1] + "; import arviz, matplotlib.pyplot, pymc, pytensor.link.numba.cache"
    ended = homeless("-c", script, XDG_CACHE_HOME=str(cache))
    assert (ended.returncode, ended.stderr) == (0, "")
    assert {"pytensor", "matplotlib"} <= {path.name for path in cache.iterdir()}
