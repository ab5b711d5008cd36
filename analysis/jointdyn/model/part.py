"""What every part of a model is, and how a study file's keys are gathered from the parts.

A part is first made from its section of the study file, which is quick, and can then be checked
and described. `declare` gives it parameters, and makes it one of a `JointModel`'s parts.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from jointdyn.study.formulas import read_formula
from jointdyn.study.section import Section

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from jointdyn.model.tensors import Arrays, Tensor, Tensors
    from jointdyn.study.schema import Study

type Registry = Mapping[str, type[Part]]
type Facts = dict[str, Any]  # what a model took from its trial, as model.json has it
type Named = dict[str, Any]  # a value, or an array of draws, by its name in summary.csv
type Fitted = Any  # assessment.draws.Fitted, which a fit's code may not import


@dataclass(frozen=True)
class Effect:
    marker: str
    name: str
    prior_scale: float  # of the half-normal default on its SD

    @property
    def label(self) -> str:
        return f"{self.marker}.{self.name}"


@dataclass(frozen=True)
class Term:
    """A piece of the log likelihood: `values[j]` belongs to subject `subject[j]`."""

    subject: Tensor
    values: Tensor


class Maths(Protocol):
    """Where a part writes its equations, in LaTeX. See `report.equations.Block`."""

    study: Study
    facts: Facts

    def word(self, text: str) -> str: ...
    def name(self, symbol: str, parameter: str) -> str: ...
    def coefficient(self, letter: str, parameter: str) -> str: ...
    def column(self, name: str) -> str: ...
    def columns(self, key: str) -> list[str]: ...
    def covariates(self, key: str, letter: str, prefix: str) -> list[str]: ...
    def line(self, start: str, terms: list[str] | None = None, end: str = "") -> None: ...
    def note(self, template: str, *values: object) -> None: ...


def centre_terms(maths: Maths, formula: str) -> list[str]:
    """In LaTeX, what a formula's terms like (1 | centre) add."""
    return [f"u_{{{maths.word(column)}(i)}}" for column in read_formula(formula).groups]


def write_centres(maths: Maths, formula: str, prefix: str) -> None:
    for column in read_formula(formula).groups:
        sd = maths.coefficient(r"\omega", f"{prefix}sd({column})")
        maths.line(rf"u_{{{maths.word(column)}}} \sim N(0, {sd}^2)")


class PartKeys(Section):
    """A part's keys in the study file. Each has a default, as other parts leave it out."""

    # Why the keys are refused beside another part, if the usual words do not serve.
    why_unused: ClassVar[str] = ""


class Part:
    """Pure functions of `p` (population values by key), `b` (an effect a vector) and a design."""

    Keys: ClassVar[type[PartKeys]] = PartKeys
    # Those of its keys that choose a further part.
    chooses: ClassVar[Mapping[str, Registry]] = {}
    # The parts that those keys chose. It calls their `straighten`, `settle` and `write` itself.
    inner: tuple[Part, ...] = ()
    # Figures of the model itself that explain this part.
    figures: tuple[str, ...] = ()
    # The keys of parameters whose law is the model's, and no prior to doubt.
    latent: tuple[str, ...] = ()
    # How the names start that have no true value when this part generates a trial.
    without_truth: tuple[str, ...] = ()

    def idle_keys(self) -> dict[str, str]:
        """Its own keys that its other keys leave unused, each with the reason."""
        return {}

    def write(self, maths: Maths) -> None:
        """Its equations."""

    # These two edit `p` in place, and also find the context's constants in it.

    def straighten(self, p: Tensors) -> Tensor:
        """From coordinates that suit the sampler to the priors' variables; gives log |Jacobian|."""
        return 0.0

    def settle(self, p: Tensors) -> None:
        """From the priors' variables to the values that the likelihood uses and users read."""

    # After a fit.

    def tables(self, fitted: Fitted, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Aggregate tables of its own, by name."""
        return {}

    def prior_groups(self) -> dict[str, tuple[str, ...]]:
        """The keys of priors whose influence is tested together, by the group's name."""
        return {}

    def test_quantities(self, values: Arrays) -> Arrays:
        """What calibration ranks in place of parameters that have no names."""
        return {}

    # For simulation.

    def take_stated(self, stated: dict[str, float]) -> Named:
        """Removes what a simulation states in this part's own terms, and gives its parameters."""
        return {}

    def rescale(self, named: Named, marker: str, shift: float, factor: float) -> None:
        """Restates its coefficients on a marker that becomes shift + factor times itself."""


def one_of(parts: Registry) -> Any:
    """The type of the key that chooses among these parts."""
    return Literal[tuple(parts)]


def _declared(parts: Iterable[type[Part]]) -> Iterator[type[PartKeys]]:
    for part in parts:
        yield part.Keys
        for further in part.chooses.values():
            yield from _declared(further.values())


def _names(part: type[Part]) -> set[str]:
    return {name for keys in _declared([part]) for name in keys.model_fields}


def keys_of(*registries: Registry) -> Any:
    """A base class for a section that has the keys of all these parts."""
    every = dict.fromkeys(_declared(part for parts in registries for part in parts.values()))
    bases = [keys for keys in every if not any(keys in other.__mro__[1:] for other in every)]
    return type("Keys", tuple(bases[::-1]), {"__module__": __name__})


def keys_of_others(section: Section, key: str, parts: Registry) -> dict[str, str]:
    """The keys that belong only to parts which `key` does not choose, each with the reason."""
    choice = getattr(section, key)
    own = _names(parts[choice])
    keys = {name: _names(part) - own for name, part in parts.items()}
    found = {}
    for name in sorted(set().union(*keys.values())):
        users = [user for user in parts if name in keys[user]]
        choices = " or ".join(f"`{key}: {user}`" for user in users)
        usual = f"a {choice} {key} does not use it; only {choices} does"
        # The last is the plainest, where one part's keys extend another's.
        found[name] = parts[users[-1]].Keys.why_unused or usual
    for further in parts[choice].chooses.items():
        found |= keys_of_others(section, *further)
    return found
