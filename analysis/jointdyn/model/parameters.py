"""How a part declares its parameters, and what it may know while it does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.model.part import Effect
from jointdyn.model.tensors import Array, Arrays
from jointdyn.study.parts import Priors
from jointdyn.study.priors import Law, law, names_parameter, parse_law

if TYPE_CHECKING:
    from jointdyn.model.groups import Centres

Role = Literal["coefficient", "deviation", "correlation", "baseline", "power", "other"]

SD = "effects.sd"  # of each of the subjects' effects

PRESETS: dict[str, dict[Role, Law]] = {
    "default": {},
    "alvares_rubio": {
        "coefficient": law("normal", 0, 100),
        "deviation": law("inverse_gamma_variance", 0.01, 0.01),
        "correlation": law("lkj", 0.5),
        "baseline": law("half_cauchy", 1),
        "power": law("gamma", 0.63, 0.546),
    },
}


@dataclass(frozen=True)
class Parameter:
    """A scalar or a vector, in the data's units."""

    key: str
    labels: tuple[str, ...]
    priors: tuple[Law, ...]
    defaults: tuple[Law, ...]
    role: Role
    start: Array
    is_scalar: bool
    # Not reported, as a mixture's components swap labels and a centre may be one patient.
    exchangeable: bool = False
    is_whitened: bool = True
    # What the priors are on, where that is not the reported value.
    prior_on: dict[str, str] = field(default_factory=dict)

    @property
    def support(self) -> str:
        return self.defaults[0].support

    @property
    def knee(self) -> Array | None:
        """A scale or power is moved on the log scale below this size, and linearly above it.

        On the log scale throughout, one that may be near 0 has a long tail and then a wall.
        """
        if self.role == "power":
            return np.array([0.3])
        if self.defaults[0].family == "half_normal":
            return np.array([0.1 * default.arguments[0] for default in self.defaults])
        return None

    def has_default_prior(self, position: int = 0) -> bool:
        return self.priors[position] == self.defaults[position]


@dataclass
class Context:
    """The parts' common ground. `facts` is all that they take from the trial, and is JSON."""

    priors: Priors
    time_scale: float
    has_fixed_time_scale: bool
    days_per_unit: float
    facts: dict[str, Any]
    trial: Trial | None = None
    parameters: list[Parameter] = field(default_factory=list)
    constants: Arrays = field(default_factory=dict)
    effects: list[Effect] = field(default_factory=list)  # of the markers declared so far
    centres: list["Centres"] = field(default_factory=list)

    @property
    def has_patients(self) -> bool:
        """A simulation has no one to hide, and its stated values refer to unmoved knots."""
        return not self.facts.get("is_simulated")

    @property
    def generates(self) -> bool:
        """Whether this model draws a trial from stated values, so that its scales are stand-ins."""
        return bool(self.facts.get("generates"))

    def fact(self, key: str, learn: Callable[[Trial], Any], unstored: Any = None) -> Any:
        """`unstored` is what a fit had that was stored before there was such a fact."""
        if key not in self.facts:
            if self.trial is None and unstored is not None:
                return unstored
            assert self.trial is not None, f"the stored model lacks {key}"
            self.facts[key] = learn(self.trial)
        return self.facts[key]

    def scalar(self, key: str, default: Law, role: Role, start: float) -> Parameter:
        return self._declare(key, [key], [default], role, start, is_scalar=True)

    def vector(
        self,
        key: str,
        labels: Sequence[str],
        defaults: Sequence[Law],
        role: Role,
        start: ArrayLike,
        *,
        exchangeable: bool = False,
        is_whitened: bool = False,
    ) -> Parameter:
        """One that is not `exchangeable` is whitened in any case."""
        kind = {"exchangeable": exchangeable, "is_whitened": is_whitened or not exchangeable}
        return self._declare(key, labels, defaults, role, start, is_scalar=False, **kind)

    def _declare(
        self,
        key: str,
        labels: Sequence[str],
        defaults: Sequence[Law],
        role: Role,
        start: ArrayLike,
        **kind: Any,
    ) -> Parameter:
        taken = {label for parameter in self.parameters for label in parameter.labels}
        if repeated := sorted(taken.intersection(labels)):
            raise InputError(
                f"A covariate's coefficient and another parameter would both be {repeated[0]!r}. "
                f"Write the covariate as I({repeated[0].rpartition('.')[2]}), or rename its column."
            )
        priors = [self._prior(*pair, role) for pair in zip(labels, defaults, strict=True)]
        starts = np.broadcast_to(np.asarray(start, float), len(labels))
        parameter = Parameter(
            key, tuple(labels), tuple(priors), tuple(defaults), role, starts, **kind
        )
        self.parameters.append(parameter)
        return parameter

    def _prior(self, label: str, default: Law, role: Role) -> Law:
        chosen = PRESETS[self.priors.preset].get(role, default)
        for pattern, text in self.priors.parameters.items():
            if names_parameter(pattern, label):
                chosen = parse_law(text)
        if chosen.support != default.support:
            raise InputError(
                f"priors.parameters: {chosen} is a law for {chosen.support} values, and {label} "
                f"is {default.support}. Use a law like its default, {default}."
            )
        return chosen
