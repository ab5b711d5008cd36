"""Where the libraries keep compiled code, fonts, downloads and Snakemake's sources."""

import os
from pathlib import Path

from jointdyn.errors import InputError


def require_caches() -> None:
    """Call this before PyTensor, matplotlib or Snakemake starts. Child processes inherit it.

    Numba, matplotlib, pooch and Snakemake follow XDG_CACHE_HOME. What the libraries would write
    elsewhere in a home that cannot be written is sent there too, so one variable is the remedy.
    """
    home = Path(os.path.expanduser("~"))  # noqa: PTH111, since Path's raises for a nameless user
    cache = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache").absolute()
    for folder in (cache / "snakemake", cache / "numba"):
        if not _is_writable(folder):
            raise InputError(
                f"{folder} cannot be written, and jointdyn keeps compiled code and other caches "
                "there or beside it. Set the environment variable XDG_CACHE_HOME to a folder of "
                "your own that you can write to. On a cluster, every node must see it."
            )
    if not _is_writable(home / ".pytensor"):
        flags = os.environ.get("PYTENSOR_FLAGS", "")
        if "base_compiledir" not in flags:
            os.environ["PYTENSOR_FLAGS"] = f'base_compiledir="{cache / "pytensor"}",{flags}'
    if not _is_writable(Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "matplotlib")):
        os.environ.setdefault("MPLCONFIGDIR", str(cache / "matplotlib"))


def _is_writable(folder: Path) -> bool:
    """Whether it can be written to, or else created."""
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
