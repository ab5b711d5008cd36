"""A formula's syntax tree expanded into terms, by the rules of R's `terms`."""

import ast
from collections.abc import Iterable
from functools import reduce

from jointdyn.errors import InputError
from jointdyn.study.syntax import Name, literal, variables

MAX_TERMS = 200

Term = tuple[str, ...]  # the variables that it multiplies


class Terms:
    """`terms` are in R's order, and `variables` in order of appearance."""

    def __init__(self, tree: ast.expr) -> None:
        self.names = variables(tree)
        self.variables: dict[str, ast.expr] = {}
        self.has_intercept = True
        self.trap: str | None = None  # Where R would not do what the formula seems to say.
        self.groups: list[str] = []  # the columns of terms like (1 | centre)
        self._constants = 0
        self.terms = sorted(self._expand(tree, adding=True), key=len)
        used = {variable for term in self.terms for variable in term}
        self.variables = {text: node for text, node in self.variables.items() if text in used}

    def _expand(self, node: ast.expr, adding: bool) -> list[Term]:
        match node:
            case ast.Constant():
                self._constants += 1
                self.has_intercept = (node.value == 1) == adding
                return []
            case ast.BoolOp(values=[_, Name(name=group)]):
                if not adding or group in self.groups:
                    raise InputError(f"add (1 | {group}) once, with a +")
                self.groups.append(group)
                return []
            case ast.UnaryOp(op=ast.USub()):
                if self._expand(node.operand, not adding):
                    self.trap = "a - with no term before it removes nothing. Write a - b."
                return []
            case ast.UnaryOp():
                return self._expand(node.operand, adding)
            case ast.BinOp(op=ast.Add()):
                return _distinct(self._expand(node.left, adding) + self._expand(node.right, adding))
            case ast.BinOp(op=ast.Sub()):
                kept = self._expand(node.left, adding)
                removed = set(map(frozenset, self._expand(node.right, not adding)))
                return [term for term in kept if frozenset(term) not in removed]
            case ast.BinOp(op=ast.Pow()):
                power = literal(node.right)
                if not isinstance(power, int) or power < 2:
                    raise InputError("a power of a sum must be a whole number, 2 or more")
                return reduce(_crossed, [self._operand(node.left, adding)] * power)
            case ast.BinOp():
                return reduce(_joined, self._products(node, adding))[1]
        text = node.name if isinstance(node, Name) else ast.unparse(node)
        if type(self.variables.setdefault(text, node)) is not type(node):
            raise InputError(f"{text} is both a column and a call; rename the column")
        return [(text,)]

    def _operand(self, node: ast.expr, adding: bool) -> list[Term]:
        constants, groups = self._constants, len(self.groups)
        terms = self._expand(node, adding)
        if len(self.groups) > groups:
            raise InputError("a term like (1 | centre) cannot be crossed with another")
        if not terms:
            raise InputError("0, 1 and a removed term can only be added or subtracted")
        if self._constants > constants:
            self.trap = "a 0 or 1 in brackets is not crossed with other terms. Move it outside."
        return terms

    def _products(self, node: ast.BinOp, adding: bool) -> list[tuple[ast.operator, list[Term]]]:
        """The operands of a run of * and /. Python ranks `:` with those, and R above them."""
        left = node.left
        # An operand in brackets starts later than its parent does.
        if (
            isinstance(left, ast.BinOp)
            and isinstance(left.op, ast.Mult | ast.Div | ast.MatMult)
            and left.col_offset == node.col_offset
        ):
            run = self._products(left, adding)
        else:
            run = [(ast.Mult(), self._operand(left, adding))]
        right = self._operand(node.right, adding)
        if isinstance(node.op, ast.MatMult):
            operator, last = run.pop()
            return [*run, (operator, _crossed(last, right))]
        return [*run, (node.op, right)]


def _joined(
    first: tuple[ast.operator, list[Term]], second: tuple[ast.operator, list[Term]]
) -> tuple[ast.operator, list[Term]]:
    (_, left), (operator, right) = first, second
    if isinstance(operator, ast.Div):
        return operator, _distinct(left + _crossed([sum(left, ())], right))
    return operator, _distinct(left + right + _crossed(left, right))


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(tuple(dict.fromkeys(first + second)) for first in left for second in right)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        if len(found) > MAX_TERMS:
            raise InputError(
                f"it expands to more than {MAX_TERMS} terms; cross fewer, or join them with +"
            )
    return list(found.values())
