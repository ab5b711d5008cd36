"""Reading formulas and expressions into syntax trees, without evaluating them."""

import ast
import re
from collections.abc import Mapping

from jointdyn.errors import InputError

MAX_LENGTH = 1000
_TOKEN = re.compile(
    r"""(?P<space>[ \t\n]+)
      | (?P<text>"[^"\\\n]*"|'[^'\\\n]*')
      | (?P<quoted>`[^`\\\n]+`)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
      | (?P<name>[^\W\d][\w.]*)
      | (?P<operator>%in%|\*\*|&&|\|\||[=!<>]=|[-+*/^:()\[\],=<>&|!])""",
    re.VERBOSE,
)


class Name(ast.expr):
    """A column or function, with the text that stood for it."""

    def __init__(self, spelling: str) -> None:
        super().__init__()
        self.spelling = self.id = spelling  # `ast.unparse` writes the id.
        self.name = spelling.strip("`")


def parse(text: str, spellings: Mapping[str, str]) -> ast.expr:
    """Parse with Python's grammar, after rewriting the tokens in `spellings` into it."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"it is longer than {MAX_LENGTH} characters")
    names: dict[str, str] = {}
    pieces, position = [], 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            raise InputError(f"{text[position]!r} is not allowed; put odd names in `backticks`")
        piece, position = token[0], token.end()
        if piece in spellings:
            pieces.append(spellings[piece])
        elif token.lastgroup in ("name", "quoted"):
            # Placeholders let a column be called `class` or with.time.
            pieces.append(f"n{len(names)}")
            names[pieces[-1]] = piece
        elif token.lastgroup != "space":
            pieces.append(piece)
    try:
        tree = ast.parse(" ".join(pieces), mode="eval")
        return _RestoreNames(names).visit(tree).body
    except (SyntaxError, RecursionError, MemoryError):
        raise InputError("it is not well formed; put odd names in `backticks`") from None


class _RestoreNames(ast.NodeTransformer):
    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = names

    def visit_Name(self, node: ast.Name) -> Name:
        return Name(self.names[node.id])

    def visit_keyword(self, node: ast.keyword) -> ast.keyword:
        return ast.keyword(self.names.get(node.arg or ""), self.visit(node.value))


def variables(tree: ast.AST) -> list[str]:
    """The names in a tree that are not functions, in order of appearance."""
    if isinstance(tree, Name):
        return [tree.name]
    children = (
        [*tree.args, *tree.keywords] if isinstance(tree, ast.Call) else ast.iter_child_nodes(tree)
    )
    return list(dict.fromkeys(name for child in children for name in variables(child)))


def literal(node: ast.expr) -> object:
    """The value of a number, a text or a list of them, and None for anything else."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
