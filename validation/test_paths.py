"""Predictions and contrasts from histories, against trials that other code generates."""

from time import process_time

import numpy as np
import pandas as pd
import pytest

import jointdyn

STEP, YEARS, LANDMARK, HORIZON = 0.005, 4, 1.5, 3.5
# Each move's state, next state and cause, and its Weibull shape, level and loading on the frailty.
MOVES = {
    "recurrent": [(0, 0, "relapse", 0.8, -0.7, 1), (0, None, "death", 1.3, -3.2, 0.7)],
    "reversible": [
        (0, 1, "ill", 1.3, -1.2, 0),
        (0, None, "death", 1, -3, 0),
        (1, 0, "well", 0.8, -0.5, 0),
        (1, None, "death", 1.2, -1.8, 0),
    ],
}
EVENTS = {
    "recurrent": {"recurrent": ["relapse"], "frailty": True, "clock": "gap"},
    "reversible": {"state": "state", "clock": "gap"},
}


def trial(kind, size, seed, dose_changes=True):
    """Its visits and episodes, in small steps of time. Nobody is lost before the end."""
    rng, moves, ids = np.random.default_rng(seed), MOVES[kind], np.arange(size)
    level, slope, frailty = rng.normal([[1], [0.25], [0]], [[0.7], [0.25], [0.7]], (3, size))
    arm, doses = ids % 2, rng.integers(2, size=(size, 2))
    doses[:, 1] = doses[:, int(dose_changes)]
    state, since, end, rows = np.zeros(size, int), np.zeros(size), np.full(size, np.inf), []
    for t in np.arange(0, YEARS - STEP / 2, STEP):
        g = 0.3 * (level + (slope - 0.2 * arm) * (t + STEP / 2)) - 0.4 * doses[:, int(t > 0.999)]
        waiting = ids[end == np.inf]
        while len(waiting):
            times = []
            for at, (source, to, _, shape, height, loading) in enumerate(moves):
                origin = since[waiting] * (to is not None or kind == "reversible")
                ratio = np.exp(height + (g + loading * frailty - 0.4 * arm * (at == 0))[waiting])
                passed = (np.maximum(t, since[waiting]) - origin) ** shape
                time = origin + (passed + rng.exponential(1 / ratio)) ** (1 / shape)
                times.append(np.where(state[waiting] == source, time, np.inf))
            move, time = np.argmin(times, axis=0), np.min(times, axis=0)
            for i, at, when in zip(
                *(x[time < t + STEP] for x in (waiting, move, time)), strict=True
            ):
                rows.append(
                    (i, since[i], when := max(when, since[i] + 1e-6), state[i], moves[at][2])
                )
                since[i], to = when, moves[at][1]
                state[i], end[i] = (state[i], when) if to is None else (to, np.inf)
            waiting = waiting[(time < t + STEP) & (end[waiting] == np.inf)]
    rows += [(i, since[i], YEARS, state[i], "none") for i in ids[end == np.inf]]
    episodes = pd.DataFrame(rows, columns=["id", "since", "until", "state", "to"])
    episodes["state"] = np.array(["well", "ill"])[episodes["state"]]
    who, year = np.repeat(ids, 8), np.tile(np.arange(8) / 2, size)
    y = level[who] + (slope - 0.2 * arm)[who] * year + rng.normal(0, 0.4, len(who))
    visits = {"id": who, "year": year, "y": y, "arm": np.array(["a", "b"])[arm[who]]}
    visits = pd.DataFrame(visits | {"dose": doses[who, 1 * (year >= 1)]})
    return visits[year < end[who]], episodes


def outcomes(episodes, start, end):
    """What each subject did between two times, under the names of the quantities."""
    own = episodes[episodes["until"].between(start, end)]
    counts = pd.crosstab(own["id"], own["to"]).reindex(episodes["id"].unique(), fill_value=0)
    found = {"survival": 1 - counts.pop("death")}
    for cause in counts.columns.drop("none", errors="ignore"):
        found |= {f"count({cause})": counts[cause], f"incidence({cause})": counts[cause].clip(0, 1)}
    for state in ("well", "ill"):
        own = episodes["state"] == state
        is_in = own & (episodes["since"] < end) & (episodes["until"] >= end)
        spent = own * (episodes["until"].clip(start, end) - episodes["since"].clip(start, end))
        found[f"state({state})"] = is_in.groupby(episodes["id"]).sum()
        found[f"time_in({state})"] = spent.groupby(episodes["id"]).sum()
    return pd.DataFrame(found)


@pytest.fixture(scope="module", params=MOVES)
def fitted(request):
    kind = request.param
    event = {"start": "since", "time": "until", "model": "proportional_hazards"} | EVENTS[kind]
    event["causes"] = {move[2]: f'to == "{move[2]}"' for move in MOVES[kind]}
    event |= {"covariates": "arm + dose", "association": ["value(y)"]}
    data = {"id": "id", "time": "year", "time_unit": "year", "varying": ["dose"]}
    markers = [{"name": "y", "value": "y", "fixed": "time + time:arm"}]
    study = {"name": "paths", "data": data, "markers": markers, "event": event}
    visits, episodes = trial(kind, 500, 1)
    started = process_time()
    fit = jointdyn.fit(study, visits, episodes=episodes)
    assert fit.converged
    print(f"\n{kind}: the fit took {process_time() - started:.1f} s")
    return kind, fit, jointdyn.check(study, visits, episodes=episodes).trial


def test_predictions_for_other_subjects_come_true(fitted):
    kind, fit, _ = fitted
    visits, episodes = trial(kind, 1500, 2)
    with pytest.warns(UserWarning):
        found = jointdyn.predict(
            fit, visits, None, episodes, landmark=LANDMARK, times=[HORIZON], draws=40
        )
    seen = outcomes(episodes, LANDMARK, HORIZON).rename(index=str)
    for name, rows in found.event[found.event["time"] == HORIZON].groupby("quantity"):
        rows = rows.assign(seen=seen[name][rows["id"]].to_numpy())
        fifths = rows.groupby(pd.qcut(rows["mean"], 5), observed=True)
        expected, observed = fifths["mean"].mean(), fifths["seen"].mean()
        # The fit's own error does not average out, and was about as large as a fifth's.
        errors = (observed - expected) / fifths["seen"].sem() / np.sqrt(2)
        print(name, expected.round(2).tolist(), observed.round(2).tolist(), errors.abs().max())
        assert errors.abs().max() < 3.5


def test_each_arms_values_are_those_of_a_large_trial(fitted):
    """A contrast holds the dose as it was at entry."""
    kind, fit, own = fitted
    started = process_time()
    found = jointdyn.contrasts(fit, own, column="arm", reference="a", times=[1, HORIZON])
    print(f"\nthe contrasts took {process_time() - started:.1f} s")
    assert found.table["converged"].all()
    seen = outcomes(trial(kind, 20_000, 3, dose_changes=False)[1], 0, HORIZON)
    truth = seen.groupby(np.array(["a", "b"])[seen.index % 2]).mean().unstack()
    rows = found.arms[found.arms["time"] == HORIZON].set_index(["quantity", "arm"])
    rows = rows.assign(truth=truth).dropna(subset="truth")
    errors = (rows["mean"] - rows["truth"]) / rows["sd"]
    print(rows[["mean", "sd", "truth", "integration_noise"]].assign(errors=errors).round(3))
    assert errors.abs().max() < 3.5
