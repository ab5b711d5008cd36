"""What a result needs in order to show itself at a prompt and in a notebook."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Brief:
    """A result in a sentence and a table. `q2.5` and `q97.5` join `q50` or `estimate`."""

    title: str
    table: pd.DataFrame
    converged: bool = True


def notebook() -> Any:
    """Imported by name, so that a change to a figure or to wording is in no fit's key."""
    return import_module("jointdyn.notebook")


class Shown:
    """A dataclass that derives from this needs `repr=False`."""

    def _brief(self) -> Brief:
        raise NotImplementedError

    def __repr__(self) -> str:
        return notebook().as_text(self._brief())

    def _repr_html_(self) -> str:
        return notebook().as_html(self._brief())
