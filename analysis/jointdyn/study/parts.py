"""The sections of a study file that choose the model: markers, the event and priors."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat

from jointdyn.errors import InputError
from jointdyn.model.events import EVENT_MODELS
from jointdyn.model.events.base import Cause
from jointdyn.model.events.transition import transitions_of
from jointdyn.model.families import FAMILIES
from jointdyn.model.families.base import Family
from jointdyn.model.means import MEANS, TYPED
from jointdyn.model.means.base import Curve
from jointdyn.model.part import Facts, keys_of, keys_of_others, one_of
from jointdyn.study.association import read_term
from jointdyn.study.formulas import formula_names
from jointdyn.study.section import Section

# Each part brings its own keys.
_MarkerKeys: Any = keys_of(FAMILIES, MEANS)
_EventKeys: Any = keys_of(EVENT_MODELS)
_Outcome: Any = one_of(FAMILIES)
_Model: Any = one_of(EVENT_MODELS)
_Clock = Literal["calendar", "gap"]
# The state before any of `event.times`.
FIRST_STATE = "start"
# A number, or else a column.
Limit = Annotated[FiniteFloat | str | None, Field(union_mode="left_to_right")]


class Marker(_MarkerKeys):
    name: str
    value: str
    where: str | None = None
    transform: Literal["identity", "log", "log10", "sqrt"] = "identity"
    standardise: bool = False
    lower_limit: Limit = None
    upper_limit: Limit = None
    censored_below: str | None = None
    censored_above: str | None = None
    at_limit: Literal["measured", "censored"] | None = None
    beyond_limit: Literal["censored", "half_limit", "as_recorded"] = "censored"
    outcome: _Outcome = "continuous"
    mean: str = "linear"  # a name, or else an expression
    effects: Literal["correlated", "independent"] = "correlated"
    # The factor by whose levels the SDs of its effects differ: of all, or of those named.
    sd_by: str | dict[str, str] | None = None

    @property
    def family(self) -> Family:
        return FAMILIES[self.outcome](self)

    @property
    def curve(self) -> Curve:
        return MEANS.get(self.mean, TYPED)(self)

    @property
    def label(self) -> str:
        """The transformed scale, before any standardising."""
        return self.name if self.transform == "identity" else f"{self.transform}({self.name})"

    @property
    def formulas(self) -> dict[str, str]:
        """The formulas that this marker's mean and family use, by key."""
        own = {key: getattr(self, key) for key in self.family.formula_keys}
        return self.curve.formulas | own | self.sd_formulas

    @property
    def sd_formulas(self) -> dict[str, str]:
        if isinstance(self.sd_by, dict):
            return {f"sd_by.{effect}": f"C({factor})" for effect, factor in self.sd_by.items()}
        return {"sd_by": f"C({self.sd_by})"} if self.sd_by else {}

    @property
    def timed_keys(self) -> tuple[str, ...]:
        """The keys of those that may use `time`."""
        return (*self.curve.timed_keys, *self.family.timed_keys)

    @property
    def effect_names(self) -> list[str] | None:
        """None if only the data can tell."""
        names = self.curve.effect_names
        return None if names is None else [*names, *self.family.effect_names]

    @property
    def inputs(self) -> list[str]:
        """The variables of its mean that may name another marker."""
        curve = self.curve
        formulas = (getattr(self, key) for key in curve.marker_keys)
        return [*curve.variables, *(name for text in formulas for name in variables_of(text))]

    def idle_keys(self) -> dict[str, str]:
        """The keys that this marker's model does not use, each with the reason."""
        named = self if self.mean in MEANS else self.model_copy(update={"mean": "typed"})
        found = keys_of_others(self, "outcome", FAMILIES)
        found |= keys_of_others(named, "mean", MEANS | {"typed": TYPED})
        flags_settle = self.at_limit != "censored" and (self.censored_below or self.censored_above)
        if self.lower_limit is None and self.upper_limit is None and not flags_settle:
            found["at_limit"] = "no limit is stated in lower_limit or upper_limit"
        return found | self.family.idle_keys() | self.curve.idle_keys()


class Event(_EventKeys):
    # The times: `time` with `status` or `causes`; or `lower` and `upper`; or `first_decrease`.
    time: str | None = None
    status: str | None = None
    causes: dict[str, str] | None = None
    lower: str | None = None
    upper: str | None = None
    first_decrease: str | None = None
    decrease_from: Literal["previous", "first", "confirmed"] = "previous"
    decrease_fraction: float = Field(0.1, ge=0, lt=1)
    decrease_every: int = Field(1, ge=1)
    decrease_permuted: bool = False
    entry: str | None = None
    terminal: bool | None = None
    # With several rows a subject, each is at risk over (`start`, `time`].
    start: str | None = None
    recurrent: list[str] = Field(default_factory=list)
    state: str | None = None
    # With a row a subject, the causes that come before `time`: a column, several, or several with
    # a condition each.
    times: dict[str, str | list[str] | dict[str, str]] = Field(default_factory=dict)

    model: _Model
    frailty: bool = False
    strata: str | list[str] | None = None
    # These three may be mappings by `cause` or `state.cause`. Each part has its own value.
    clock: _Clock | dict[str, _Clock] = "calendar"
    covariates: str | dict[str, str] = "1"
    association: list[str] | dict[str, list[str]] = Field(default_factory=list)

    @property
    def by_transition(self) -> dict[str, str]:
        """Each name that those mappings use, with a key that uses it."""
        stated = {key: getattr(self, key) for key in ("association", "covariates", "clock")}
        return {name: key for key, x in stated.items() if isinstance(x, dict) for name in x}

    def parts_given(self, facts: Facts) -> list[Cause]:
        """The law of each transition of the fit that has these facts."""
        return [EVENT_MODELS[self.model](self, one) for one in transitions_of(self, facts)]

    @property
    def parts(self) -> list[Cause]:
        """The law of each cause, and of each transition that a key names."""
        return self.parts_given({})

    @property
    def part(self) -> Cause:
        """For what the causes have in common."""
        return self.parts[0]

    @property
    def formulas(self) -> dict[str, str]:
        return self._by_key(self.part.formula_keys)

    @property
    def associations(self) -> dict[str, list[str]]:
        return self._by_key(self.part.association_keys)

    @property
    def stratum_columns(self) -> list[str]:
        stated = [self.strata] if isinstance(self.strata, str) else self.strata or []
        return [name.strip("`") for name in stated]

    @property
    def crossed_with(self) -> list[str]:
        """The formulas that associations' coefficients vary by."""
        return [x.by for terms in self.associations.values() for x in map(read_term, terms) if x.by]

    def _by_key(self, keys: tuple[str, ...]) -> dict[str, Any]:
        """A mapping gives a dotted key for each entry."""
        found: dict[str, Any] = {}
        for key in keys:
            stated = getattr(self, key)
            entries = stated.items() if isinstance(stated, dict) else [(None, stated)]
            found |= {f"{key}.{name}" if name else key: value for name, value in entries}
        return found

    @property
    def terms(self) -> list[str]:
        """Those of `association`, in any transition."""
        return list(dict.fromkeys(term for part in self.parts for term in part.association))

    def keeping(self, is_kept: Callable[[str], bool]) -> "Event":
        """With only some of its association terms."""
        return self.rewritten(lambda terms: list(filter(is_kept, terms)))

    def rewritten(self, change: Callable[..., list[str]]) -> "Event":
        """With each of its lists of association terms changed."""
        update = {}
        for key in self.part.association_keys:
            stated = getattr(self, key)
            is_mapping = isinstance(stated, dict)
            update[key] = {x: change(stated[x]) for x in stated} if is_mapping else change(stated)
        # Only those that change count as stated.
        return self.model_copy(update={k: x for k, x in update.items() if x != getattr(self, k)})

    def idle_keys(self) -> dict[str, str]:
        """The keys that this event's model does not use, each with the reason."""
        found = keys_of_others(self, "model", EVENT_MODELS)
        for part in (self.part, *self.part.inner):
            found |= part.idle_keys()
        if self.first_decrease is None:
            keys = (key for key in Event.model_fields if key.startswith("decrease_"))
            found |= dict.fromkeys(keys, "only `first_decrease` uses it")
        elif self.decrease_from != "confirmed":
            found["decrease_fraction"] = "only `decrease_from: confirmed` uses it"
        return found

    @property
    def has_states(self) -> bool:
        """Whether each episode has a state at risk, which a cause leads out of."""
        return self.state is not None or bool(self.times and not self.recurrent)

    @property
    def has_histories(self) -> bool:
        """Whether a subject may have several events."""
        return self.has_states or bool(self.recurrent)

    @property
    def ends_visits(self) -> bool:
        """Whether nothing can be measured after the event. Exact times are taken to be so."""
        return self.time is not None if self.terminal is None else self.terminal


class Priors(Section):
    preset: Literal["default", "alvares_rubio"] = "default"
    # From a name in summary.csv (`*` matches any text) to a law such as "normal(0, 0.5)".
    parameters: dict[str, str] = Field(default_factory=dict)


def variables_of(formula: str) -> list[str]:
    """A formula's faults are reported elsewhere."""
    try:
        return formula_names(formula)
    except InputError:
        return []
