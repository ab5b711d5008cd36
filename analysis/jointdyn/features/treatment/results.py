"""The tables of a treatment's results, and their files."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import pandas as pd


@dataclass(frozen=True, repr=False)
class Contrasts:
    """`table` has the contrasts at the stated times, and `arms` each arm's own values.

    `curves` has both over a grid of times, and `observed` the markers' observed means.
    The other tables are empty unless they were asked for.
    """

    table: pd.DataFrame
    arms: pd.DataFrame
    curves: pd.DataFrame
    observed: pd.DataFrame
    subgroups: pd.DataFrame
    mediation: pd.DataFrame
    tipping: pd.DataFrame

    @classmethod
    def read(cls, reader: Callable[[str], pd.DataFrame]) -> "Contrasts":
        return cls(*(reader(file_of(field.name)) for field in fields(cls)))


def file_of(table: str) -> str:
    """Of a field of `Contrasts`."""
    return "tables/treatment.csv" if table == "table" else f"tables/treatment_{table}.csv"
