"""Prior laws as a study file writes them, such as "normal(0, 0.5)"."""

import math
import re
from dataclasses import dataclass

from jointdyn.errors import InputError

# Each family's support and arguments.
FAMILIES: dict[str, tuple[str, tuple[str, ...]]] = {
    "normal": ("real", ("mean", "sd")),
    "student_t": ("real", ("df", "mean", "scale")),
    "half_normal": ("positive", ("scale",)),
    "half_cauchy": ("positive", ("scale",)),
    "lognormal": ("positive", ("log_mean", "log_sd")),
    "exponential": ("positive", ("rate",)),
    "gamma": ("positive", ("shape", "rate")),
    "inverse_gamma_variance": ("positive", ("shape", "scale")),
    "lkj": ("correlation", ("shape",)),
}


@dataclass(frozen=True)
class Law:
    family: str
    arguments: tuple[float, ...]

    @property
    def support(self) -> str:
        return FAMILIES[self.family][0]

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{value:.6g}' for value in self.arguments)})"


def law(family: str, *arguments: float) -> Law:
    return Law(family, tuple(float(value) for value in arguments))


def parse_law(text: str) -> Law:
    call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text)
    if not call or call[1] not in FAMILIES:
        forms = ", ".join(f"{name}({', '.join(names)})" for name, (_, names) in FAMILIES.items())
        raise InputError(f"{text!r} is not a prior. Write one of {forms}.")
    names = FAMILIES[call[1]][1]
    try:
        arguments = dict(zip(names, map(float, call[2].split(",")), strict=True))
    except ValueError:
        raise InputError(f"{text!r}: write {call[1]}({', '.join(names)}) with numbers.") from None
    for name, value in arguments.items():
        if not math.isfinite(value) or (value <= 0 and not name.endswith("mean")):
            raise InputError(f"{text!r}: {name} cannot be {value:g}.")
    return law(call[1], *arguments.values())


def names_parameter(pattern: str, name: str) -> bool:
    """Only `*` is special, since names hold brackets. `y.sd(x)` also names `y.sd(x | arm[A])`."""
    spellings = (name, re.sub(r"(\.sd\(.*?) \| .*", r"\1)", name))
    return any(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), x) for x in spellings)
