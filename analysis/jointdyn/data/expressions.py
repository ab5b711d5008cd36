"""Expressions over raw columns, such as `status != "alive"`. They are interpreted, never run."""

import ast
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from jointdyn.data.columns import MISSING, Column
from jointdyn.data.ledger import Floats, Mask
from jointdyn.data.table import Table
from jointdyn.errors import InputError
from jointdyn.study.messages import listing, nearest
from jointdyn.study.syntax import Name, literal, parse, variables

# R's operators take R's precedence, so that `a == 1 & b == 2` means what it says.
SPELLINGS = {
    **{"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "%in%": "in", "^": "**"},
    "=": "==",
    **dict.fromkeys(("TRUE", "True", "true"), "1"),
    **dict.fromkeys(("FALSE", "False", "false"), "0"),
    **{word: word for word in ("and", "or", "not", "in")},
}
_FUNCTIONS = {"log": np.log, "log10": np.log10, "sqrt": np.sqrt, "exp": np.exp, "abs": np.abs}
_OPERATORS: dict[type, np.ufunc] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.power, ast.Eq: np.equal, ast.NotEq: np.not_equal},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
}
_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "event", "dead", "died", "death"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "censored", "alive"), 0.0),
}


@dataclass(frozen=True)
class Values:
    """A number for each row. NaN is missing, unless `spoiled`: that row is already reported."""

    numbers: Floats
    spoiled: Mask


def possible_columns(text: str) -> set[str]:
    """The text may be a column's whole name, or an expression over several."""
    try:
        return {text, *variables(parse(text, SPELLINGS))}
    except InputError:
        return {text}


def bare_column(table: Table, text: str, key: str) -> Column | None:
    """The column, if the text is no more than a column's name."""
    if table.find(text):
        return table.column(text, key)
    try:
        tree = parse(text, SPELLINGS)
    except InputError:
        return table.column(text, key)
    return table.column(tree.name, key) if isinstance(tree, Name) else None


def evaluate(
    table: Table, text: str, key: str, truth: bool = False, strict: bool = False
) -> Values:
    """An expression's value in each row; with `truth`, 0 or 1.

    If `strict`, a comparison with a text that no cell holds is taken for a misspelling.
    """
    interpreter = _Interpreter(table, key, strict)
    if truth:
        return interpreter.run(text, interpreter.truth)
    if (column := bare_column(table, text, key)) is not None:
        return Values(column.numbers(), column.spoiled.copy())
    return interpreter.run(text, interpreter.number)


def evaluate_time(table: Table, text: str, key: str) -> Values:
    """As `evaluate`, with durations converted to the study's unit."""
    column = bare_column(table, text, key)
    if column is not None and column.declared.unit is None:
        return evaluate(table, text, key)
    interpreter = _Interpreter(table, key, strict=False)
    return interpreter.run(text, interpreter.time)


def chosen_rows(table: Table, text: str, key: str, strict: bool, part: str | None = None) -> Mask:
    """The rows that a filter chooses. The others are counted under `part`.

    A blank cell equals nothing but `""`, and is neither more nor less than anything. So every row
    is chosen either by a condition or by its negation.
    """
    interpreter = _Interpreter(table, key, strict, filters=True)
    chosen = interpreter.run(text, interpreter.truth).numbers == 1
    if part is not None:
        ledger, left = table.origin.ledger, "left out: " if key.startswith("data.") else ""
        ledger.count(part, f"{left}not chosen by {key}", "rows", int((~chosen).sum()))
        for what, rows in interpreter.unordered.items():
            ledger.count(part, f"of these, with no {what}", "rows", int((rows & ~chosen).sum()))
    return chosen


def _with_words(column: Column) -> Floats:
    """A column of numbers, or of words that mean 1 and 0."""
    if column.share_of_numbers() > 0:
        return column.numbers()
    numbers = column.spread(column.texts.str.lower().map(_WORDS).to_numpy(float))
    remedy = f'Compare the column with a text, as in `{column.name} == "..."`.'
    column.refuse(np.isnan(numbers) & (column.codes >= 0), "does not say yes or no", remedy)
    return numbers


def _truths(column: Column, key: str) -> Floats:
    numbers = _with_words(column)
    other = ~np.isnan(numbers) & ~np.isin(numbers, (0, 1))
    remedy = f"Say which values count, as in `{key}: {column.name} == 1`."
    if np.isin(numbers[~np.isnan(numbers)], (1, 2)).all():
        remedy = f"For R's coding, where 2 is the event, write `{key}: {column.name} == 2`."
    column.refuse(other, "is neither 0 nor 1", remedy)
    if other.any():
        column.spoiled[:] = True
    return np.where(column.spoiled, np.nan, numbers)


@dataclass
class _Interpreter:
    table: Table
    key: str
    strict: bool
    filters: bool = False
    columns: list[Column] = field(default_factory=list)
    # The rows in which a filter compared the size of a blank, by column.
    unordered: dict[str, Mask] = field(default_factory=dict)

    def run(self, text: str, read: Callable[[ast.expr], Floats]) -> Values:
        table = self.table
        column = bare_column(table, text, self.key)
        if column is not None and column.spoiled.all():
            return Values(np.full(len(table), np.nan), column.spoiled.copy())
        try:
            with np.errstate(all="ignore"):
                numbers = read(parse(text, SPELLINGS) if column is None else Name(column.name))
        except InputError as error:
            table.origin.ledger.problems.append(
                f"{table.origin.name}: {self.key}: {text[:200]!r} is not a column, nor an "
                f"expression that can be used: {error}."
            )
            return Values(np.full(len(table), np.nan), np.ones(len(table), bool))
        spoiled = np.zeros(len(table), bool)
        for used in self.columns:
            spoiled |= used.spoiled
        return Values(np.where(spoiled, np.nan, numbers), spoiled)

    def column(self, node: Name) -> Column:
        self.columns.append(self.table.column(node.name, self.key))
        return self.columns[-1]

    def is_duration(self, node: ast.expr) -> bool:
        """Whether it means the same in any unit: durations, their sums, and zero."""
        match node:
            case Name():
                return any(column.declared.unit for column in self.table.find(node.name))
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self.is_duration(node.left) and self.is_duration(node.right)
        return literal(node) == 0

    def time(self, node: ast.expr) -> Floats:
        match node:
            case Name() if self.is_duration(node):
                return self.column(node).durations()
            case ast.BinOp() if self.is_duration(node):
                return _OPERATORS[type(node.op)](self.time(node.left), self.time(node.right))
            case ast.BinOp(op=ast.Div() | ast.Mult()):
                if any(self.is_duration(Name(name)) for name in variables(node)):
                    raise InputError("a duration is converted to data.time_unit, so name it bare")
        return self.number(node)

    def number(self, node: ast.expr) -> Floats:
        match node:
            case Name():
                column = self.column(node)
                words = column.is_text and column.texts.str.lower().isin(list(_WORDS)).all()
                return _with_words(column) if words else column.numbers()
            case ast.Constant(value=int() | float() as value):
                return np.full(len(self.table), float(str(value)))
            case ast.UnaryOp(op=ast.USub()):
                return -self.number(node.operand)
            case ast.BinOp() if type(node.op) in _OPERATORS:
                operands = self.number(node.left), self.number(node.right)
                return self.defined(_OPERATORS[type(node.op)](*operands), node, *operands)
            case ast.Call(func=Name(name=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
                operand = self.number(argument)
                return self.defined(_FUNCTIONS[name](operand), node, operand)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
                return self.truth(node)
            case ast.Call(func=Name(name="is.na")):
                return self.truth(node)
        raise InputError(
            "use columns, numbers, + - * / **, comparisons, and, or, not, is.na, "
            + ", ".join(_FUNCTIONS)
        )

    def defined(self, result: Floats, node: ast.expr, *operands: Floats) -> Floats:
        """Undefined arithmetic must not pass for a missing value."""
        bad = ~np.isfinite(result) & np.isfinite(operands).all(axis=0)
        if bad.any():
            if not variables(node):
                raise InputError("its arithmetic is undefined")
            self.table.column(variables(node)[-1], self.key).refuse(
                bad,
                f"makes {self.key} undefined, as a zero does under a division or a logarithm",
                "Correct or empty the cell.",
            )
        return np.where(bad, np.nan, result)

    def truth(self, node: ast.expr) -> Floats:
        """1, 0, or NaN where missing cells leave it open."""
        match node:
            case Name():
                return self.decided(_truths(self.column(node), self.key))
            case ast.Call(func=Name(name="is.na"), args=[argument], keywords=[]):
                return self.blank(argument).astype(float)
            case ast.Constant(value=0 | 1):
                return self.number(node)
            case ast.UnaryOp(op=ast.Not()):
                return 1 - self.truth(node.operand)
            case ast.BoolOp():
                parts = np.array([self.truth(value) for value in node.values])
                decisive = float(isinstance(node.op, ast.Or))
                return np.where((parts == decisive).any(axis=0), decisive, parts.max(axis=0))
            case ast.Compare(ops=[operator], comparators=[right]):
                return self.compare(node.left, operator, right)
        raise InputError("it must be a condition, such as `status == 2` or `a > 0 and a < 5`")

    def decided(self, truths: Floats) -> Floats:
        """In a filter, what a blank cell leaves open is false."""
        return np.nan_to_num(truths) if self.filters else truths

    def blank(self, node: ast.expr) -> Mask:
        return self.column(node).blank if isinstance(node, Name) else np.isnan(self.time(node))

    def compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Floats:
        is_equality = isinstance(operator, ast.Eq | ast.NotEq)
        if is_equality and literal(left) is not None:
            left, right = right, left
        if isinstance(operator, ast.In | ast.NotIn) or (is_equality and literal(right) is not None):
            if is_equality and not isinstance(literal(right), str | int | float):
                raise InputError("several values are compared by `in`")
            holds = self.among(left, _choices(right))
        elif isinstance(literal(left), str) or isinstance(literal(right), str):
            raise InputError("a text can only be compared by ==, != or in")
        elif isinstance(right, Name) and not self.table.find(right.name):
            advice = "write is.na(...)" if right.name == "NA" else 'a text goes in "quotes"'
            raise InputError(f"there is no column {right.name!r}; {advice}")
        else:
            read = self.time if self.is_duration(left) and self.is_duration(right) else self.number
            first, second = read(left), read(right)
            compare = np.equal if is_equality else _OPERATORS[type(operator)]
            holds = np.where(np.isnan(first) | np.isnan(second), np.nan, compare(first, second))
            for side, numbers in ((left, first), (right, second)):
                if variables(side) and not is_equality:
                    self.unordered[" or ".join(variables(side))] = np.isnan(numbers)
        holds = self.decided(holds)
        return 1 - holds if isinstance(operator, ast.NotIn | ast.NotEq) else holds

    def among(self, node: ast.expr, choices: list[object]) -> Floats:
        """A blank cell leaves it open, unless `""` is one of the choices."""
        named = [choice for choice in choices if str(choice).strip()]
        # A long id has more digits than a float holds.
        if any(isinstance(c, str) or (isinstance(c, int) and abs(c) >= 2**53) for c in named):
            among = self.among_texts(node, named)
        elif named:
            is_zero = named == [0] and self.is_duration(node)
            numbers = self.time(node) if is_zero else self.number(node)
            found = np.isin(numbers, [float(str(choice)) for choice in named])
            among = np.where(np.isnan(numbers), np.nan, found)
        else:
            among = np.zeros(len(self.table))
        return among if len(named) == len(choices) else np.where(self.blank(node), 1.0, among)

    def among_texts(self, node: ast.expr, choices: list[object]) -> Floats:
        if not isinstance(node, Name):
            raise InputError("only a column can be compared with a text")
        column = self.column(node)
        cells, labels = column.texts.str.lower(), column.labels.str.lower()
        texts = [unicodedata.normalize("NFC", str(choice)).strip().lower() for choice in choices]
        absent = [text for text in texts if not ((cells == text) | (labels == text)).any()]
        if self.strict and not column.spoiled.all():
            if missing := [text for text in absent if text in MISSING]:
                raise InputError(f"{listing(missing)} is read as blank; write is.na({node.name})")
            # A column that is wholly blank has nothing to misspell.
            if absent and not cells.empty:
                known = [*column.texts[:1000], *column.labels.dropna()]
                hint = nearest(absent[0], known).rstrip(".")
                raise InputError(f"no cell of {column.name!r} holds {listing(absent)}. {hint}")
        return column.spread((cells.isin(texts) | labels.isin(texts)).to_numpy(float))


def _choices(node: ast.expr) -> list[object]:
    match node:
        case ast.Call(func=Name(name="c"), args=items) | ast.List(items) | ast.Tuple(items):
            choices = [
                "" if isinstance(item, Name) and item.spelling == "NA" else literal(item)
                for item in items
            ]
        case _:
            choices = [literal(node)]
    if not all(isinstance(choice, str | int | float) for choice in choices):
        raise InputError('`in` takes a list of numbers or texts, such as ["dead", "transplanted"]')
    return choices
