"""What a marker's formulas do between visits, where hazards and predictions read them."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jointdyn.data.coding import Coding
from jointdyn.data.ledger import Floats
from jointdyn.data.paths import every_value
from jointdyn.data.quadrature import feature_points
from jointdyn.study.association import Link
from jointdyn.study.formulas import formula_names
from jointdyn.study.messages import listing
from jointdyn.study.syntax import literal

_SUBJECTS, _TIMES, _MOST_SWITCHES = 30, 100, 2000


@dataclass(frozen=True)
class Course:
    """A formula's columns for some subjects, from time 0 to `end`."""

    coding: Coding
    covariates: pd.DataFrame
    end: float

    @classmethod
    def sampled(cls, coding: Coding, covariates: pd.DataFrame, end: float) -> "Course":
        """For a few subjects, with each level and each covariate's extremes among them."""
        table = every_value(covariates, formula_names(coding.formula)).reset_index(drop=True)
        rows = list(np.linspace(0, len(table) - 1, _SUBJECTS if table.shape[1] else 1).astype(int))
        for _, column in table.items():
            is_number = column.dtype.kind == "f"
            rows += (
                [column.idxmin(), column.idxmax()]
                if is_number
                else [*column.drop_duplicates().index]
            )
        return cls(coding, table.iloc[np.unique(rows)], end)

    def _rows(self, subject: Floats, time: Floats) -> pd.DataFrame:
        return self.covariates.iloc[subject].assign(time=time)

    def at(self, time: float) -> Floats:
        return self.coding.matrix(self.covariates.assign(time=time))

    def feature(self, link: Link, time: float) -> Floats:
        times, weights = feature_points(link, np.array([time]), 1e-4 * self.end, self.coding.breaks)
        pairs = zip(times, weights.ravel(), strict=True)
        parts = np.array([weight * self.at(at.item()) for at, weight in pairs if weight])
        total = parts.sum(axis=0)
        return total * (np.abs(total) > 1e-13 * np.abs(parts).sum(axis=0))  # Less is rounding.

    def _grid(self) -> tuple[Floats, Floats]:
        """Each subject at even times, and at every number that the formula sets beside time."""
        stated = {
            literal(x)
            for node in self.coding.nodes
            for x in ast.iter_child_nodes(node)
            if isinstance(x, ast.Constant)
        }
        times = np.r_[
            np.linspace(0, self.end, _TIMES), [x for x in stated if isinstance(x, int | float)]
        ]
        times = np.unique(times[times <= self.end])
        times = np.sort(np.r_[times, (times[1:] + times[:-1]) / 2])
        return np.repeat(np.arange(len(self.covariates)), len(times)), np.tile(
            times, len(self.covariates)
        )

    def _switches(self, is_on: Callable[[pd.DataFrame], Floats]) -> tuple[Floats, Floats, Floats]:
        """The subject, and the times just before and after, wherever a condition changes."""
        subject, time = self._grid()
        on = is_on(self._rows(subject, time))
        [at] = np.nonzero((on[1:] != on[:-1]) & (subject[1:] == subject[:-1]))
        at = at[:_MOST_SWITCHES]
        subject, before, after = subject[at], time[at], time[at + 1]
        for _ in range(32 if len(at) else 0):
            middle = (before + after) / 2
            same = is_on(self._rows(subject, middle)) == on[at]
            before, after = np.where(same, middle, before), np.where(same, after, middle)
        return subject, before, after

    def _leaps(self, nodes: Sequence[ast.expr]) -> tuple[Floats, Floats, Floats]:
        """Where any of `nodes` changes sign: the subject, time and each column's relative move."""
        value = self.coding.variables.value
        found = [self._switches(lambda rows, node=node: value(node, rows) > 0) for node in nodes]  # type: ignore[misc]
        subject, before, after = np.unique(np.hstack([np.zeros((3, 0)), *found]), axis=1)
        first, second = (
            self.coding.matrix(self._rows(subject.astype(int), t)) for t in (before, after)
        )
        size = np.abs([self.at(time) for time in np.linspace(0.01, 1, 8) * self.end]).max(
            axis=(0, 1)
        )
        return subject, after, np.abs(second - first) / np.where(size > 0, size, 1)

    def _jumps(self) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        subject, time, moves = self._leaps(
            [x for x in self.coding.nodes if isinstance(x, ast.Compare)]
        )
        return subject, time, moves > 1e-6

    def _named(self, chosen: NDArray[np.bool_]) -> list[str]:
        return np.array(self.coding.names)[chosen].tolist()

    def spikes(self) -> list[str]:
        """The columns that jump more than once, as one does that marks a visit or a window."""
        subject, _, jumps = self._jumps()
        repeated = (pd.DataFrame(jumps).groupby(subject).sum() > 1).any().to_numpy()
        # No grid is sure to meet an equality. One at time 0 only marks the start.
        equalities = [
            ast.unparse(node)
            for node in self.coding.nodes
            if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq)
        ]
        at_start = re.compile(r"time [=!]= 0(\.0)?|0(\.0)? [=!]= time")
        return self._named(repeated) or [x for x in equalities if not at_start.fullmatch(x)]

    def undefined(self) -> list[str]:
        """The columns that are not finite at some time, between the points of the grid too."""
        divisors = [
            node.right if isinstance(node.op, ast.Div) else node.left
            for node in self.coding.nodes
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div | ast.Pow)
        ]
        finite = np.isfinite(self.coding.matrix(self._rows(*self._grid()))).all(axis=0)
        return self._named(~finite | ~(self._leaps(divisors)[2] < 1e4).all(axis=0))

    def infinitely_steep(self) -> list[str]:
        """The columns that jump, or whose slope grows without bound towards time 0."""
        near, nearer = (np.abs(self.at(h * self.end) - self.at(0)) / h for h in (1e-7, 1e-10))
        size = np.abs([self.at(0), self.at(self.end / 2), self.at(self.end)]).max(axis=0)
        steep = ((nearer > 1.2 * near) & (nearer > 1e-2 * size)).any(axis=0)
        return self._named(steep | self._jumps()[2].any(axis=0))


def spike_problems(
    coding: Coding, covariates: pd.DataFrame, end: float, reader: str
) -> Iterator[str]:
    if not any(isinstance(node, ast.Compare) for node in coding.nodes):
        return
    with np.errstate(all="ignore"):
        # A little further, to see the fall after a last visit.
        spikes = Course.sampled(coding, covariates, 1.01 * end).spikes()
    if spikes:
        yield (
            f"{listing(spikes, 3)} holds at some times and falls back after them, and {reader} "
            "reads the curve between visits. Write C(time) for a mean at each visit, joined by "
            "straight lines, or I(time > 8) for a change that lasts."
        )
