"""The expression that a mean may be: reading, evaluating and typesetting it. It never runs as code.

Values are NumPy's for as long as they can be, and PyTensor's once a tensor enters. Only tensors are
kept in range, so a check on arrays finds what is not finite.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from jointdyn.errors import InputError
from jointdyn.model.lazy import pt
from jointdyn.study.formulas import function_of
from jointdyn.study.syntax import Name, literal, parse, variables

if TYPE_CHECKING:
    from jointdyn.model.tensors import Tensor

_MOST_NODES = 400
# A subject drawn far out in a tail gets a huge mean, or a tiny one where it must be positive. The
# data then rule that subject out, where an infinite or undefined mean would spoil every sum.
_LARGEST_EXPONENT, _TINY = 230.0, 1e-100


def _exp(xp: Any, x: Tensor) -> Tensor:
    return np.exp(x) if xp is np else pt.exp(pt.minimum(x, _LARGEST_EXPONENT))


def _log(xp: Any, x: Tensor) -> Tensor:
    return np.log(x) if xp is np else pt.log(pt.maximum(x, _TINY))


def _exprel(xp: Any, x: Tensor) -> Tensor:
    is_small = abs(x) < 1e-4
    safe = xp.where(is_small, 1.0, x)
    direct = xp.expm1(xp.minimum(safe, _LARGEST_EXPONENT)) / safe
    return xp.where(is_small, 1 + x / 2 + x * x / 6, direct)


def _power(xp: Any, base: Tensor, exponent: Tensor) -> Tensor:
    """A base of 0, as time is at the first visit, would leave the gradient undefined."""
    if xp is np or (isinstance(exponent, float) and exponent.is_integer()):
        return base**exponent
    is_kept = pt.gt(base, 0) | pt.le(exponent, 0)
    return _exp(pt, exponent * _log(pt, pt.as_tensor(base))) * is_kept


# Each takes NumPy or PyTensor, and then its arguments.
FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "exp": _exp,
    "exprel": _exprel,
    "log": _log,
    "log10": lambda xp, x: _log(xp, x) / math.log(10),
    "sqrt": lambda xp, x: _power(xp, x, 0.5),
    "expit": lambda xp, x: 1 / (1 + np.exp(-x)) if xp is np else pt.sigmoid(x),
    "logit": lambda xp, x: _log(xp, x) - _log(xp, 1 - x),
    "tanh": lambda xp, x: xp.tanh(x),
    "sin": lambda xp, x: xp.sin(x),
    "cos": lambda xp, x: xp.cos(x),
    "abs": lambda xp, x: abs(x),
    "min": lambda xp, x, y: xp.minimum(x, y),
    "max": lambda xp, x, y: xp.maximum(x, y),
}
_OF_TWO = ("min", "max")
# With each one's LaTeX.
_OPERATORS: dict[type, tuple[Callable[[Any, Any], Any], str]] = {
    ast.Add: (operator.add, "+"),
    ast.Sub: (operator.sub, "-"),
    ast.Mult: (operator.mul, r"\cdot"),
    ast.Div: (operator.truediv, "/"),
    ast.Lt: (operator.lt, "<"),
    ast.LtE: (operator.le, r"\leq"),
    ast.Gt: (operator.gt, ">"),
    ast.GtE: (operator.ge, r"\geq"),
    ast.Eq: (operator.eq, "="),
    ast.NotEq: (operator.ne, r"\neq"),
}
# What undoes each transform and link.
INVERSES: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda x: x,
    "log": lambda x: _library(x).exp(x),
    "log10": lambda x: _library(x).exp(math.log(10) * x),
    "sqrt": lambda x: x * x,
    "logit": lambda x: apply("expit", x),
}


def _library(*values: Tensor) -> Any:
    return np if all(isinstance(x, int | float | np.ndarray | np.generic) for x in values) else pt


def apply(function: str, *values: Tensor) -> Tensor:
    return values[0] if function == "identity" else FUNCTIONS[function](_library(*values), *values)


@lru_cache(maxsize=256)
def read(text: str) -> ast.expr:
    """Anything off the allow-list is refused."""
    try:
        tree = parse(text, {"^": "**"})
        if len(list(ast.walk(tree))) > _MOST_NODES:
            raise InputError("it has too many terms")
        _check(tree)
    except InputError as error:
        raise InputError(f"the expression {text[:200]!r} cannot be used: {error}.") from None
    return tree


def _check(node: ast.expr) -> None:
    match node:
        case Name():
            return
        case ast.Constant(value=int() | float() as number):
            if abs(number) > 1e300:
                raise InputError("a number in it is too large")
        case ast.Compare(ops=[ast.Eq() | ast.NotEq()]):
            if not is_match(node):
                raise InputError('== and != compare a covariate with a value, as in arm == "B"')
            return
        case ast.Call():
            if (name := function_of(node)) not in FUNCTIONS:
                raise InputError(f"the only functions are {', '.join(FUNCTIONS)}")
            if node.keywords or len(node.args) != 1 + (name in _OF_TWO):
                raise InputError(f"{name}() takes {'two values' if name in _OF_TWO else 'one'}")
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()) | ast.BinOp(op=ast.Pow()):
            pass
        case ast.BinOp(op=op) | ast.Compare(ops=[op]) if type(op) in _OPERATORS:
            pass
        case _:
            raise InputError("it may hold only numbers, names, + - * / ^, comparisons and calls")
    for operand in operands(node):
        _check(operand)


def is_match(node: ast.AST) -> bool:
    """Whether it is like `arm == "B"`. Such a test is looked up in the data, as a name is."""
    match node:
        case ast.Compare(left=Name(), ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
            return isinstance(literal(right), str | int | float)
    return False


def operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return node.args
    children = [] if is_match(node) else ast.iter_child_nodes(node)
    return [child for child in children if isinstance(child, ast.expr)]


def inside_out(node: ast.expr) -> Iterator[ast.expr]:
    for operand in operands(node):
        yield from inside_out(operand)
    yield node


def key_of(node: ast.expr) -> str:
    return node.name if isinstance(node, Name) else ast.unparse(node)


@dataclass(frozen=True)
class Scope:
    """The value of each name and match, by `key_of`; and the logarithms of those that have one."""

    values: Mapping[str, Tensor]
    logs: Mapping[str, Tensor] = field(default_factory=dict)

    def value(self, node: ast.expr) -> Tensor:
        if isinstance(node, Name) or is_match(node):
            return self.values[key_of(node)]
        if isinstance(node, ast.Constant):
            return np.float64(node.value)  # type: ignore[arg-type]
        if isinstance(node, ast.Call) and len(node.args) == 1:
            return self.through(str(function_of(node)), node.args[0])
        values = [self.value(operand) for operand in operands(node)]
        match node:
            case ast.UnaryOp(op=op):
                return -values[0] if isinstance(op, ast.USub) else values[0]
            case ast.BinOp(op=ast.Pow()):
                return _power(_library(*values), *values)
            case ast.BinOp(op=op):
                return _OPERATORS[type(op)][0](*values)
            case ast.Compare(ops=[comparison]):
                return _OPERATORS[type(comparison)][0](*values).astype("float64")
        return apply(str(function_of(node)), *values)

    def through(self, function: str, node: ast.expr) -> Tensor:
        """A function of a node. Undoing an exponential saves time, and cannot underflow."""
        if function == "log10":
            return self.through("log", node) / math.log(10)
        match function, node:
            case "log", Name() if node.name in self.logs:
                return self.logs[node.name]
            case ("log", ast.Call(func=Name(name="exp"), args=[inner])) | (
                "logit",
                ast.Call(func=Name(name="expit"), args=[inner]),
            ):
                return self.value(inner)
            case "log", ast.BinOp(op=ast.Mult()) if any(map(self._is_positive, operands(node))):
                return self.through("log", node.left) + self.through("log", node.right)
            case "log", ast.BinOp(op=ast.Div()) if self._is_positive(node.right):
                return self.through("log", node.left) - self.through("log", node.right)
            case "log", ast.BinOp(op=ast.Add()) if self._is_positive(node):
                first, second = self.through("log", node.left), self.through("log", node.right)
                if _library(first, second) is np:
                    return np.logaddexp(first, second)
                return second + pt.softplus(first - second)
        return apply(function, self.value(node))

    def _is_positive(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mult | ast.Div):
            return all(map(self._is_positive, operands(node)))
        return function_of(node) == "exp" or (isinstance(node, Name) and node.name in self.logs)


def corners(tree: ast.expr) -> list[float]:
    """The times after 0 at which a min, max, abs or comparison of lines in time changes sides."""
    found = set()
    for node in inside_out(tree):
        is_switch = isinstance(node, ast.Compare) or function_of(node) in (*_OF_TWO, "abs")
        if is_switch and variables(node) == ["time"] and not is_match(node):
            at = Scope({"time": np.arange(3.0)})
            with np.errstate(all="ignore"):
                sides = [at.value(operand) for operand in operands(node)]
                gap = sides[0] - sum(sides[1:])
                if gap[0] != gap[1] and math.isclose(gap[2] - gap[1], gap[1] - gap[0]):
                    found.add(float(gap[0] / (gap[0] - gap[1])))
    return sorted(time for time in found if time > 0)


def latex(node: ast.expr, symbol: Callable[[str], str], binding: int = 0) -> str:
    """`symbol` sets a name or a text. Brackets go round whatever binds less than `binding`."""

    def part(operand: ast.expr, binding: int = 0) -> str:
        return latex(operand, symbol, binding)

    match node:
        case Name():
            return symbol(node.name)
        case ast.Constant(value=value):
            is_plain = not isinstance(value, str) and "e" not in str(value)
            return str(value) if is_plain else symbol(repr(value))
        case ast.Call():
            return rf"\text{{{function_of(node)}}}({', '.join(map(part, node.args))})"
        case ast.Compare(left=left, ops=[comparison], comparators=[right]):
            return f"[{part(left)} {_OPERATORS[type(comparison)][1]} {part(right)}]"
        case ast.UnaryOp(op=sign, operand=operand):
            own, text = 2, "{-}" * isinstance(sign, ast.USub) + part(operand, 2)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            own, text = 3, f"{{{part(left, 4)}}}^{{{part(right)}}}"
        case ast.BinOp(left=left, op=op, right=right):
            own = 1 if isinstance(op, ast.Add | ast.Sub) else 2
            text = f"{part(left, own)} {_OPERATORS[type(op)][1]} {part(right, own + 1)}"
    return f"({text})" if own < binding else text
