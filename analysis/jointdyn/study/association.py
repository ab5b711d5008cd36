"""The terms that link markers to the event: products of links, times a formula's term."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from jointdyn.errors import InputError
from jointdyn.study.formulas import read_formula

if TYPE_CHECKING:
    from jointdyn.study.parts import Marker

# Each feature of a marker's course, with its options.
COURSES = {
    "value": ("lag",),
    "slope": ("over", "lag"),
    "acceleration": ("lag",),
    "area": ("over", "lag"),
    "change": ("over", "lag"),
}
TRANSFORMS = ("expit", "dexpit", "exp", "log", "log2", "log10", "sqrt", "abs")
_LARGEST_POWER = 10
_TOKEN = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|\*\*|.""", re.DOTALL)
_FORMS = (
    "Write marker.effect, value(marker.effect), value(marker), slope(marker), area(marker) or "
    "change(marker), and join a product's parts with a colon."
)

type Transform = str | float  # a function's name, or a power


@dataclass(frozen=True)
class Link:
    """One quantity of one marker. `transforms` act on it in turn.

    `cd4.time` has the kind "effect". With `whole`, it is `value(cd4.time)`: the effect with its
    intercept and covariates, or a course that the marker's family has of its own.
    """

    kind: str
    marker: str
    effect: str | None = None
    whole: bool = False
    over: float | None = None
    lag: float = 0.0
    transforms: tuple[Transform, ...] = ()

    @property
    def plain(self) -> "Link":
        return replace(self, transforms=())

    @property
    def is_level(self) -> bool:
        """Whether it moves when a constant is added to the marker."""
        return self.kind in ("value", "area")

    def __str__(self) -> str:
        text = f"{self.marker}.{self.effect}" if self.effect else self.marker
        if self.whole or not self.effect:
            options = {"over": self.over, "lag": self.lag}
            stated = [f"{key}={x:.12g}".replace("inf", "Inf") for key, x in options.items() if x]
            text = f"{'value' if self.whole else self.kind}({', '.join([text, *stated])})"
        for transform in self.transforms:
            text = spelt(transform, text)
        return text


@dataclass(frozen=True)
class Association:
    """The product of `links`, and of each column of the formula's term `by`, if there is one."""

    links: tuple[Link, ...]
    by: str = ""

    @property
    def label(self) -> str:
        return ":".join(map(str, self.links))

    @property
    def key(self) -> tuple[str, ...]:
        """The same for every spelling of the links' product."""
        return tuple(sorted(tight(str(link)) for link in self.links))


def tight(name: str) -> str:
    return name.replace(" ", "")


def spelt(transform: Transform, text: str) -> str:
    return f"{transform}({text})" if isinstance(transform, str) else f"{text} ** {transform:g}"


def needs_positive(transform: Transform) -> bool:
    if isinstance(transform, str):
        return transform.startswith(("log", "sqrt"))
    return transform < 0 or transform % 1 != 0


def transformed(transform: Transform, x: Any, floor: float, xp: Any) -> Any:
    """With NumPy or PyTensor as `xp`. What needs a positive number takes at least `floor`."""
    if needs_positive(transform):
        x = xp.maximum(x, floor)
        if not isinstance(transform, str):
            return xp.exp(transform * xp.log(x))
    match transform:
        case float():
            return math.prod([x] * int(transform))
        case "expit" | "dexpit":
            share = 1 / (1 + xp.exp(-xp.clip(x, -300, 300)))
            return share if transform == "expit" else share * (1 - share)
        case "log2":
            return xp.log(x) / math.log(2)
    return getattr(xp, transform)(x)


@lru_cache(maxsize=1024)
def read_term(text: str) -> Association:
    try:
        found, by = split_term(text)
        if not found or not all(_split(text, ":")):
            raise InputError(_FORMS)
        if len(set(found)) < len(found):
            raise InputError("Write a link's product with itself as a power, such as ** 2.")
        if len(_split(by, "+")) > 1 or len(_split(by, "*")) > 1:
            raise InputError("List each term by itself, or cross with a sum in brackets.")
        if by and (read_formula(by).groups or not read_formula(by).terms):
            raise InputError("Cross a link with covariates or functions of time.")
    except InputError as error:
        raise InputError(f"{text[:200]!r} is not an association term. {error}") from None
    return Association(found, by)


def split_term(text: str) -> tuple[tuple[Link, ...], str]:
    """The links of a term or of a coefficient's name, and the rest of it."""
    factors = [(factor, _link(factor)) for factor in _split(text, ":")]
    return tuple(x for _, x in factors if x), ":".join(factor for factor, x in factors if not x)


def links_of(terms: Iterable[str]) -> list[Link]:
    return [link for term in terms for link in read_term(term).links]


def gathered(terms: Iterable[str]) -> list[Association]:
    """One for each product of links. Its `by` is the whole formula of that product's coefficient.

    As in R, a factor has a column for every level unless the product also stands alone.
    """
    found: dict[tuple[str, ...], list[Association]] = {}
    for term in map(read_term, terms):
        found.setdefault(term.key, []).append(term)
    formulas = (
        ["0" if all(x.by for x in own) else "1", *(x.by for x in own if x.by)]
        for own in found.values()
    )
    pairs = zip(found.values(), formulas, strict=True)
    return [replace(own[0], by=" + ".join(formula)) for own, formula in pairs]


def with_effect_quoted(term: str, markers: Iterable["Marker"]) -> str:
    """`y.time:x` is one random effect if the marker has it, and else a product."""
    owner, _, rest = term.strip().partition(".")
    factors = _split(rest, ":")
    for marker in (marker for marker in markers if marker.name == owner and factors[1:]):
        effects = [sorted(name.split(":")) for name in marker.family.effect_names]
        with suppress(InputError):  # It is reported elsewhere.
            random = read_formula(marker.formulas.get("random", "1"))
            effects += [sorted(map(tight, names)) for names in random.terms]
        for size in range(len(factors), 1, -1):
            if sorted(tight(re.sub(r"\[[^\]]*\]$", "", x)) for x in factors[:size]) in effects:
                return ":".join([f"{owner}.`{':'.join(factors[:size])}`", *factors[size:]])
    return term


def _depths(text: str) -> Iterator[tuple[re.Match[str], int]]:
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([") - (token[0] in ")]")
        yield token, depth


def _split(text: str, separator: str) -> list[str]:
    """Outside brackets and quotes."""
    cuts = [x.span() for x, depth in _depths(text) if x[0] == separator and not depth]
    edges = [0, *(edge for cut in cuts for edge in cut), len(text)]
    return [text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _link(text: str, depth: int = 0) -> Link | None:
    """None for what can only be a formula's."""
    if depth > _LARGEST_POWER or len(_split(text, "+")) > 1 or len(_split(text, "*")) > 1:
        return None
    base, *powers = _split(text, "**")
    if powers and (inner := _link(base, depth + 1)):
        power = _number(" ".join(powers).strip("()"))
        if not 0 < abs(power) <= _LARGEST_POWER or power == 1:
            raise InputError(f"A power is a number up to {_LARGEST_POWER}, and not 0 or 1.")
        return replace(inner, transforms=(*inner.transforms, power))
    if effect := re.fullmatch(r"(\w+)\.(?:`(.+)`|([^\W\d].*))", text):
        return Link("effect", effect[1], effect[2] or effect[3])
    call = re.fullmatch(r"(\w*)\s*\((.*)\)", text, re.DOTALL)
    if not call or any(level < 0 for _, level in _depths(call[2])):
        return None
    if call[1] in COURSES:
        return _course(call[1], *_split(call[2], ","))
    if not (inner := _link(call[2].strip(), depth + 1)) or call[1] in ("", "I"):
        return inner
    if call[1] not in TRANSFORMS:
        raise InputError(f"A link takes only {', '.join(TRANSFORMS)} and a power, as in ** 2.")
    return replace(inner, transforms=(*inner.transforms, call[1]))


def _course(kind: str, argument: str, *options: str) -> Link:
    named = re.fullmatch(r"(\w+)(?:\.(\w+))?", argument)
    if not named or (named[2] and kind != "value"):
        raise InputError(_FORMS)
    stated: dict[str, Any] = {}
    for key, _, value in (map(str.strip, option.partition("=")) for option in options):
        if key not in COURSES[kind] or key in stated:
            raise InputError(f"{kind}() takes a marker, then {' and '.join(COURSES[kind])}.")
        stated[key] = length = _number(value)
        if not (0 <= length < math.inf if key == "lag" else length > 0):
            raise InputError(f"Give a positive length of time in `{key}`, as in {key}=1.")
    if kind != "slope" and stated.get("over") == math.inf:
        del stated["over"]
    return Link("effect" if named[2] else kind, named[1], named[2], bool(named[2]), **stated)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
