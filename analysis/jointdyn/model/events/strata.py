"""Strata: groups of subjects who share an event's coefficients, and not its baseline."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from jointdyn.errors import InputError
from jointdyn.model.lazy import groups, pt
from jointdyn.study.messages import listing

if TYPE_CHECKING:
    from jointdyn.model.parameters import Context
    from jointdyn.model.part import Maths
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Array, Tensor, Tensors


class Strata:
    """With no columns there is one stratum, which has its cause's own name."""

    def __init__(self, columns: list[str], cause: str) -> None:
        self.columns, self.cause = columns, cause
        self.labels, self.shares = [""], np.ones(1)
        # How any stratum's parameters start.
        self.pattern = self.name(":".join(f"{column}[…]" for column in columns))

    def name(self, label: str) -> str:
        return f"{self.cause}.{label}" if label else self.cause

    @property
    def names(self) -> list[str]:
        return [self.name(label) for label in self.labels]

    @property
    def summary(self) -> str:
        return f" in each stratum of {' by '.join(self.columns)}" * bool(self.columns)

    def write(self, maths: Maths) -> None:
        if self.columns:
            text = "Each stratum of {} has a baseline of its own, and all share the coefficients."
            maths.note(text, self.columns)

    def declare(self, context: Context) -> None:
        if self.columns:
            self.groups = groups.Groups(context, self.columns)
            self.labels, self.shares = (
                self.groups.labels,
                self.groups.sizes / self.groups.sizes.sum(),
            )

    def design(self, rows: Rows) -> list[Array]:
        """The rows of each stratum, if there are strata."""
        if not self.columns:
            return []
        if ((stratum := self.groups.places(rows.covariates)) < 0).any():
            raise InputError(
                f"event.strata: some subjects' {listing(self.columns)} is of no stratum that was "
                f"fitted, so they have no baseline. Those fitted are {listing(self.labels, 30)}."
            )
        return [np.flatnonzero(stratum == at) for at in range(len(self.labels))]

    def by_row(self, own: Callable[[int, Tensor], Tensor], x: Tensor, design: Tensors) -> Tensor:
        """`own` of each stratum's number and its rows of `x`, in the order of the rows."""
        if not self.columns:
            return own(0, x)
        total = pt.zeros_like(x)
        for at, rows in enumerate(design["strata"]):
            total = total[rows].inc(own(at, x[rows]))
        return total
