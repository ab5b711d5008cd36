"""Whether a study's conditions single out subjects, whichever column they do it by."""

import ast
from collections.abc import Collection

import numpy as np
import pandas as pd

from jointdyn.data.coarse import CROWD
from jointdyn.data.columns import Column
from jointdyn.data.expressions import SPELLINGS
from jointdyn.data.ledger import Indices
from jointdyn.data.table import Table
from jointdyn.errors import InputError
from jointdyn.study.conditions import conditions_in
from jointdyn.study.schema import Study
from jointdyn.study.syntax import parse, variables


def judge_conditions(study: Study, tables: Collection[Table]) -> dict[str, bool]:
    """For each condition, whether aggregate files may show it. The tables are unfiltered."""
    texts = conditions_in(study.model_dump(include={"data", "markers", "event", "forecast"}))
    return {text: not any(_singles_out(t, study.data.id, text) for t in tables) for text in texts}


def _singles_out(table: Table, id_: str, text: str) -> bool:
    if table.find(text):
        return False
    try:
        tree = parse(text, SPELLINGS)
    except InputError:
        return True
    subject, traits = table.find(id_)[0].codes, []
    for node in ast.walk(tree):
        values = [x.value for x in ast.walk(node) if isinstance(x, ast.Constant) and x.value != ""]
        if not isinstance(node, ast.Compare) or not values:
            continue
        orders = isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        for column in (column for name in variables(node) for column in table.find(name)):
            filled = column.codes >= 0
            sharing = _sharing(subject[filled], column.codes[filled])
            is_trait = (
                pd.Series(column.codes[filled]).groupby(subject[filled]).nunique() < 2
            ).all()
            holders = [len(np.unique(subject[_holds(column, value)])) for value in values]
            if orders:
                if is_trait and (sharing == 1).all() and any(holders):
                    return True
            elif _mostly_rare(sharing) and min(holders) < CROWD:
                return True
            elif is_trait:
                traits.append(column.codes)
    # A site and a number within the site are an id together.
    return len(traits) > 1 and _mostly_rare(_sharing(subject, *traits))


def _sharing(subject: Indices, *columns: Indices) -> pd.Series:
    """For each row, how many subjects have its values."""
    return pd.Series(subject).groupby(list(columns)).transform("nunique")


def _mostly_rare(sharing: pd.Series) -> bool:
    return bool((sharing < CROWD).mean() >= 0.5)


def _holds(column: Column, value: object) -> np.ndarray:
    if isinstance(value, str):
        return column.spread(column.texts.str.lower() == value.strip().lower(), False)
    return column.spread(pd.to_numeric(column.texts, errors="coerce").abs() == value, False)
