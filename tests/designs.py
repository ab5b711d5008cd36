"""Small simulation studies, as mappings that a test may vary."""

import numpy as np
import pandas as pd
import xarray as xr
import yaml

import jointdyn
from jointdyn.inference.stored import Fit
from jointdyn.model.population import Population
from jointdyn.shipped import shipped
from jointdyn.simulation.stated import stated_values

MARKER = {
    "y.Intercept": 1.0,
    "y.time": 0.3,
    "y.sigma": 0.4,
    "y.sd(Intercept)": 0.8,
    "y.sd(time)": 0.3,
    "y.corr(Intercept, time)": 0.3,
}
CURRENT_VALUE = {"model": "proportional_hazards", "association": ["value(y)"]}
WEIBULL = {"event.Intercept": -2.5, "event.baseline.log_shape": 0.3, "event.value(y)": 0.8}


def linear_study(event=CURRENT_VALUE, parameters=WEIBULL, marker=None, **design):
    """One linear marker `y`. The event has exact times unless it names other columns."""
    if event is not None and "lower" not in event:
        event = {"time": "followed"} | ({} if "causes" in event else {"status": "died"}) | event
    stated = {name: x for name, x in (MARKER | parameters).items() if x is not None}
    return {
        "name": "designed",
        "data": {"visits": "simulated", "id": "patient", "time": "year", "time_unit": "year"},
        "markers": [{"name": "y", "value": "y"} | (marker or {})],
        "event": event,
        "simulation": {"subjects": 200, "visits": {"every": 0.5}, "follow_up": 4}
        | design
        | {"parameters": stated},
    }


def simulated(*model, **design):
    return jointdyn.simulate(linear_study(*model, **design))


def shipped_study(name):
    return yaml.safe_load(shipped(f"config/{name}.yaml").read_text())


def by_subject(simulation):
    return simulation.visits.groupby("patient").first()


def stated_fit(simulation, *others, draws=200):
    """A fit of the generating model whose draws are its stated values, and any `others` in turn."""
    population, stated = Population(simulation.model), simulation.study.simulation.parameters
    each = [stated_values(simulation.model, stated | other) for other in ({}, *others)]
    values = {key: np.array([p[key] for p in each] * (draws // len(each))) for key in each[0]}

    def group(named):
        axes = ("chain", "draw", "component")
        shaped = {name: x.reshape(4, -1, *x.shape[1:]) for name, x in named.items()}
        return xr.Dataset({name: (axes[: x.ndim], x) for name, x in shaped.items()})

    named = population.named(values)
    groups = {"posterior": group(named), "mixture": group(population.mixture(values))}
    summary = pd.DataFrame({"parameter": list(named)})
    return Fit(simulation.model, xr.DataTree.from_dict(groups), summary, {"converged": True}, None)


def two_arm_study(direct=0.0, on_marker=0.0, **design):
    """The arm acts on the hazard directly, and on the slope of a marker that drives the hazard."""
    event = CURRENT_VALUE | {"covariates": "arm + age"}
    marker = {"fixed": "time + time:arm + age", "lower_limit": 0.5}
    parameters = WEIBULL | {"event.arm[new]": direct, "y.time:arm[new]": on_marker}
    parameters |= {"event.age": 0.4, "y.age": 0.3}
    covariates = {"arm": {"levels": {"control": 1, "new": 1}}, "age": "normal(0, 1)"}
    section = {"column": "arm", "reference": "control", "times": [1, 3]}
    study = linear_study(event, parameters, marker, **{"covariates": covariates} | design)
    return study | {"treatment": section}


def large_trial_truth(study, subjects):
    """By quantity, time and arm: plain averages in a large trial that loses nobody's visits."""
    event = study["event"] | {"terminal": False}
    markers = [study["markers"][0] | {"lower_limit": None}]
    design = {"subjects": subjects, "seed": 99, "dropout_rate": 0, "visits": {"times": [1, 3]}}
    visits = jointdyn.simulate(study | {"event": event, "markers": markers}, **design).visits
    visits = visits[visits["year"] > 0]
    values = {
        "mean(y)": visits["y"],
        "below_limit(y)": visits["y"] < 0.5,
        "survival": visits["followed"] > visits["year"],
        "restricted_mean": np.minimum(visits["followed"], visits["year"]),
    }
    groups = pd.DataFrame(values, dtype=float).groupby([visits["year"], visits["arm"].astype(str)])
    return groups.mean().unstack("year").T, groups.sem().unstack("year").T


def history_study(kind, **design):
    """Recurrences or states, with Weibull hazards. The arm acts on the first cause alone."""
    event = CURRENT_VALUE | {"start": "since", "time": "until", "clock": "gap"}
    parameters, rates = {}, {"well.ill": -1.4, "well.death": -3, "ill.death": -1.6}
    if kind == "recurrent":
        event |= {"causes": {"relapse": "relapsed", "death": "died"}, "recurrent": ["relapse"]}
        event, rates = event | {"frailty": True}, {"relapse": -0.8, "death": -2.8}
        parameters = {"event.sd(frailty)": 0.7, "event.death.frailty": 0.6}
    else:
        event |= {"causes": {"ill": "fell_ill", "death": "died"}, "state": "state"}
        design["transitions"] = {"well": ["ill", "death"], "ill": ["death"]}
    if kind == "reversible":
        event["causes"] |= {"well": "recovered"}
        design["transitions"]["ill"], rates["ill.well"] = ["death", "well"], -0.6
    event |= {"lower": "clear"} if kind == "between visits" else {}
    for name, rate in rates.items():
        own = {"Intercept": rate, "baseline.log_shape": 0.2, "value(y)": 0.3}
        parameters |= {f"event.{name}.{key}": value for key, value in own.items()}
    event["covariates"] = {(first := next(iter(rates))): "arm"}
    parameters[f"event.{first}.arm[new]"] = -0.5
    design["covariates"] = {"arm": {"levels": {"control": 1, "new": 1}}}
    return linear_study(event, parameters, **design)
