"""Predictions from recurrences and states."""

import numpy as np
import pandas as pd
import pytest
from designs import history_study, stated_fit
from typer.testing import CliRunner

import jointdyn
from jointdyn.cli.app import app


def made_and_fit(kind, **design):
    made = jointdyn.simulate(history_study(kind, **design))
    return made, stated_fit(made, draws=40)


@pytest.fixture(scope="module")
def recurrent():
    return made_and_fit("recurrent", subjects=40)


@pytest.fixture(scope="module")
def reversible():
    return made_and_fit("reversible", subjects=120)


def means(found, time):
    rows = found.event[found.event["time"] == time]
    return rows.pivot(index="id", columns="quantity", values="mean")


def visits_of(*ids):
    return pd.DataFrame({"patient": ids, "year": 0, "y": 1.0, "arm": "new"})


def test_the_frailty_is_learnt_from_the_history_and_not_from_what_follows(recurrent):
    rows = [("calm", 0, 1, 1), ("calm", 1, 2, 0), ("later", 0, 1, 1), ("later", 1, 2.1, 1)]
    rows += [("often", at / 5, (at + 1) / 5, 1) for at in range(5)]
    rows = pd.DataFrame(rows, columns=["patient", "since", "until", "relapsed"]).assign(died=0)
    visits = visits_of("calm", "later", "often")
    found = jointdyn.predict(recurrent[1], visits, episodes=rows, landmark=2, horizon=1, draws=40)
    each = means(found, 3)
    assert each.loc["later"].tolist() == pytest.approx(each.loc["calm"].tolist())
    assert each["count(relapse)"]["often"] > 2 * each["count(relapse)"]["calm"]
    assert each["survival"]["often"] < each["survival"]["calm"]


def test_a_history_is_needed_after_time_0(recurrent):
    found = jointdyn.predict(recurrent[1], visits_of("a"), horizon=1, draws=40)
    assert 0 < means(found, 1)["count(relapse)"]["a"] < 1
    with pytest.raises(jointdyn.InputError, match="events so far"):
        jointdyn.predict(recurrent[1], visits_of("a"), landmark=1)


def states_of(*rows):
    table = pd.DataFrame(rows, columns=["patient", "since", "until", "state", "to"])
    flags = {"fell_ill": "ill", "recovered": "well", "died": "death"}
    return table.assign(**{key: 1 * (table["to"] == to) for key, to in flags.items()})


def test_the_command_starts_from_the_state_that_the_last_event_led_to(reversible, tmp_path):
    reversible[1].save(tmp_path / "fit")
    visits_of("a").to_csv(tmp_path / "visits.csv", index=False)
    states_of(("a", 0, 1, "well", "ill")).to_csv(tmp_path / "rows.csv", index=False)
    words = [tmp_path / "fit", tmp_path / "visits.csv", "--episodes", tmp_path / "rows.csv"]
    words += ["--draws", 40, "--out", tmp_path / "out"]
    assert CliRunner().invoke(app, ["predict", *map(str, words)]).exit_code == 0
    first = pd.read_csv(tmp_path / "out" / "event.csv").groupby("quantity").first()
    assert first.loc["state(ill)", ["time", "mean"]].tolist() == [1, 1]


def test_what_the_fit_never_saw_is_refused():
    study = history_study("reversible", subjects=40)
    study["simulation"]["transitions"]["well"] = ["ill"]
    stated = study["simulation"]["parameters"]
    study["simulation"]["parameters"] = {k: x for k, x in stated.items() if "well.death" not in k}
    fit = stated_fit(jointdyn.simulate(study), draws=40)
    for state, to, words in (("cured", "", "'cured'"), ("well", "death", "'well.death'")):
        with pytest.raises(jointdyn.InputError, match=words):
            jointdyn.predict(fit, visits_of("a"), episodes=states_of(("a", 0, 1, state, to)))


def test_since_the_last_clear_visit_a_subject_may_have_moved():
    _, fit = made_and_fit("between visits")
    rows = states_of(*((name, 0, 2, "well", "") for name in "abc")).assign(clear=[0.5, 1.5, 2])
    found = jointdyn.predict(fit, visits_of(*"abc"), episodes=rows, horizon=1, draws=40)
    now = means(found, 2)
    assert now["state(ill)"]["a"] > now["state(ill)"]["b"] > now["state(ill)"]["c"] == 0
    np.testing.assert_allclose(now["survival"], 1)


def test_accuracy_scores_each_causes_next_event(reversible):
    made, fit = reversible
    found = jointdyn.accuracy(fit, made.trial, landmarks=[1], horizons=[2])
    scores = found.scores.set_index(["model", "measure", "cause"]).sort_index()
    gaps = scores.loc["joint", "observed_minus_predicted"]
    assert set(gaps.index) == {"ill", "well", "death"}
    assert (gaps["estimate"].abs() < gaps["q97.5"] - gaps["q2.5"]).all()
    assert scores["estimate"]["difference", "auc", "well"] > 0.1
