import ast
import os
import subprocess
import sys

import pytest
from numba.core.caching import IndexDataCacheFile

from jointdyn.inference.backend import jit
from jointdyn.shipped import shipped

# What PyTensor's documentation gives to those who write models and their own operations.
PUBLIC = {"pytensor"} | {
    f"pytensor.{module}" for module in ("tensor", "scalar", "gradient", "graph", "graph.replace")
}
LIBRARIES = ("pytensor", "numba")


def private_names(source):
    """Imports from inner modules, and attributes that lead to one or start with an underscore."""
    nodes, aliases = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            aliases |= {name.asname or name.name: prefix + name.name for name in node.names}
    used = set(aliases.values())
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if first in aliases and "(" not in rest:
                used.add(f"{aliases[first]}.{rest}")
    allowed = PUBLIC | {"pytensor.tensor.linalg", "pytensor.tensor.special"}
    return {
        name
        for name in used - allowed
        if name.startswith(LIBRARIES) and (name.rpartition(".")[0] not in allowed or "._" in name)
    }


def test_private_names_are_used_in_the_backend_alone():
    backend = shipped("analysis/jointdyn/inference/backend")
    files = [file for top in ("analysis", "workflow") for file in shipped(top).rglob("*.py")]
    found = {file: private_names(file.read_bytes()) for file in files}
    assert {file.parent for file, names in found.items() if names} == {backend}, found


@pytest.mark.parametrize(
    "source",
    [
        "import numba",
        "from pytensor.link.numba.cache import NUMBA_CACHE_PATH",
        "import pytensor; pytensor.compile.mode.get_mode",
        "import pytensor.tensor as pt; pt._shared",
    ],
)
def test_each_way_to_a_private_name_is_seen(source):
    assert private_names(source)


def test_writers_that_race_leave_each_processor_its_own_code(tmp_path):
    old, new, reader = (IndexDataCacheFile(str(tmp_path), "f-1.py312", "source") for _ in range(3))
    write = old._open_for_write

    def overtaken(path):
        """The other node does all of its saving just before each write of this one."""
        new.save("new processor", "new code")
        return write(path)

    old._open_for_write = overtaken
    old.save("old processor", "old code")
    found = [reader.load(f"{age} processor") for age in ("old", "new", "third")]
    assert found == ["old code", "new code", None]


def test_edited_or_flushed_code_is_not_served(tmp_path):
    before, after = (IndexDataCacheFile(str(tmp_path), "f-1.py312", stamp) for stamp in "ab")
    before.save("key", "old code")
    assert after.load("key") is None
    after.save("key", "new code")
    assert (before.load("key"), after.load("key")) == (None, "new code")
    after.flush()
    assert after.load("key") is None


def test_another_process_reuses_a_kernel_unless_its_processor_differs(tmp_path):
    script = (
        "from jointdyn.model.kernels import log_normal_cdf as f\n"
        "f(0.0), print(len(f.stats.cache_hits))"
    )

    def hits(**variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | variables
        return int(subprocess.check_output([sys.executable, "-c", script], env=environment))

    assert [hits(), hits(NUMBA_CPU_NAME="generic"), hits()] == [0, 0, 1]
    assert IndexDataCacheFile.load.__module__ == jit.__name__
