"""A study given from Python, saved so that the command line can repeat its run."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import yaml

from jointdyn.data.formats import Request, from_frame
from jointdyn.data.grid import plain_name
from jointdyn.data.prepare import Given, used_columns
from jointdyn.data.sources import baseline_columns
from jointdyn.errors import InputError
from jointdyn.features.scenarios.section import every_fit
from jointdyn.files import atomic, read_json, sha256, write_json
from jointdyn.study.conditions import table_role
from jointdyn.study.parsing import validate
from jointdyn.study.schema import Study
from jointdyn.study.shareable import rewritten
from jointdyn.study.source import SIMULATED

# The hash of each file as it was written. Any other content is the user's.
_WRITTEN = ".written-by-jointdyn.json"


def save_inputs(study: Study, tables: Mapping[str, Given], folder: Path) -> Path:
    """Return the study file. Nothing changes if that would replace a file of the user's."""
    frames = {role: table for role, table in tables.items() if isinstance(table, pd.DataFrame)}
    paths = {
        role: folder / f"{role}.parquet" if isinstance(table, pd.DataFrame) else Path(table)
        for role, table in tables.items()
    }
    written = read_json(folder / _WRITTEN) if (folder / _WRITTEN).exists() else {}
    with ExitStack() as stack:
        targets = [folder / "study.yaml", *(paths[role] for role in frames)]
        new = {path: stack.enter_context(atomic(path)) for path in targets}
        new[targets[0]].write_text(_study_file(study, paths, folder), encoding="utf-8")
        for role, frame in frames.items():
            _used_part(frame, study).to_parquet(new[paths[role]], index=False)
        hashes = {path.name: sha256(scratch) for path, scratch in new.items()}
        for path in targets:
            own = (written.get(path.name), hashes[path.name])
            if path.is_symlink() or (path.exists() and sha256(path) not in own):
                raise InputError(
                    f"{path} is not as `jointdyn.run` left it, so it is not replaced. Move it, or "
                    "give the study another `name`."
                )
    write_json(folder / _WRITTEN, written | hashes)
    return targets[0]


def _study_file(study: Study, paths: Mapping[str, Path], folder: Path) -> str:
    def moved(key: str, text: str) -> str:
        role = table_role(key)
        if role not in paths and (not role or text == SIMULATED or text.startswith("dataset:")):
            return text
        path = paths.get(str(role), study.data.folder / Path(text).expanduser())
        return os.path.relpath(path.resolve(), folder.resolve())

    data = study.data.model_copy(update={role: role for role in paths})
    settings = rewritten(study.model_copy(update={"data": data}), moved)
    content = validate(settings).model_dump(mode="json", exclude_defaults=True)
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True)


def _used_part(frame: pd.DataFrame, study: Study) -> pd.DataFrame:
    studies = [study, *every_fit(study).values()]
    names = {plain_name(n) for s in studies for n in (*used_columns(s), *baseline_columns(s))}
    names |= {plain_name(name) for s in studies for name in s.data.levels}
    return from_frame(frame, Request("", "", names, encoding=study.data.encoding)).cells
