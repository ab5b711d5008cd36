"""Design matrices from formulas, with levels, scalings and knots fixed by the fitted trial."""

import ast
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jointdyn.data.ledger import Floats
from jointdyn.data.limits import MAX_LEVELS
from jointdyn.data.paths import covariates_at, every_value
from jointdyn.data.trial import Trial
from jointdyn.data.variables import Fitted, Variables
from jointdyn.errors import InputError
from jointdyn.study.formulas import function_of, is_visit_factor, options_of, read_formula
from jointdyn.study.messages import listing
from jointdyn.study.syntax import Name, literal, variables
from jointdyn.study.terms import Terms

MAX_COLUMNS = 500
MAX_CELLS = 50_000_000
_INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Coding:
    """All of it is JSON. In a table given to it, `time` is a column like any other.

    Each name spells the product that its column is, so a stored fit keeps its own columns.
    """

    formula: str
    levels: dict[str, list[Any]]
    state: dict[str, Any]
    names: list[str]
    version: int = 1  # jointdyn 0.2 stored none, and had other spline bases than R's.

    @classmethod
    def learn(
        cls,
        formula: str,
        subjects: pd.DataFrame,
        times: Floats | None = None,
        owners: NDArray[np.integer] | None = None,
        *,
        has_baseline: bool = False,
    ) -> "Coding":
        """Covariates are scaled over subjects, and functions of time over the `owners`' visits.

        A baseline hazard stands for every term of time alone, as an intercept does for a constant.
        """
        terms = read_formula(formula)
        if terms.trap:
            raise InputError(terms.trap)
        visits = values = every_value(subjects, terms.names)
        if times is not None:
            owners = np.arange(len(times)) % len(subjects) if owners is None else owners
            visits = covariates_at(subjects, owners, times).set_axis(owners)
        fitted, coding = Fitted(values, visits), cls(formula, {}, {}, [], version=2)
        learner = Variables(coding.state, fitted=fitted)
        labels: dict[str, list[str]] = {}
        contrasts: dict[str, list[str]] = {}
        for text, node in terms.variables.items():
            value = learner.value(node, fitted.table_for(node))
            if isinstance(value, pd.Categorical):
                coding.levels[text] = _levels(text, value)
            labels[text] = list(coding._parts(text, node, value))
            if value.dtype == bool:
                labels[text], contrasts[text] = labels[text][1:], [text]
            elif text in coding.levels or is_visit_factor(node):
                contrasts[text] = labels[text][1:]
        of_time = [x for x, node in terms.variables.items() if variables(node) == ["time"]]
        coded = list(_coded(terms, labels, contrasts, set(of_time * has_baseline)))
        count = terms.has_intercept + sum(math.prod(map(len, term)) for term in coded)
        if count > (most := min(MAX_COLUMNS, MAX_CELLS // len(visits))):
            raise InputError(
                f"it has {count:,} columns, and the limit for {len(visits):,} rows is {most}. "
                "Cross fewer factors and splines, or give them fewer levels and knots."
            )
        names = [_INTERCEPT] * terms.has_intercept
        # As in R, a term's first variable changes fastest.
        names += [":".join(x[::-1]) for term in coded for x in itertools.product(*term[::-1])]
        counts = Counter([*names, *[_INTERCEPT] * (not terms.has_intercept)])
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise InputError(
                f"two columns would be named {listing(repeated)}. Remove or rename one."
            )
        return replace(coding, names=names)

    @classmethod
    def for_event(cls, formula: str, trial: Trial, *, has_baseline: bool) -> "Coding":
        """Its functions of time are learnt from the times of the events, whatever their cause."""
        assert trial.episodes is not None
        times = trial.episodes["stop"][trial.episodes["transition"] > 0].to_numpy()
        own = times if "time" in read_formula(formula).names else None
        return cls.learn(formula, trial.covariates, own, has_baseline=has_baseline)

    @property
    def variables(self) -> Variables:
        return Variables(self.state, is_from_0_2=self.version < 2)

    @property
    def nodes(self) -> list[ast.AST]:
        """Every part of the formula's variables that changes with time."""
        roots = read_formula(self.formula).variables.values()
        return [node for root in roots for node in ast.walk(root) if "time" in variables(node)]

    @property
    def breaks(self) -> list[float]:
        """The times at which every subject's columns may jump or turn a corner."""
        found: list[Any] = []
        for node in self.nodes if self.version > 1 else []:
            match node:
                case ast.Compare(left=Name(name="time")):
                    found.append(literal(node.comparators[0]))
                case ast.Compare(comparators=[Name(name="time")]):
                    found.append(literal(node.left))
                case ast.Call() if is_visit_factor(node):
                    found += self.variables.learnt(node)["visits"]
                case ast.Call(args=[Name(), *_]) if options_of(node).get("degree") == 1:
                    found += self.variables.learnt(node)["knots"][1:-1]
        return sorted({float(x) for x in found if isinstance(x, int | float) and x > 0})

    def is_of_time(self, name: str) -> bool:
        """Whether a column is a function of time alone."""
        nodes = read_formula(self.formula).variables.items()
        own = [text for text, node in nodes if variables(node) == ["time"]]
        pattern = rf"({'|'.join(map(re.escape, ['time', *own]))})(\[[^\]]*\])?"
        return bool(re.fullmatch(rf"{pattern}(:{pattern})*", name))

    def matrix(self, table: pd.DataFrame) -> Floats:
        matrix = np.ones((len(table), len(self.names)))
        if self.names == [_INTERCEPT] or not len(table):
            return matrix
        parts: dict[str, Any] = {}
        for text, node in read_formula(self.formula).variables.items():
            parts |= self._parts(text, node, self.variables.value(node, table))
        for column, name in enumerate(self.names):
            for label in _factors(name, parts) if name != _INTERCEPT else []:
                matrix[:, column] *= parts[label]
        return matrix

    def _parts(self, text: str, node: ast.expr, value: Any) -> dict[str, Any]:
        """Every column that one variable can give to a term."""
        stem = text
        if isinstance(node, ast.Call) and function_of(node) == "C":
            inner = ast.unparse(node.args[0])
            stem = text if "(" in inner or ")" in inner else inner
        if is_visit_factor(node):
            visits = self.state[text]["visits"]
            return {f"time[{time:g}]": value[:, at] for at, time in enumerate(visits)}
        if text in self.levels:
            levels, value = self.levels[text], pd.Categorical(value)
            codes = np.r_[pd.Index(levels).get_indexer(value.categories), -1][value.codes]
            if (codes < 0).any():
                raise InputError(
                    f"Column {stem.strip('`')!r} holds {value[codes < 0].unique().tolist()[:10]}, "
                    f"which the fit never saw. Use one of {listing(levels, 30)}."
                )
            return {f"{stem}[{level}]": codes == at for at, level in enumerate(levels)}
        if isinstance(value, pd.Categorical):
            raise InputError(f"Column {text!r} held numbers in the fit. Give it numbers.")
        if value.ndim > 1:
            return {f"{text}[{at}]": column for at, column in enumerate(value.T, 1)}
        if value.dtype == bool or f"{text}[FALSE]" in ":".join(self.names):
            return {text: value, f"{text}[FALSE]": 1 - value, f"{text}[TRUE]": value}
        return {text: value}


def grouped(table: pd.DataFrame, columns: Sequence[str]) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's combination of these columns' values, and labels such as `sex[F]:stage[2]`."""
    groups = table.groupby(list(columns), observed=True)
    labels = [
        ":".join(
            f"{name}[{x if isinstance(x, str) else format(x, '.15g')}]"
            for name, x in zip(columns, key if columns[1:] else [key], strict=True)
        )
        for key in groups.size().index
    ]
    return groups.ngroup().to_numpy(np.intp), labels


def _levels(text: str, value: pd.Categorical) -> list[Any]:
    levels = value.categories.tolist()
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{text} has {len(levels):,} levels, and the limit is {MAX_LEVELS}. "
            "Use it as a number, or group its values."
        )
    if value.categories.dtype.kind == "f":
        # Levels are stored and shared. A small centre's code is a label, but a measurement is not.
        alone = value.categories[value.value_counts().to_numpy() == 1]
        if 2 * len(alone) > len(levels) or any(alone % 1):
            raise InputError(
                f"{len(alone)} of the {len(levels)} levels of {text} are one subject's own value. "
                "Use it as a number, group its values, or list them in data.levels."
            )
    return levels


def _coded(
    terms: Terms, labels: dict[str, list[str]], contrasts: dict[str, list[str]], implied: set[str]
) -> Iterator[list[list[str]]]:
    """R's rule: a factor drops its first level if an earlier term holds the rest of its term."""
    needs_constant = not terms.has_intercept
    for at, term in enumerate(terms.terms):
        chosen = {text: labels[text] for text in term}
        for text in (text for text in terms.variables if text in term and text in contrasts):
            rest = set(term) - {text}
            holders = [set(x) for x in [(), *terms.terms[:at]] if rest <= set(x)]
            holders += [rest] * (rest <= implied)
            if holders and not needs_constant:
                if rest and not any(x - rest <= contrasts.keys() for x in holders):
                    absent = ":".join(x for x in term if x in rest)
                    raise InputError(
                        f"{':'.join(term)} would have no column for the first level of {text}. "
                        f"Add the term {absent}."
                    )
                chosen[text] = contrasts[text]
            needs_constant = False
        yield list(chosen.values())


def _factors(name: str, parts: dict[str, Any]) -> list[str]:
    """The labels that a column's name joins. A label may hold a colon itself."""
    found, pieces = [], name.split(":")
    while pieces:
        size = next((n for n in range(len(pieces), 0, -1) if ":".join(pieces[:n]) in parts), 0)
        if not size:
            raise InputError(f"The column {name!r} cannot be made from its formula. Fit it again.")
        found.append(":".join(pieces[:size]))
        pieces = pieces[size:]
    return found
