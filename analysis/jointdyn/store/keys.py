"""What a job's key is made of: its code and its packages, found without importing them."""

import ast
import hashlib
import json
import platform
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from jointdyn.shipped import shipped

_LIBRARY = Path(__file__).resolve().parents[1]
_CODE = (".py", ".jinja", ".css", ".html")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)

# What a package computes with. Its whole list of requirements would refit a model for a new
# version of a progress bar, and would miss the optional engines.
_BENEATH = {
    "arviz": ("arviz_base", "arviz_stats"),
    "arviz_base": ("xarray",),
    "arviz_plots": ("arviz_stats", "matplotlib"),
    "arviz_stats": ("scipy", "xarray"),
    "matplotlib": ("numpy",),
    "numba": ("llvmlite", "numpy"),
    "pandas": ("numpy", "pyarrow"),
    "pymc": ("pytensor", "xarray"),
    "pytensor": ("numba", "scipy"),
    "scipy": ("numpy",),
    "xarray": ("h5netcdf", "h5py", "pandas"),
}
_DISTRIBUTION = {
    "IPython": "ipython",
    "PIL": "pillow",
    "dateutil": "python_dateutil",
    "docx": "python_docx",
    "markdown_it": "markdown_it_py",
    "mpl_toolkits": "matplotlib",
    "yaml": "pyyaml",
}


@dataclass(frozen=True)
class Software:
    """code: the hash of each file. logic: one hash of them all, without comments and docstrings."""

    code: dict[str, str]
    logic: str
    packages: dict[str, str]


def digest(content: Any) -> str:
    """Mappings are not sorted, since their order means something in a study file."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def script_of(step: str) -> Path:
    return shipped(f"workflow/scripts/{step}.py")


def software(step: str) -> Software:
    """Of a step's script, and of every module that it imports, however indirectly."""
    waiting = [script_of(step)]
    if step == "report":
        waiting += [*shipped("reports").rglob("[!.]*.*"), *_LIBRARY.rglob("*.jinja")]
    code, logic, packages = {}, {}, set()
    while waiting:
        file = waiting.pop()
        top = _LIBRARY.parent if file.is_relative_to(_LIBRARY) else shipped()
        name = file.relative_to(top).as_posix()
        if name in code or file.suffix not in _CODE:
            continue
        source = file.read_bytes()
        code[name] = logic[name] = hashlib.sha256(source).hexdigest()
        if file.suffix != ".py":
            continue
        stripped, imports = _parse(source, Path(name).parent.parts)
        if not name.startswith("reports/"):  # A report's comments are its prose.
            logic[name] = stripped
        for module in imports:
            if not module.startswith("jointdyn"):
                packages.add(module.partition(".")[0])
            elif not module.startswith(__package__) and (found := _source(module)):
                waiting.append(found)
    versions = _versions(packages - sys.stdlib_module_names)
    return Software(dict(sorted(code.items())), digest(sorted(logic.items())), versions)


def describe_platform() -> dict[str, str]:
    """What compiled code and its rounding depend on. It names no host and no user."""
    from llvmlite import binding

    return {
        "system": platform.system(),
        "machine": platform.machine(),
        "processor": binding.get_host_cpu_name(),
        "libc": " ".join(platform.libc_ver()).strip(),
        "python": platform.python_version(),
    }


@cache
def _source(module: str) -> Path | None:
    stem = _LIBRARY.parent.joinpath(*module.split("."))
    # Comparing names tells a module from a class, also where the file system ignores case.
    candidates = (stem.with_suffix(".py"), stem / "__init__.py")
    return next((f for f in candidates if f.is_file() and f in f.parent.iterdir()), None)


@cache
def _parse(source: bytes, package: tuple[str, ...]) -> tuple[str, list[str]]:
    """The hash of what a module does, and its imports, those inside functions too."""
    modules, tree = [], ast.parse(source)
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            parent = ".".join(filter(None, (*start, node.module)))
            names = [f"{parent}.{alias.name}" for alias in node.names]
            modules += [name if _source(name) else parent for name in names]
        elif isinstance(node, _DOCUMENTED) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
        waiting += (c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.expr))
    return digest(ast.dump(tree, annotate_fields=False)), modules


def _versions(packages: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {"python": "{}.{}".format(*sys.version_info)}
    waiting = [_DISTRIBUTION.get(name, name) for name in packages]
    while waiting:
        name = waiting.pop()
        if name not in found:
            found[name] = _version(name)
            waiting += _BENEATH.get(name, ())
    return dict(sorted(found.items()))


@cache
def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "absent"
