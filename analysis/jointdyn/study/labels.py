"""The `labels` section: what readers see in place of a study's names.

Everything here gives plain text. No fit depends on it, and no table's names do.
"""

import difflib
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, RootModel, model_validator

from jointdyn.study.formulas import read_formula
from jointdyn.study.parts import Marker
from jointdyn.study.section import Section

_LONGEST, _ALIKE = 80, 0.85
_WITH_UNIT = re.compile(r"(.*?\S) \(((?:[^()]|\([^()]*\))+)\)")
# A colon outside brackets and backticks joins the factors of a design column.
_FACTOR = re.compile(r"(?:`[^`]*`|\[[^\]]*\]|\([^)]*\)|[^:])+")
_LEVEL = re.compile(r"(?:(?:C|factor)\()?(`[^`]+`|[^\[(),]+)(?:,.*)?\)?\[(.*)\]")


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    if not 0 < len(text) <= _LONGEST:
        raise ValueError(f"give 1 to {_LONGEST} characters.")
    if any(unicodedata.category(c) in ("Cc", "Cs") or c in "\ufffe\uffff" for c in text):
        raise ValueError("it holds a character that cannot be printed. Type it again.")
    return text


Text = Annotated[str, AfterValidator(_one_line)]


class Label(Section):
    label: Text | None = None
    unit: Text | None = None
    levels: dict[str, Text] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        found = _WITH_UNIT.fullmatch(given.strip())
        return {"label": found[1], "unit": found[2]} if found else {"label": given}

    @model_validator(mode="after")
    def _levels_differ(self) -> "Label":
        if len(set(self.levels.values())) < len(self.levels):
            raise ValueError("two levels have the same label. Change one.")
        return self


class Labels(RootModel[dict[str, Label]]):
    """By the name of a marker, a cause, a state or a column, or `event`.

    A name with no label stands for itself. `capital` gives the form that starts a sentence.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)
    root: dict[str, Label] = Field(default_factory=dict)

    def name(self, name: str) -> str:
        """As in "tumour size"."""
        return self._of(name).label or name

    def unit(self, name: str) -> str:
        return self._of(name).unit or ""

    def with_unit(self, name: str) -> str:
        """As in "tumour size (mm)"."""
        return self.name(name) + (f" ({unit})" if (unit := self.unit(name)) else "")

    def modelled(self, marker: Marker) -> str:
        """A marker on its transformed scale, as in "log tumour size (mm)"."""
        scale = {"identity": "", "sqrt": "square root of "}.get(marker.transform)
        return (f"{marker.transform} " if scale is None else scale) + self.with_unit(marker.name)

    def event(self, cause: str = "event") -> str:
        """Of `event`, `event.relapse` or `relapse`: as in "the event" or "relapse"."""
        cause = cause.removeprefix("event.")
        if "." in cause and cause not in self.root:  # a transition
            state, _, end = cause.rpartition(".")
            return f"{self.event(end)} from {self.event(state)}"
        if self._of(cause).label:
            return self.with_unit(cause)
        return "the event" if cause == "event" else cause.replace("_", " ")

    def free(self) -> str:
        """As in "probability of being alive" and "probability of being free of relapse"."""
        event = self.event()
        return {"the event": "event-free", "death": "alive"}.get(event, f"free of {event}")

    def level(self, column: str, level: object) -> str:
        """An arm, or another value of a factor."""
        levels, text = self._of(column).levels, str(level)
        return levels.get(text) or levels.get(text.removesuffix(".0"), text)

    def term(self, column: str) -> str:
        """A design's column, such as `age`, `arm[B]` or `time:arm[B]`."""
        return " \N{MULTIPLICATION SIGN} ".join(map(self._factor, _FACTOR.findall(column)))

    def terms(self, formula: str, intercept: bool = False) -> list[str]:
        """A formula's terms."""
        read = read_formula(formula)
        found = [self.term(":".join(term)) for term in read.terms]
        found += [f"a random effect of {self.name(column)}" for column in read.groups]
        return ["the intercept"] * (intercept and read.has_intercept) + found

    def _factor(self, text: str) -> str:
        if found := _LEVEL.fullmatch(text):
            column = found[1].strip("`")
            return f"{self.name(column)}: {self.level(column, found[2])}"
        if found := re.fullmatch(r"scale\(([^(),]+)\)", text):
            return f"{self.name(found[1])} (in SDs)"
        if found := re.fullmatch(r"I\((\w+) \*\* ([23])\)", text):
            return self.name(found[1]) + {"2": "²", "3": "³"}[found[2]]
        return self.name(text.strip("`"))

    def _of(self, name: str) -> Label:
        return self.root.get(name) or Label()

    def problems(self, settings: Mapping[str, Any]) -> Iterator[str]:
        """Misspelt names. An unused label is allowed, so that studies can share theirs."""
        text = "\n".join(_texts({key: x for key, x in settings.items() if key != "labels"}))
        words = {word.casefold(): word for word in re.findall(r"[^\W\d]\w*", text)}
        words = {key: word for key, word in words.items() if word not in self.root}
        for name in self.root:
            close = difflib.get_close_matches(name.casefold(), words, 1, _ALIKE)
            if close and not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text):
                yield (
                    f"labels.{name}: the study has no marker, event or column of this name. "
                    f"Did you mean {words[close[0]]!r}? If not, remove the label."
                )


def _texts(settings: Any) -> Iterator[str]:
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, Mapping):
        yield from _texts([[key, x] for key, x in settings.items() if x is not None])
    elif isinstance(settings, list):
        for item in settings:
            yield from _texts(item)


def capital(text: str) -> str:
    """With a capital first, unless its first word is like ddI, eGFR, p53 or β-blocker."""
    return text[0].upper() + text[1:] if re.match(r"[a-z]{2,}\b|log10 |a ", text) else text
