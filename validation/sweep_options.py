"""The options of a model, and few studies that between them hold every valid pair of options.

A key of a part that has fixed choices is found by itself, and jointdyn says which keys go together.
Any other kind of option needs an entry in `OPTIONS`, and its meaning in `study_of`.
"""

import random
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import combinations, product
from typing import Any, Literal, get_args, get_origin

from jointdyn.model.means import MEANS
from jointdyn.study.parts import Event, Marker, Priors
from jointdyn.study.schema import Study
from jointdyn.study.validation import unsupported

type Case = dict[str, Any]
type Setting = tuple[str, Any]
type Pair = frozenset[Setting]

# These change how a table is read, and not the model.
_OF_READING = ("y.beyond_limit", "event.decrease_from", "event.decrease_permuted")
TYPED = "base + rise * (1 - exp(-rate * time))"
_TYPED_PARAMETERS = {
    "base": {"link": "log", "typical": 2},
    "rise": {"link": "log", "typical": 1, "fixed": "arm"},
    "rate": {"link": "log", "typical": 0.03, "random": False},
}
_BY_SITE = {
    "parameters": _TYPED_PARAMETERS | {"base": {"link": "log", "typical": 2, "fixed": "(1 | site)"}}
}
# What a choice cannot do without.
_NEEDS: dict[str, dict[str, Any]] = {
    "binomial": {"trials": 10},
    "ordinal": {"levels": ["low", "middle", "high"]},
    TYPED: {"parameters": _TYPED_PARAMETERS},
    "linear": {"fixed": "time + time:arm"},
    "biexponential": {"second_rate": "arm"},
}
_TIMES: dict[str, dict[str, Any]] = {
    "exact": {"time": "end", "status": "died"},
    "interval": {"lower": "after", "upper": "by"},
    "competing": (_CAUSES := {"time": "end", "causes": {"a": "by_a", "b": "by_b"}}),
    "competing interval": _CAUSES | {"start": "since", "lower": "after"},
    "recurrent": _CAUSES | {"start": "since", "recurrent": ["a"]},
    "states": _CAUSES | {"start": "since", "state": "state"},
    "states between visits": _CAUSES | {"start": "since", "state": "state", "lower": "after"},
}


_FORMS = {
    "window": ["area(y, over=28, lag=7)", "change(y, over=14)"],
    "timed": ["value(y)", "value(y):ns(time, df=2)"],
    "product": ["value(y):slope(y, over=28)"],
}


def _choices(prefix: str, section: Any) -> Iterator[tuple[str, list[Any]]]:
    """The default comes first."""
    for key, field in section.model_fields.items():
        kind = field.annotation
        values = (False, True) if kind is bool else get_args(kind) * (get_origin(kind) is Literal)
        if values and f"{prefix}.{key}" not in _OF_READING:
            yield f"{prefix}.{key}", sorted(values, key=lambda value: value != field.default)


OPTIONS: dict[str, list[Any]] = {
    **dict(_choices("y", Marker)),
    **dict(_choices("event", Event)),
    **dict(_choices("priors", Priors)),
    "y.mean": [*MEANS, TYPED],
    "y.sd_by": [None, "arm"],
    "y.log_sigma": ["1", "arm + time"],
    "limit": [None, "lower", "upper", "unreached"],
    "times": [*_TIMES, None],
    "event.clock": ["calendar", "gap"],
    "entry": [False, True],
    "association": [
        "effect",
        "family effect",
        "whole effect",
        "value",
        "slope",
        "area",
        None,
        "crossed effect",
        *_FORMS,
    ],
    "event.strata": [None, "stage"],
    "centres": [None, "event", "marker"],
    "varying coefficient": [False, True],
    "changing covariate": [None, "event", "marker"],
    "second marker": [None, "independent", "correlated", "joint", "naive", "two_step"],
    "bayes_factors": [False, True],
}
PLAIN = {key: values[0] for key, values in OPTIONS.items()} | {
    "event.model": "proportional_hazards"
}


def study_of(case: Case) -> tuple[dict[str, Any], Case] | None:
    """A study file's content, and the options that matter in it. None if it would be refused."""

    def section(prefix: str) -> dict[str, Any]:
        own = (key for key in case if key.startswith(f"{prefix}."))
        return {key.partition(".")[2]: case[key] for key in own}

    y = {"name": "y", "value": "y"} | section("y")
    y |= _NEEDS.get(y["outcome"], {}) | _NEEDS.get(y["mean"], {})
    if case["centres"] == "marker":
        if y["mean"] not in ("linear", TYPED):
            return None
        y |= {"fixed": "time + time:arm + (1 | site)"} if y["mean"] == "linear" else _BY_SITE
    if limit := case["limit"]:
        y["upper_limit" if limit == "upper" else "lower_limit"] = 1.0  # until the data are drawn
    study: dict[str, Any] = {"name": "sweep", "markers": [y], "priors": section("priors")}
    study["data"] = {"visits": "simulated", "id": "id", "time": "day", "time_unit": "day"}
    study["comparison"] = {"bayes_factors": case["bayes_factors"]}
    if second := case["second marker"]:
        study["markers"].insert(0, {"name": "z", "value": "z"})
        if second in ("independent", "correlated"):
            study["effects"] = second
        elif y["mean"] in ("biexponential", TYPED):
            y |= {"mean": f"{TYPED} * exp(z / 10)"} if y["mean"] == TYPED else {"first_rate": "z"}
            study["approach"] = second
        else:
            return None

    if changing := case["changing covariate"]:
        study["data"]["varying"] = ["load"]
    if changing == "marker":
        if case["y.mean"] not in ("linear", TYPED):
            return None
        y |= {"fixed": f"{y['fixed']} + load"} if "fixed" in y else {"mean": f"{y['mean']} + load"}

    marker = Marker.model_validate(y)
    unused = marker.idle_keys()
    study["markers"][-1] = {key: value for key, value in y.items() if key not in unused}
    idle = [f"y.{key}" for key in unused]
    if case["times"]:
        event = section("event") | _TIMES[case["times"]] | {"covariates": "arm + x"}
        if (terms := _association(case["association"], marker)) is None:
            return None
        event["association"] = terms + ["z.Intercept"] * (second == "correlated")
        event |= {"entry": "entered"} if case["entry"] and "start" not in event else {}
        if event["model"] == "general_hazard" and not event["tie_scales"]:
            event |= {"covariates": "arm", "time_scale_covariates": "x"}
        event["covariates"] += " + (1 | site)" * (case["centres"] == "event")
        event["covariates"] += " + arm:I(time > 28)" * case["varying coefficient"]
        if changing == "event":
            if event["model"] == "accelerated_failure_time" or (
                event["model"] == "general_hazard" and event["tie_scales"]
            ):
                return None
            event["covariates"] += " + load"
        unused = Event.model_validate(event).idle_keys()
        study["event"] = {key: value for key, value in event.items() if key not in unused}
        idle += [f"event.{key}" for key in unused]
    else:
        idle += ["changing covariate"] * (changing == "event")
        idle += ["centres"] * (case["centres"] == "event") + ["varying coefficient"]
        idle += ["entry", "association", *(key for key in case if key.startswith("event."))]
    if any(unsupported(Study.model_validate(study))):
        return None
    return study, {key: value for key, value in case.items() if key not in idle}


def _association(kind: str | None, marker: Marker) -> list[str] | None:
    if kind == "family effect":
        return [f"y.{name}" for name in marker.family.effect_names[:1]] or None
    if kind == "whole effect" and marker.curve.is_linear:
        return None
    effect = f"y.{(marker.curve.effect_names or ['time'])[-1]}"
    terms = {None: [], "effect": [effect], "whole effect": [f"value({effect})"]}
    terms |= _FORMS | {"crossed effect": [effect, f"{effect}:x"]}
    return terms.get(kind, [f"{kind}(y)"])


@cache
def _settings(*values: Any) -> frozenset[Setting]:
    found = study_of(dict(zip(OPTIONS, values, strict=True)))
    return frozenset(found[1].items() if found else ())


def settings(case: Case) -> frozenset[Setting]:
    """Those in force. A case that would be refused has none."""
    return _settings(*(case[key] for key in OPTIONS))


def pairs(case: Case) -> set[Pair]:
    return set(map(frozenset, combinations(settings(case), 2)))


@cache
def valid_pairs() -> dict[Pair, Case]:
    """Each with the plainest case that holds it. A setting may need one other to be in force."""
    every = [(key, value) for key, values in OPTIONS.items() for value in values]

    def holding(setting: Setting) -> list[Case]:
        if setting in settings(PLAIN | dict([setting])):
            return [{}]
        return [dict([x]) for x in every if setting in settings(PLAIN | dict([x, setting]))]

    helpers = {setting: holding(setting) for setting in every}
    assert all(helpers.values()), [setting for setting in every if not helpers[setting]]
    found = {}
    for a, b in combinations(every, 2):
        cases = (PLAIN | x | y | dict([a, b]) for x, y in product(helpers[a], helpers[b]))
        if a[0] != b[0] and (case := next((c for c in cases if {a, b} <= settings(c)), None)):
            found[frozenset([a, b])] = case
    return found


def covering_cases() -> list[Case]:
    """Greedily, so the first few cover most. Two options with many pairs left weigh most."""
    missing, rng, cases = dict(valid_pairs()), random.Random(0), []
    kinds = {pair: frozenset(key for key, _ in pair) for pair in missing}
    while missing:
        left = Counter(kinds[pair] for pair in missing)
        weights = {pair: left[kinds[pair]] ** 2 for pair in missing}
        start = max(rng.sample([*missing], len(missing)), key=weights.__getitem__)
        case = missing[start]

        def worth(other: Case, start: Pair = start, weights: dict[Pair, int] = weights) -> int:
            return sum(weights.get(x, 0) for x in pairs(other)) if start <= settings(other) else -1

        for key in 2 * rng.sample([*OPTIONS], len(OPTIONS)):
            values = rng.sample(OPTIONS[key], len(OPTIONS[key]))
            case = max((case | {key: value} for value in values), key=worth)
        cases.append(case)
        for pair in pairs(case):
            missing.pop(pair, None)
    return cases


def in_words(case: Case) -> str:
    unusual = sorted(settings(case) - frozenset(PLAIN.items()), key=str)
    return ", ".join(f"{key}={'typed' if value == TYPED else value}" for key, value in unusual)
