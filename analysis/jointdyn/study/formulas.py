"""What a formula may hold. It is read as R reads it, and never run as code."""

import ast
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from jointdyn.errors import InputError
from jointdyn.study.syntax import Name, literal, parse, variables
from jointdyn.study.terms import Terms

if TYPE_CHECKING:
    from jointdyn.study.schema import Study

_SPLINE = ("df", "knots", "Boundary.knots")
# Each function, with its options.
FUNCTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("I", "as.numeric", "log", "log10", "sqrt", "exp", "center", "scale"), ()),
    "C": ("visits",),
    "bs": (*_SPLINE, "degree"),
    "ns": _SPLINE,
    "cr": _SPLINE,
}
_SPELLINGS = {":": "@", "&": "and", "|": "or", "!": "not"}
_NO_CARET = "write a power with **, as in I(time ** 2)"
BY_SUBJECT = (
    "leave out `| id`, since `random` is always by subject. Centres may have an intercept each, by "
    "+ (1 | centre) in a mean's `fixed` or in the event's `covariates`"
)
_LARGEST_POWER = 10
MAX_KNOTS = 50


@lru_cache(maxsize=256)
def read_formula(formula: str) -> Terms:
    """Anything off the allow-list is refused."""
    try:
        tree = _tree(formula)
        _check_terms(tree)
        return Terms(tree)
    except InputError as error:
        raise InputError(f"the formula {formula[:200]!r} cannot be used: {error}.") from None


def formula_names(formula: str) -> list[str]:
    """The columns that a formula reads, `time` among them."""
    return list(read_formula(formula).names)


def matched_names(formula: str) -> list[str]:
    """The columns that the formula compares with particular values."""
    comparisons = (node for node in ast.walk(_tree(formula)) if isinstance(node, ast.Compare))
    exact = ast.Eq | ast.NotEq | ast.In | ast.NotIn
    return [name for x in comparisons if isinstance(x.ops[0], exact) for name in variables(x)]


def right_side(formula: str) -> str:
    return formula.strip().removeprefix("~")


def _tree(formula: str) -> ast.expr:
    if re.match(r"[^`\"']*~", right_side(formula)):
        raise InputError("give only what follows the ~")
    return parse(right_side(formula), _SPELLINGS)


def function_of(node: ast.AST) -> str | None:
    return node.func.name if isinstance(node, ast.Call) and isinstance(node.func, Name) else None


def is_visit_factor(node: ast.expr) -> bool:
    return function_of(node) == "C" and "time" in variables(node)


def options_of(call: ast.Call) -> dict[str, Any]:
    """A call's checked options. Those that hold points are sorted lists."""
    name = str(function_of(call))
    given = [("df", value) for value in call.args[1:]]
    options: dict[str, Any] = {}
    for option, node in [*given, *((str(word.arg), word.value) for word in call.keywords)]:
        if option not in FUNCTIONS[name] or option in options:
            raise InputError(f"the options of {name}() are {', '.join(FUNCTIONS[name])}, once each")
        if option in ("df", "degree"):
            if (number := literal(node)) not in range(1, MAX_KNOTS + 1):
                raise InputError(f"{option} must be a whole number from 1 to {MAX_KNOTS}")
            options[option] = int(number)  # type: ignore[call-overload]
            continue
        items = node.elts if isinstance(node, ast.List) else [node]
        if isinstance(node, ast.Call) and function_of(node) == "c" and not node.keywords:
            items = node.args
        points = [float(x) for item in items if isinstance(x := literal(item), int | float)]
        if not 0 < len(points) == len(items) <= MAX_KNOTS:
            raise InputError(f"{option} must be a list of up to {MAX_KNOTS} numbers, as [6, 12]")
        if option == "Boundary.knots" and not len(points) == len(set(points)) == 2:
            raise InputError("Boundary.knots must be two different numbers")
        options[option] = sorted(points)
    return options


def covariate_names(study: "Study") -> list[str]:
    """The baseline covariates that a study's formulas use, as the formulas spell them."""
    markers = {marker.name for marker in study.markers}
    event = study.event
    formulas = [*event.formulas.values(), *event.crossed_with] if event else []
    found = {name for formula in formulas for name in formula_names(formula)}
    found |= set(event.stratum_columns if event else ())
    for marker in study.markers:
        found |= set(marker.curve.variables) - markers
        for key, formula in marker.formulas.items():
            others = markers if key in marker.curve.marker_keys else set()
            found |= set(formula_names(formula)) - others
    return sorted(found - {"time"})


def centre_names(study: "Study") -> list[str]:
    """The columns of terms like (1 | centre)."""
    sections: list[Any] = [*study.markers, *([study.event] if study.event else [])]
    formulas = (formula for section in sections for formula in section.formulas.values())
    return sorted({name for formula in formulas for name in read_formula(formula).groups})


def crossed_with_time(formula: str) -> list[str]:
    """The covariates that share a term with `time`."""
    read = read_formula(formula)
    terms = ([x for text in term for x in variables(read.variables[text])] for term in read.terms)
    return [*dict.fromkeys(x for names in terms if "time" in names for x in names if x != "time")]


def has_loose_jump(formula: str) -> bool:
    """Whether it compares time with anything but by <, <=, > or >= with a number."""
    for node in ast.walk(_tree(formula)):
        if isinstance(node, ast.Compare) and "time" in variables(node):
            sides = sorted([node.left, *node.comparators], key=lambda x: isinstance(x, Name))
            is_plain = isinstance(literal(sides[0]), int | float) and isinstance(sides[1], Name)
            if not is_plain or isinstance(node.ops[0], ast.Eq | ast.NotEq):
                return True
    return False


def is_added_slope(column: str) -> bool:
    """Whether a column is time by a covariate, which adds to a subject's own slope."""
    return ":" in column and "time" in column.split(":")


def is_plain_term(formula: str, name: str) -> bool:
    """Whether `name` enters the formula only by being added to it."""

    def plain(node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return plain(node.left) and plain(node.right)
        return isinstance(node, Name) or name not in variables(node)

    return plain(_tree(formula))


def _check_terms(node: ast.expr) -> None:
    match node:
        case Name() | ast.Constant(value=0 | 1):
            pass
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
            _check_terms(node.operand)
        case ast.BinOp(op=ast.BitXor()):
            raise InputError(_NO_CARET)
        case ast.BinOp(op=ast.Pow()):
            _check_power(node)
            if isinstance(node.left, Name):
                raise InputError(f"write a power as I({node.left.spelling} ** 2)")
            _check_terms(node.left)
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.MatMult() | ast.Div()):
            _check_terms(node.left)
            _check_terms(node.right)
        case ast.BoolOp(op=ast.Or(), values=[ast.Constant(value=1), Name() as by]) if (
            by.name != "time"
        ):
            pass
        case ast.BoolOp(op=ast.Or()):
            raise InputError(BY_SUBJECT)
        case ast.Call():
            _check_call(node)
        case _:
            raise InputError("join terms with +, -, * and :, and put arithmetic inside I()")


def _check_call(node: ast.Call) -> None:
    if not isinstance(node.func, Name) or node.func.spelling not in FUNCTIONS:
        raise InputError(f"the only functions are {', '.join(FUNCTIONS)}")
    name = node.func.name
    has_options = is_visit_factor(node) if name == "C" else bool(FUNCTIONS[name])
    if not node.args or (not has_options and (len(node.args) > 1 or node.keywords)):
        hint = "; data.levels orders a factor's levels" if name == "C" else ""
        raise InputError(f"{name}() takes one variable{hint}")
    if is_visit_factor(node) and not isinstance(node.args[0], Name):
        raise InputError("the visit as a factor is C(time), with nothing done to time")
    _check_arithmetic(node.args[0])
    options_of(node)


def _check_arithmetic(node: ast.expr) -> None:
    match node:
        case Name():
            if "." in node.name and node.spelling == node.name:
                raise InputError(f"inside a function, write {node.name} in `backticks`")
            if re.search(r"""["']""", node.name):
                raise InputError("a name with a quotation mark cannot stand inside a function")
        case ast.Constant(value=int() | float()):
            pass
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not()):
            _check_arithmetic(node.operand)
        case ast.BoolOp():
            for value in node.values:
                _check_arithmetic(value)
        case ast.BinOp(op=ast.BitXor()):
            raise InputError(_NO_CARET)
        case ast.BinOp(op=ast.Pow()):
            _check_power(node)
            _check_arithmetic(node.left)
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div()):
            _check_arithmetic(node.left)
            _check_arithmetic(node.right)
        case ast.Compare(comparators=[right]):
            _check_arithmetic(node.left)
            if not isinstance(text := literal(right), str):
                _check_arithmetic(right)
            elif re.search(r"""["'`(){}\[\]]""", text):
                raise InputError("a text in a formula may hold no quotation mark or bracket")
        case ast.Call():
            if is_visit_factor(node):
                raise InputError("C(time) cannot stand inside a function")
            _check_call(node)
        case _:
            raise InputError("only arithmetic and comparisons may stand inside a function")


def _check_power(node: ast.BinOp) -> None:
    power = literal(node.right)
    if not isinstance(power, int | float) or abs(power) > _LARGEST_POWER:
        raise InputError(f"a power must be a number up to {_LARGEST_POWER}")
    if not variables(node.left):
        raise InputError("only a variable may be raised to a power")
