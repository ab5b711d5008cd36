"""Covariates that one marker sees otherwise than the rest of the model, to split an effect."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def own_column(marker: str, column: str) -> str:
    """The name of a column that stands in for `column` in this marker alone."""
    return f"{marker}\n{column}"


def seen_by(owner: str, covariates: pd.DataFrame) -> pd.DataFrame:
    prefix = own_column(owner, "")
    own = [name for name in covariates.columns if name.startswith(prefix)]
    return covariates.assign(**{name.removeprefix(prefix): covariates[name] for name in own})
