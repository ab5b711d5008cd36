"""The key of each job that the rules make of a study.

Snakemake's own triggers miss a changed module, package or older-dated input. So each rule has an
input `key`, which is new to Snakemake exactly when the job's published result has another key.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, reduce
from pathlib import Path
from typing import Any

from jointdyn.store.keys import digest, software
from jointdyn.store.records import Job
from jointdyn.store.runner import Order
from jointdyn.study.schema import Study
from jointdyn.study.shareable import shareable

MODEL = ("markers", "event", "effects", "approach", "time_scale", "priors", "data.time_unit")
# Inputs that are no argument of the script. A job runs whatever became of those in `after`.
_KEY, _RAW, _AFTER = "key", "raw", "after"


@dataclass(frozen=True)
class Keyed:
    """What a job depends on besides its script and its inputs.

    study: the model that it is about. reads: the dotted keys of that study which it reads itself.
    settings: more for the key, where `reads` cannot say it. arguments: more for the script.
    The other fields are those of `Job`.
    """

    study: Study
    reads: Sequence[str] = ()
    folder: str = ""
    settings: Any = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    optional: bool = False
    costly: bool = False


@dataclass(frozen=True)
class Node:
    """One rule with one set of wildcards. Its log names the job, and so its script."""

    rule: Any
    keyed: Keyed
    inputs: dict[str, str | list[str]]
    outputs: list[str]
    benchmark: str | None

    @property
    def upstream(self) -> list[str]:
        groups = ([need] if isinstance(need, str) else need for need in self.inputs.values())
        return list(dict.fromkeys(id_ for group in groups for id_ in group))

    @property
    def products(self) -> list[Path]:
        return [Path(file) for file in (*self.outputs, self.benchmark) if file]


class Graph:
    """The jobs behind a file, read from the rules. `nodes` is in an order in which they can run."""

    def __init__(
        self, rules: Mapping[Any, Callable[..., Keyed]], results: Path, target: str
    ) -> None:
        self.rules, self.results = rules, results
        self.nodes: dict[str, Node] = {}
        self.ids: dict[tuple[Any, frozenset], str] = {}
        self.writers: dict[str, str] = {}
        self._visit(target)

    def _visit(self, path: str) -> str:
        if path in self.writers:
            return self.writers[path]
        rule = next(rule for rule in self.rules if rule.is_producer(path))
        wildcards = rule.get_wildcards(path)
        id_ = Path(rule.expand_log(wildcards)[0]).relative_to(self.results / "logs").as_posix()[:-4]
        inputs: dict[str, str | list[str]] = {}
        for name, files in rule.expand_input(wildcards)[0].items():
            if name not in (_KEY, _RAW) and files:
                single = isinstance(files, str)
                inputs[name] = self._visit(files) if single else [*map(self._visit, files)]
        outputs = [str(file) for file in rule.expand_output(wildcards)[0]]
        self.writers |= dict.fromkeys(outputs, id_)
        benchmark = rule.expand_benchmark(wildcards)
        describe = self.rules[rule]
        self.ids[describe, frozenset(wildcards.items())] = id_
        self.nodes[id_] = Node(rule, describe(**wildcards), inputs, outputs, benchmark)
        return id_


def plan(graph: Graph, failed: Collection[str] = ()) -> dict[str, Order]:
    """The orders by job. One is left out if it needs a job that failed, or all of a list did."""
    orders: dict[str, Order] = {}
    software_of = cache(software)
    dump = _once(lambda study: study.model_dump(mode="json"))
    shared = _once(shareable)
    for id_, node in graph.nodes.items():
        groups = {k: [need] if isinstance(need, str) else need for k, need in node.inputs.items()}
        left = {k: [i for i in group if i in orders] for k, group in groups.items()}
        if id_ in failed or not all(group for k, group in left.items() if k != _AFTER):
            continue
        keyed, (step, _, name) = node.keyed, id_.partition("/")
        upstream = [i for i in node.upstream if i in orders]
        used, whole = software_of(step), dump(keyed.study)
        parts: dict[str, Any] = {
            "folder": keyed.folder,
            "arguments": dict(keyed.arguments),
            "needs": {
                k: need if isinstance(need, str) else {_label(i): i for i in left[k]}
                for k, need in node.inputs.items()
                if k != _AFTER
            },
            "without": [i for i in node.upstream if i not in orders],
            "sources": dict(keyed.sources),
            "logic": used.logic,
            "packages": used.packages,
        }
        read = {path: reduce(_setting, path.split("."), whole) for path in keyed.reads}
        keys = sorted((i, orders[i].job.key) for i in upstream)
        key = digest((id_, read, keyed.settings, parts, keys))
        parts |= {"code": used.code, "optional": keyed.optional, "costly": keyed.costly}
        job = Job(step, name, key, study=shared(keyed.study), upstream=upstream, **parts)
        lineage: dict[str, str] = {}
        for i in upstream:
            lineage |= orders[i].records | {i: orders[i].job.record}
        private = whole | {"data": whole["data"] | {"folder": str(keyed.study.data.folder)}}
        orders[id_] = Order(job, private, str(graph.results), lineage)
    return orders


def _label(id_: str) -> str:
    return id_.partition("/")[2].replace("+", "/")


def _setting(section: dict[str, Any] | None, key: str) -> Any:
    return None if section is None else section[key]


def _once(function: Callable[[Study], dict[str, Any]]) -> Callable[[Study], dict[str, Any]]:
    """Thousands of batches may share one study, which cannot be hashed."""
    known: dict[int, dict[str, Any]] = {}
    return lambda study: known.get(id(study)) or known.setdefault(id(study), function(study))
