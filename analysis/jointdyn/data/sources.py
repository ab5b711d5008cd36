"""Which raw files a study reads, and what else its prepared trial depends on. No pandas here."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jointdyn.errors import InputError
from jointdyn.features.treatment.section import MOST_ARMS, names_column
from jointdyn.files import sha256
from jointdyn.study.formulas import centre_names, covariate_names, formula_names, read_formula
from jointdyn.study.messages import nearest
from jointdyn.study.schema import Study
from jointdyn.study.source import SIMULATED, TABLES
from jointdyn.study.syntax import Name, variables


@dataclass(frozen=True)
class RawFile:
    """A user's file has a `path`. A public trial has a `url` and a pinned `sha256` instead."""

    name: str
    path: Path | None = None
    url: str | None = None
    sha256: str | None = None


def _public(repository: str, commit: str, name: str, digest: str, folder: str = "data") -> RawFile:
    url = f"https://raw.githubusercontent.com/{repository}/{commit}/{folder}/{name}"
    return RawFile(name, url=url, sha256=digest)


DATASETS = {
    "a5055": _public(
        "wlwangNCKU/Data_and_Code_METR23",
        "08f2996ac3f1fe29808fdb38752d68223bbd846f",
        "A5055data.txt",
        "7ece899662fa98ec6c415c5472992b8d6a0bf028ebc25b500a7cae858eafd906",
    ),
    "actg315": _public(
        "cran/qrNLMM",
        "0b5e4dffbc3b8fbef101980fb41e9171add2358d",
        "HIV.txt.gz",
        "449c4cd898f2862108866aa51d1ed3eac326644baaad4549272feb1ad3c3432b",
    ),
    "aids": _public(
        "cran/JM",
        "f00e607e886bc7a3fdd95cf95277c6ae6807349e",
        "aids.rda",
        "6175d3d0ecc45676f60d8ddfc09ccc0d5d05822a1aae6bf85176879a9719a2af",
    ),
    "pbc2": _public(
        "cran/JM",
        "f00e607e886bc7a3fdd95cf95277c6ae6807349e",
        "pbc2.rda",
        "d7b9dd35d6265beb5ea1aae9716f152d1db51ce4036067fe2a88f5d695530336",
    ),
    "epileptic": _public(
        "cran/joineR",
        "d269a99571d0eb0bac9c8b3c33af065fef998ed6",
        "epileptic.rda",
        "64ed83b11509cdc653e8f40736dd1332dc5a0436f53d3d9f808dfe700c516dc9",
    ),
    "mental": _public(
        "cran/joineR",
        "d269a99571d0eb0bac9c8b3c33af065fef998ed6",
        "mental.rda",
        "ce8276230c09af762e6c108d9c40325d594b278e0c4ac051a8ebb1c900cec086",
    ),
    # Sizes and deaths were linked by approximate matching: a test of software, and no evidence.
    "oak_sizes": _public(
        "Genentech/jmpost",
        "f8cd83ae5b44d71965b01b586a1c4754cf059ce3",
        "tumor_data.rda",
        "16b32a7f2feaf5a573b318d28c99841b4f0780735dbe005b7489039e39c3c02f",
    ),
    "oak_survival": _public(
        "Genentech/jmpost",
        "f8cd83ae5b44d71965b01b586a1c4754cf059ce3",
        "os_data.rda",
        "388622751b6b59a952e829273b4b0dc562581baec64975b7f150ad37ae16c406",
    ),
    "theophylline": _public(
        "nlmixr2/nlmixr2data",
        "f7bd1f7b1b893f30b8239420af277f3275139611",
        "theo_sd.rda",
        "394c4c2a669a97648ff2d87d16f96abd344784e3c2567bc6485e8f32586bf220",
    ),
    # Simulated by the authors of the R package JMH.
    "variability": _public(
        "shanpengli/JMH",
        "7a69edb461f6b085194e03e69469c1a9486e935b",
        "ydata.rda",
        "3a462a686bac933d581fca849c2fba856f3e2787571d7eb51f063df48f6d9690",
    ),
    "variability_events": _public(
        "shanpengli/JMH",
        "7a69edb461f6b085194e03e69469c1a9486e935b",
        "cdata.rda",
        "9aa0c6673a974501124be85ee77e8db874dbd579357007af62e6c80f4b317c65",
    ),
    "readmission": _public(
        "cran/frailtypack",
        "44379eb6283166f39be814b9fe733ce22362cc4a",
        "readmission.rda",
        "d32fa3a2145db2bcdb12119410785a3797f60a97b3b74b50f5047bed29a1a4ed",
    ),
    "stanford_heart": _public(
        "cran/survival",
        "e4f35ec7d7d7da14bf678a48c4304bb57d7047bb",
        "heart.rda",
        "891548eaf8b238e619bec29f646de3eb55a91140b3f0385b93e92892a58af0a3",
    ),
    "ebmt3": _public(
        "cran/mstate",
        "baf114621e4e5a388476c5d66215ece82a953af9",
        "ebmt3.RData",
        "e5ea08a4cd8a7b8467148543651e7929f398869771bacefffc8c23fb4fcbee5f",
    ),
    # Simulated by the authors of the R package JMstateModel.
    "illness_death": _public(
        "LoicFerrer/JMstateModel",
        "522c727980729aa182f296a5308272f9084bb614",
        "data.RData",
        "e2b1cc8c3ec4bfd262673d285e4d28d94d6fe2a769533b76895783624beda602",
        "Example",
    ),
}

# Every key of a marker or the event that preparation reads: first those that name columns.
_MARKER_COLUMNS = (
    *("value", "where", "lower_limit", "upper_limit", "censored_below", "censored_above"),
)
_MARKER_KEYS = {
    *_MARKER_COLUMNS,
    *("name", "transform", "standardise", "outcome", "mean", "at_limit", "beyond_limit"),
}
_EVENT_COLUMNS = ("time", "status", "lower", "upper", "entry", "first_decrease", "start", "state")
_EVENT_KEYS = {
    *_EVENT_COLUMNS,
    *("recurrent", "times"),
    *("terminal", "decrease_from", "decrease_fraction", "decrease_every", "decrease_permuted"),
}


def raw_files(study: Study) -> dict[str, RawFile]:
    """The files behind the tables. A simulated table has none."""
    files = {}
    for role in TABLES:
        source = getattr(study.data, role)
        if source is None or source == SIMULATED:
            continue
        if source.startswith("dataset:"):
            name = source.removeprefix("dataset:").strip()
            if name not in DATASETS:
                raise InputError(
                    f"data.{role}: no public trial {name!r}. {nearest(name, DATASETS)}"
                )
            files[role] = DATASETS[name]
        else:
            path = study.data.folder / Path(source).expanduser()
            files[role] = RawFile(path.name, path)
    return files


def source_hashes(study: Study) -> dict[str, str]:
    """A public trial's hash is pinned, so planning downloads nothing."""
    hashes = {}
    for role, file in raw_files(study).items():
        try:
            hashes[role] = sha256(file.path) if file.path else str(file.sha256)
        except OSError as error:
            raise InputError(
                f"data.{role}: cannot read {file.path}: {error.strerror}. "
                "The path is relative to the study file."
            ) from None
    return hashes


def baseline_columns(study: Study) -> list[str]:
    """The columns of `Trial.covariates`."""
    treatment = getattr(study, "treatment", None)
    return sorted({*covariate_names(study), *([treatment.column] if treatment else [])})


def arm_as_factor(study: Study) -> int:
    """Up to how many values a treatment's column of numbers gives the same model as a factor."""
    assert study.treatment is not None
    column, most = study.treatment.column, MOST_ARMS
    formulas = [formula for marker in study.markers for formula in marker.formulas.values()]
    formulas += study.event.formulas.values() if study.event else []
    others = [name for marker in study.markers for name in marker.curve.variables]
    for terms in study.event.associations.values() if study.event else []:
        others += terms
    if study.data.is_simulated or any(names_column(f" {text}", column) for text in others):
        return 0
    for read in map(read_formula, formulas):
        held = [set(term) for term in read.terms] + [set()] * read.has_intercept
        for text, node in read.variables.items():
            if isinstance(node, Name) and node.name == column:
                if any(term - {text} not in held for term in held):
                    return 0
                most = 2
            elif column in variables(node) and text.replace("`", "") != f"C({column})":
                return 0
    return most


def event_covariates(study: Study) -> dict[str, bool]:
    """The covariates of the event's formulas, and whether C() makes each a factor."""
    formulas = list(study.event.formulas.values()) if study.event else []
    coded = re.findall(r"\bC\(\s*`?([^`)]*?)`?\s*\)", " ".join(formulas))
    names = {name for formula in formulas for name in formula_names(formula)}
    return {name: name in coded for name in sorted(names - {"time", *centre_names(study)})}


def column_texts(study: Study) -> list[str]:
    """Each column or expression that the study reads, besides its covariates."""
    data, event = study.data, study.event
    texts = [data.id, data.time, data.start, *(getattr(data, f"{role}_where") for role in TABLES)]
    texts += [getattr(marker, key) for marker in study.markers for key in _MARKER_COLUMNS]
    texts += [getattr(marker, key) for marker in study.markers for key in marker.family.column_keys]
    if event is not None:
        texts += [*(getattr(event, key) for key in _EVENT_COLUMNS), *(event.causes or {}).values()]
        for stated in event.times.values():
            texts += [stated] if isinstance(stated, str) else [*stated]
            texts += stated.values() if isinstance(stated, dict) else []
    texts += [column for columns in data.wide.values() for column in columns]
    texts += [study.forecast.entered, study.forecast.ongoing] if study.forecast else []
    return [text for text in texts if isinstance(text, str)]


def data_slice(study: Study) -> dict[str, Any]:
    """All that `prepare` depends on besides the raw bytes. It holds no file's name or folder."""
    event = study.event
    return {
        "data": study.data.model_dump(mode="json") | dict.fromkeys(raw_files(study), "file"),
        "markers": [
            marker.model_dump(include={*_MARKER_KEYS, *marker.family.reading_keys})
            for marker in study.markers
        ],
        "event": event and event.model_dump(include=_EVENT_KEYS),
        # A list, because the order numbers the causes.
        "causes": [list(cause) for cause in (event.causes or {}).items()] if event else [],
        "covariates": baseline_columns(study),
        "event_covariates": event_covariates(study),
        "reference": study.treatment
        and [study.treatment.column, study.treatment.reference, arm_as_factor(study)],
        "seed": study.seed if event and event.decrease_permuted else None,
        "cut": study.forecast
        and study.forecast.model_dump(include={"entered", "cutoff", "ongoing"}),
    }


def locate(file: RawFile) -> Path:
    """The file on this machine. A public trial comes from JOINTDYN_DATA or else is downloaded."""
    if file.path is not None:
        return file.path
    folder = os.environ.get("JOINTDYN_DATA")
    if folder and (path := Path(folder) / file.name).is_file():
        if sha256(path) != file.sha256:
            raise InputError(f"{path} differs from the published file. Replace it from {file.url}.")
        return path
    return _download(file)


def _download(file: RawFile) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        cache = pooch.os_cache("jointdyn")
        return Path(pooch.retrieve(file.url, f"sha256:{file.sha256}", file.name, cache))
    except (OSError, ValueError) as error:
        cause = "it could not be fetched" if isinstance(error, OSError) else "its SHA-256 is wrong"
        raise InputError(
            f"{file.url}: {cause}. Put a copy of {file.name} in a folder, and name that folder in "
            "the environment variable JOINTDYN_DATA."
        ) from None
