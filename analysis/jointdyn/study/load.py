"""Reading a study file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml

from jointdyn.errors import InputError
from jointdyn.features.calibration.validation import calibration_problems, truth_study
from jointdyn.features.forecast.validation import cut_problems, forecast_problems
from jointdyn.features.power.validation import power_problems
from jointdyn.features.prediction.validation import prediction_problems
from jointdyn.features.replicates.validation import designs, generating_models
from jointdyn.features.scenarios.section import scenarios
from jointdyn.features.treatment.validation import treatment_problems
from jointdyn.study.messages import refuse
from jointdyn.study.parsing import validate
from jointdyn.study.published import published_problems
from jointdyn.study.schema import Study
from jointdyn.study.text import decode
from jointdyn.study.validation import ignored_keys
from jointdyn.study.variants import course_fits, fits, primary_fit

MAX_BYTES = 1_000_000


def _check_expanded_size(root: object) -> None:
    """Aliases are shared references until something copies them, so count without copying."""
    size, waiting = 0, [root]
    while waiting:
        item = waiting.pop()
        item = item.value if isinstance(item, yaml.Node) else item
        item = list(item.items()) if isinstance(item, Mapping) else item
        if isinstance(item, list | tuple):
            waiting += item
        size += len(item) if isinstance(item, str | list | tuple) else 0
        if size > MAX_BYTES:
            raise InputError(
                f"with its aliases written out, the study is over {MAX_BYTES:,} characters long. "
                "Use fewer aliases (`*name`), and none inside what it refers to."
            )


class _TextLoader(yaml.SafeLoader):
    """Keeps every value as typed, so that the schema alone decides what is a number."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_document(self, node: yaml.Node) -> Any:
        _check_expanded_size(node)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} is repeated; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(?:~|null|)$"), None)
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), None)


def load_study(
    source: str | os.PathLike[str] | Mapping[str, Any], folder: str | os.PathLike[str] = "."
) -> Study:
    """A checked study, from a YAML file or a mapping.

    Data paths are relative to the file; for a mapping, to `folder`.
    """
    if isinstance(source, Mapping):
        _check_expanded_size(source)
        return _checked(source, Path(folder))
    path = Path(source)
    try:
        return _checked(_read_yaml(path), path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _checked(mapping: Mapping[str, Any], folder: Path) -> Study:
    study = validate(mapping)
    if "folder" in study.data.model_fields_set:
        raise InputError("data.folder: unknown key. Put the folder in the path of each file.")
    data = study.data.model_copy(update={"folder": folder.absolute()})
    study = study.model_copy(update={"data": data})
    primary = fits(study)[primary_fit(study)]
    refuse(
        [*prediction_problems(primary), *treatment_problems(primary), *published_problems(primary)]
    )
    refuse([*calibration_problems(study), *study.labels.problems(study.model_dump())])
    if study.replicates:
        designs(study)
    models = fits(study) | {f"scenario {name}": x.study for name, x in scenarios(study).items()}
    refuse(
        [*forecast_problems(primary), *(x for fit in models.values() for x in cut_problems(fit))]
    )
    refuse(power_problems(primary))
    if study.replicates:
        models |= {f"generating {name}".strip(): x for name, x in generating_models(study).items()}
    elif study.simulation and study.simulation.changes:
        models["simulation.changes"] = truth_study(study)
    refuse(ignored_keys(study, models))
    if shared := sorted(course_fits(study).keys() & fits(study).keys()):
        raise InputError(f"variants: {shared[0]} also names a marker's course. Change a label.")
    return study


def _read_yaml(path: Path) -> Mapping[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(
                "this is too large for a study file. Give the YAML file, not the data."
            )
        mapping = yaml.load(decode(path.read_bytes()), _TextLoader)
    except OSError as error:
        raise InputError(f"cannot read the study file: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(
            f"{line}{error.problem}. In YAML, use plain spaces, not tabs, and quote a value "
            "that starts with punctuation or holds `: `."
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise InputError("this is not a YAML file.") from None
    if not isinstance(mapping, dict):
        raise InputError("a study file has `key: value` lines. `jointdyn init` writes one.")
    return mapping
