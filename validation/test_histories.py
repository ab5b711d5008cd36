"""Recurrences and states against other engines, and against trials that other code generates."""

import numpy as np
import pandas as pd
import pytest
import yaml
from agreement import REFERENCE

import jointdyn
from jointdyn.shipped import shipped

# Estimates and standard errors of mstate's tutorial (model c1), and of JMstateModel's example.
EBMT3 = {
    "start.recovery.tcd[TCD]": (0.429, 0.080),
    "start.failure.tcd[TCD]": (0.297, 0.150),
    "recovery.failure.tcd[TCD]": (0.201, 0.126),
    "start.recovery.age[>40]": (-0.090, 0.086),
    "start.failure.age[>40]": (0.526, 0.158),
    "recovery.failure.age[>40]": (0.581, 0.160),
}
ILLNESS_DEATH = {
    "start.ill.value(y)": (0.398, 0.094),
    "start.ill.slope(y)": (3.010, 0.421),
    "start.death.value(y)": (-0.005, 0.049),
    "start.death.slope(y)": (0.707, 0.388),
    "ill.death.value(y)": (0.100, 0.086),
    "ill.death.slope(y)": (-0.126, 0.869),
}


def study_named(name, **event):
    study = yaml.safe_load(shipped(f"config/{name}.yaml").read_text())
    return study | {"event": study["event"] | event, "variants": {}}


def summary_of(study, *tables):
    fit = jointdyn.fit(study, *tables, compare=False)
    assert fit.converged
    return fit.summary.set_index("parameter")


def errors_apart(summary, published):
    apart = {x: (summary["mean"][f"event.{x}"] - mean) / se for x, (mean, se) in published.items()}
    print("\n", pd.Series(apart).round(2).to_dict())
    return np.abs([*apart.values()]).max()


def test_ebmt3_agrees_with_mstate():
    event = {"time": "rfstime", "causes": {"recovery": "prstat", "failure": "rfsstat"}}
    event |= {"times": {"recovery": "prtime"}, "covariates": "dissub + age + drmatch + tcd"}
    event |= {"model": "proportional_hazards", "baseline": "piecewise", "knots": 12}
    data = {"subjects": "dataset:ebmt3", "id": "id", "time_unit": "day"}
    assert errors_apart(summary_of({"name": "e", "data": data, "event": event}), EBMT3) < 0.5


def test_the_illness_death_model_agrees_with_jmstatemodel():
    """Its baselines are cubic splines with one knot and no penalty."""
    study = study_named("illness_death", knots=1)
    study["priors"] = {
        "parameters": {"*.roughness": "lognormal(2, 0.1)", "*.trend": "normal(0, 20)"}
    }
    assert errors_apart(summary_of(study), ILLNESS_DEATH) < 0.5


@pytest.mark.parametrize("clock", ["gap", "calendar"])
def test_readmission_agrees_with_coxme_and_glmer(clock):
    """coxme's Laplace approximation understates the SD, so only glmer's is held to."""
    ours = summary_of(study_named("readmission", clock=clock, causes={"readmission": "event == 1"}))
    theirs = pd.read_csv(REFERENCE / "readmission.csv").query("clock == @clock")
    both = theirs.join(ours, on="parameter")
    both["apart"] = (both["mean"] - both["estimate"]) / both["se"].fillna(both["sd"])
    print("\n", both[["engine", "parameter", "estimate", "mean", "apart"]].round(2).to_string())
    assert both["apart"][both["se"].notna() | (both["engine"] == "glmer")].abs().max() < 0.5


# Each trial below is generated in small steps of time, with none of jointdyn's code.
STEP, YEARS = 0.002, 4
MARKER = {"y.Intercept": 1, "y.time": 0.25, "y.sd(Intercept)": 0.7, "y.sd(time)": 0.25}
MARKER |= {"y.sigma": 0.4}
DATA = {"id": "id", "time": "year", "time_unit": "year"}


class Cohort:
    def __init__(self, size, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.id, self.arm = np.arange(size), rng.integers(2, size=size)
        self.level, self.slope = rng.normal([[1], [0.25]], [[0.7], [0.25]], (2, size))
        self.end = np.minimum(rng.exponential(12, size) + 0.1, YEARS)

    def steps(self):
        """The middle of each step, and the marker's value then."""
        for t in np.arange(STEP / 2, YEARS, STEP):
            yield t, self.level + self.slope * t

    def happens(self, t, shape, clock, log_ratio):
        """The time of each one's event within this step, or infinity."""
        low, high = np.maximum([clock - STEP / 2, clock + STEP / 2], 0) ** shape
        level = self.rng.exponential(size=len(self.id)) / np.exp(log_ratio)
        time = t - clock + (low + level) ** (1 / shape)
        return np.where((low + level < high) & (time < self.end), time, np.inf)

    def visits(self):
        table = pd.DataFrame({"id": self.id}).merge(pd.Series(range(8), name="visit"), "cross")
        who, year = table["id"], table["visit"] / 2
        y = self.level[who] + self.slope[who] * year + self.rng.normal(0, 0.4, len(who))
        return table.assign(year=year, y=y, arm=self.arm[who])[year < self.end[who]]


def assert_recovered(summary, truth):
    truth = pd.Series(MARKER | {f"event.{name}": value for name, value in truth.items()})
    errors = ((summary["mean"] - truth) / summary["sd"])[truth.index]
    print("\n", errors.round(1).to_dict(), f"\nroot mean square {np.sqrt((errors**2).mean()):.2f}")
    assert errors.abs().max() < 3.5


@pytest.mark.parametrize(("clock", "stay", "sd"), [("calendar", 0, 0.7), ("gap", 0.15, 1.2)])
def test_recurrences_with_a_frailty_a_changing_dose_and_death_are_recovered(clock, stay, sd):
    cohort, rows = Cohort(600, 1), []
    frailty, doses = cohort.rng.normal(0, sd, 600), cohort.rng.integers(3, size=(600, 8))
    resumed = np.zeros(600)
    for t, y in cohort.steps():
        dose, u = doses[:, int(2 * t)], t - resumed * (clock == "gap")
        relapse = cohort.happens(t, 0.9, u, -1 - 0.4 * cohort.arm - 0.3 * dose + 0.3 * y + frailty)
        death = cohort.happens(t, 1.3, t, -3.2 + 0.2 * dose + 0.5 * y + 0.7 * frailty)
        for i in np.flatnonzero((relapse < death) & (relapse > resumed)):
            rows.append((i, resumed[i], relapse[i], 1, 0))
            resumed[i] = relapse[i] + stay
        rows += [(i, min(resumed[i], death[i]), death[i], 0, 1) for i in np.flatnonzero(death < 9)]
        cohort.end = np.minimum(cohort.end, death)
    alive = np.setdiff1d(cohort.id, [row[0] for row in rows if row[4]])
    rows += [(i, min(resumed[i], cohort.end[i]), cohort.end[i], 0, 0) for i in alive]
    episodes = pd.DataFrame(rows, columns=["id", "from_day", "to_day", "relapse", "dead"])
    visits = cohort.visits()
    visits["dose"] = doses[visits["id"], visits["visit"]]
    event = {"start": "from_day", "time": "to_day", "recurrent": ["relapse"], "clock": clock}
    event |= {"causes": {"relapse": "relapse == 1", "death": "dead == 1"}, "frailty": True}
    event |= {"model": "proportional_hazards", "covariates": "arm + dose"}
    study = {
        "name": "r",
        "data": DATA | {"varying": ["dose"]},
        "markers": [{"name": "y", "value": "y"}],
    }
    study["event"] = event | {"association": ["value(y)"]}
    truth = {"sd(frailty)": sd, "death.frailty": 0.7}
    for cause, values in {
        "relapse": (-1, 0.9, -0.4, -0.3, 0.3),
        "death": (-3.2, 1.3, 0, 0.2, 0.5),
    }.items():
        names = ("Intercept", "baseline.log_shape", "arm", "dose", "value(y)")
        values = (values[0], np.log(values[1]), *values[2:])
        truth |= {f"{cause}.{name}": x for name, x in zip(names, values, strict=True)}
    assert_recovered(summary_of(study, visits, None, episodes), truth)


def test_progression_seen_only_at_visits_is_recovered():
    cohort = Cohort(500, 2)
    ill, died = np.full(500, np.inf), np.zeros(500, int)
    for t, y in cohort.steps():
        is_ill = ill < t - STEP / 2
        falls = cohort.happens(t, 1.2, t, -1.5 - 0.5 * cohort.arm + 0.5 * y)
        well = cohort.happens(t, 1, t, -3 + 0.3 * y)
        after = cohort.happens(t, 0.9, np.where(is_ill, t - ill, 1), -0.8 + 0.2 * y)
        death = np.where(is_ill, after, well)
        ill = np.where(~is_ill & (falls < death), falls, ill)
        died, cohort.end = died | (death < 9), np.minimum(cohort.end, death)
    visits = cohort.visits()
    is_clear = visits["year"] < ill[visits["id"]]
    subjects = pd.DataFrame({"id": cohort.id, "end": cohort.end, "died": died})
    subjects["clear"] = visits["year"].where(is_clear).groupby(visits["id"]).max()
    subjects["seen"] = visits["year"].mask(is_clear).groupby(visits["id"]).min()
    subjects["ill"] = subjects["seen"].notna().astype(int)
    event = {"time": "end", "causes": {"ill": "ill", "death": "died"}, "times": {"ill": "seen"}}
    event |= {"lower": "clear", "clock": "gap", "model": "proportional_hazards"}
    event |= {"covariates": {"ill": "arm"}, "association": ["value(y)"]}
    study = {"name": "i", "data": DATA, "markers": [{"name": "y", "value": "y"}], "event": event}
    truth = {"start.ill.arm": -0.5}
    stated = {
        "start.ill": (-1.5, 1.2, 0.5),
        "start.death": (-3, 1, 0.3),
        "ill.death": (-0.8, 0.9, 0.2),
    }
    for name, (level, shape, link) in stated.items():
        truth |= {f"{name}.Intercept": level, f"{name}.baseline.log_shape": np.log(shape)}
        truth[f"{name}.value(y)"] = link
    assert_recovered(summary_of(study, visits, subjects), truth)


@pytest.mark.parametrize("sd", [0.01, 2])
def test_a_frailty_mixes_at_the_first_attempt_whether_absent_or_large(sd):
    study = yaml.safe_load((REFERENCE.parents[1] / "benchmarks/recurrent_study.yaml").read_text())
    study["variants"] = {}
    study["simulation"]["parameters"] |= {"event.sd(frailty)": sd, "event.relapse.Intercept": -1.5}
    made = jointdyn.simulate(study)
    found = jointdyn.fit(made.study, **made.tables, compare=False).diagnostics
    print(f"\nSD {sd}: smallest ESS {found['min_ess_bulk']:.0f}")
    assert found["converged"] and len(found["attempts"]) == 1
