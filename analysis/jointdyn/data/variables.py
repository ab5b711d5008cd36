"""The values of a formula's variables, such as `I(age > 60)` or `ns(time, df=3)`, as R has them."""

import ast
import re
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.data import coarse
from jointdyn.data.ledger import Floats
from jointdyn.data.splines import b_spline_basis, natural_basis, r_bs, r_ns
from jointdyn.errors import InputError
from jointdyn.study.formulas import MAX_KNOTS, function_of, is_visit_factor, options_of
from jointdyn.study.syntax import Name, variables

_OPERATIONS: dict[Any, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    "as.numeric": np.positive,
    "log": np.log,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "exp": np.exp,
}
_FEWEST_AT_A_VISIT = 3


@dataclass(frozen=True)
class Fitted:
    """The rows that centres, knots and visits are learnt from. Their index is the subject."""

    subjects: pd.DataFrame
    visits: pd.DataFrame

    def table_for(self, node: ast.expr) -> pd.DataFrame:
        return self.visits if "time" in variables(node) else self.subjects


@dataclass(frozen=True)
class Variables:
    """`state` holds what each call learnt. With `fitted`, a call that is new to it learns."""

    state: dict[str, Any]
    is_from_0_2: bool = False
    fitted: Fitted | None = None

    def value(self, node: ast.expr, table: pd.DataFrame) -> Any:
        """Numbers, logical values, a `pd.Categorical`, or a spline's matrix."""
        match node:
            case Name():
                column = table[node.name]
                return column.to_numpy() if column.dtype.kind in "biuf" else pd.Categorical(column)
            case ast.Constant(value=int() | float() | str() as constant):
                return np.full(
                    len(table), constant if isinstance(constant, str) else 1.0 * constant
                )
            case ast.Compare(ops=[operator], comparators=[right]):
                return self._compared(node, operator, [node.left, right], table)
            case ast.UnaryOp():
                return self._operate(node, type(node.op), [node.operand], table)
            case ast.BinOp():
                return self._operate(node, type(node.op), [node.left, node.right], table)
            case ast.BoolOp():
                return self._operate(node, type(node.op), node.values, table)
        assert isinstance(node, ast.Call)
        return self._called(node, table)

    def _numbers(self, node: ast.expr, table: pd.DataFrame) -> Floats:
        return _as_numbers(self.value(node, table), node)

    def _operate(
        self, node: ast.expr, key: Any, operands: list[ast.expr], table: pd.DataFrame
    ) -> Any:
        values = [self.value(operand, table) for operand in operands]
        if self.is_from_0_2 and key in (ast.Add, ast.USub) and all(x.dtype == bool for x in values):
            raise InputError(
                f"This fit is from jointdyn 0.2, which took {ast.unparse(node)} for logic and not "
                "for arithmetic, so its coefficients are not those of its formula. Fit it again."
            )
        numbers = list(map(_as_numbers, values, operands))
        if self.is_from_0_2 and key is ast.Mult and all(x.dtype == bool for x in values):
            return values[0] & values[1]
        return _OPERATIONS[key](*numbers) if len(numbers) < 3 else reduce(_OPERATIONS[key], numbers)

    def _compared(
        self, node: ast.expr, operator: ast.cmpop, sides: list[ast.expr], table: pd.DataFrame
    ) -> Any:
        values = [self.value(side, table) for side in sides]
        is_text = [isinstance(x, pd.Categorical) or x.dtype.kind == "U" for x in values]
        if not any(is_text):
            left, right = map(_as_numbers, values, sides)
            # As in R, an undefined number makes the comparison undefined.
            undefined = np.isnan(left + 0 * np.sign(right)) & (not self.is_from_0_2)
            result = _OPERATIONS[type(operator)](left, right)
            return np.where(undefined, np.nan, result) if undefined.any() else result
        is_number = [isinstance(side, ast.Constant) for side in sides]
        if (
            not isinstance(operator, ast.Eq | ast.NotEq)
            or not np.logical_or(is_text, is_number).all()
        ):
            raise InputError(
                f"in {ast.unparse(node)}, compare a factor with a level by == or !=, and a number "
                "with a number."
            )
        # R compares a factor with a number by its text. For 0.2 they were never equal.
        form = "\0" if self.is_from_0_2 else "{:.15g}"
        left, right = (
            np.asarray(x, str) if text else np.array([form.format(v) for v in x[:1]], str)
            for x, text in zip(values, is_text, strict=True)
        )
        return _OPERATIONS[type(operator)](left, right)

    def _called(self, call: ast.Call, table: pd.DataFrame) -> Any:
        name, argument = function_of(call), call.args[0]
        if name == "I":
            return self.value(argument, table)
        if name == "C" and not is_visit_factor(call):
            return pd.Categorical(self.value(argument, table))
        x = self._numbers(argument, table)
        if name in _OPERATIONS:
            return _OPERATIONS[name](x)
        state = self.learnt(call)
        if name == "C":
            return np.array(
                [np.interp(x, state["visits"], at) for at in np.eye(len(state["visits"]))]
            ).T
        if name in ("center", "scale"):
            return (x - state["center"]) / (state["scale"] if name == "scale" else 1)
        knots, degree = state["knots"], options_of(call).get("degree", 3)
        if not self.is_from_0_2:
            return r_bs(x, knots, degree) if name == "bs" else r_ns(x, knots)
        if name == "bs":
            return b_spline_basis(x, np.pad(knots, degree, "edge"), degree)[:, 1:]
        return natural_basis(x, knots)[:, 1:]

    def learnt(self, call: ast.Call) -> dict[str, Any]:
        key = ast.unparse(call)
        if self.is_from_0_2:
            key = re.sub(r"`(.*?)`", lambda name: re.sub(r"\W|^(?=\d)", "_", name[1]), key)
        if key not in self.state:
            if self.fitted is None:
                raise InputError(f"This fit does not hold what {key} learnt. Fit it again.")
            table = self.fitted.table_for(call)
            x = self._numbers(call.args[0], table)
            known = np.isfinite(x)
            if len(np.unique(x[known])) < 2:
                raise InputError(f"what stands in {key} is constant or undefined. Remove the term.")
            self.state[key] = _learn(call, x[known], table.index.to_numpy()[known])
        return self.state[key]


def _as_numbers(value: Any, node: ast.expr) -> Floats:
    if isinstance(value, pd.Categorical):
        raise InputError(f"{ast.unparse(node)} has levels; is a factor used as a number?")
    if value.ndim > 1:
        raise InputError(f"{ast.unparse(node)} cannot stand inside a function. Cross it with `:`.")
    return np.asarray(value, float)


def _learn(call: ast.Call, x: Floats, owners: Floats) -> dict[str, Any]:
    name, options = function_of(call), options_of(call)
    if name == "C":
        return {"visits": sorted(set(options.get("visits") or _visits(x, owners)))}
    if name in ("center", "scale"):
        # A comparison or a second covariate can pick out a group, or all but one subject.
        picks = any(isinstance(node, ast.Compare) for node in ast.walk(call))
        if picks or len(variables(call)) > 1 or coarse.rests_on_few(x):
            centre, spread = coarse.moments(x)
        else:
            centre, spread = float(x.mean()), float(x.std(ddof=1))
        return {"center": centre, "scale": spread} if name == "scale" else {"center": centre}
    count = options.get("df", 1) - (options.get("degree", 3) if name == "bs" else 1)
    shares = np.linspace(0, 1, 2 if "knots" in options else max(count, 0) + 2)
    low, high = options.get("Boundary.knots", (x.min(), x.max()))
    inside = (x >= low) & (x <= high)
    if len(np.unique(x[inside])) < 2:
        raise InputError(f"the data lie outside the Boundary.knots of {ast.unparse(call)}.")
    first, *inner, last = coarse.quantiles(x[inside], owners[inside], shares).tolist()
    inner = options.get("knots", inner)
    first, last = options.get("Boundary.knots", (first, last))
    if not all(first < knot < last for knot in inner):
        raise InputError(
            f"a knot of {ast.unparse(call)} is at or beyond the end of its data, which run from "
            f"about {first:.3g} to {last:.3g}. State `knots` between those, or lower `df`."
        )
    return {"knots": [first, *inner, last]}


def _visits(times: Floats, owners: Floats) -> list[float]:
    attended = pd.Series(owners).groupby(times.round(9)).nunique()
    rare = (attended < _FEWEST_AT_A_VISIT).sum()
    if rare or len(attended) > MAX_KNOTS:
        raise InputError(
            f"C(time) needs up to {MAX_KNOTS} visit times, each with {_FEWEST_AT_A_VISIT} or more "
            f"subjects. There are {len(attended):,} times, {rare:,} of them with fewer. State the "
            "planned ones, as in C(time, visits=[0, 4, 8]), or use ns(time, df=3)."
        )
    return attended.index.tolist()
