from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from histories import HAZARD, RECURRENT, STATES, ByHand, history_trial
from toy_model import toy_study

import jointdyn
from jointdyn.data.designs import design_problems
from jointdyn.inference import quadrature
from jointdyn.inference.target import Target
from jointdyn.study.validation import unsupported
from jointdyn.study.variants import override

VALUE = {"association": ["value(y)"]}
# Subject 0 is out of risk twice, 1 dies while out of risk, and 2 enters late.
RELAPSES = [(0, 0, 0.4, 1), (0, 0.5, 0.9, 0), (0, 1.0, 1.3, 1), (0, 1.3, 2.0, 0)]
RELAPSES += [(1, 0, 0.7, 1), (1, 0.9, 0.9, 2), (2, 0.3, 0.8, 1), (2, 0.8, 1.6, 2), (3, 0, 1.8, 0)]
RELAPSES = [(*row, None) for row in RELAPSES]
MOVES = [
    (0, 0, 0.4, 1, None, "well"),
    (0, 0.4, 0.9, 3, None, "ill"),
    (0, 0.9, 1.5, 2, None, "well"),
]
MOVES += [(1, 0, 0.6, 1, None, "well"), (1, 0.6, 1.9, 2, None, "ill"), (2, 0.5, 1, 0, None, "ill")]
# Seen ill and then dead, or alive; dead or censored after a clear visit; ill by the first; exact.
VISITS = [(0, 0, 0.8, 1, 0.5, "well"), (0, 0.8, 1.4, 2, None, "ill"), (1, 0, 1, 1, 0.6, "well")]
VISITS += [(1, 1, 2, 0, None, "ill"), (2, 0, 1.2, 2, 0.7, "well"), (3, 0, 1.7, 0, 1.1, "well")]
VISITS += [(4, 0, 0.5, 1, 0, "well"), (4, 0.5, 0.9, 2, None, "ill"), (5, 0, 1.1, 2, None, "well")]
COMPETING = [(0, 0, 1, 1, 0.4), (1, 0, 0.6, 2, 0), (2, 0, 1.5, 2, None), (3, 0, 2, 0, 1.6)]
FORMS = {
    "closed form": {},
    "current value": VALUE,
    "piecewise": VALUE | {"baseline": "piecewise", "knots": 2},
}


@pytest.mark.parametrize("clock", ["calendar", "gap"])
@pytest.mark.parametrize("form", FORMS)
def test_recurrences_match_integration(form, clock):
    toy = ByHand(RECURRENT | FORMS[form] | {"clock": clock, "frailty": True}, RELAPSES)
    is_gap = clock == "gap"
    origins = [0, 0.5, 0.5, 1.3, 0, 0.9, 0, 0.8, 0]
    expected = np.ones(4)
    for (i, start, stop, cause, _), origin in zip(RELAPSES, origins, strict=True):
        expected[i] *= toy.lasting(["relapse"], i, start, stop, origin * is_gap)
        expected[i] *= toy.hazard("relapse", i, stop, origin * is_gap) if cause == 1 else 1
        expected[i] *= toy.hazard("death", i, stop) if cause == 2 else 1
    expected *= [toy.lasting(["death"], i, 0, end) for i, end in enumerate([2, 0.9, 1.6, 1.8])]
    np.testing.assert_allclose(toy.of_events(), np.log(expected), atol=1e-5)
    assert {"event.sd(frailty)", "event.death.frailty"} <= toy.named.keys()
    assert "event.relapse.frailty" not in toy.named


def test_a_late_entrant_is_conditioned_on_being_alive_alone():
    toy = ByHand(RECURRENT | {"frailty": True}, RELAPSES)
    found = toy.evaluator.entry_correction(toy.p, toy.model.data(toy.trial), 4)
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    alive = []
    for node in nodes:
        toy.effects[-1] = node * toy.named["event.sd(frailty)"]
        alive.append(toy.lasting(["death"], 2, 0, 0.3))
    np.testing.assert_allclose(found, [0, 0, -np.log(np.average(alive, 0, weights)), 0], atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_reversible_states_match_integration(form):
    toy = ByHand(STATES | FORMS[form] | {"clock": {"death": "gap", "well.ill": "gap"}}, MOVES)
    exits = {"well": ["ill", "death"], "ill": ["death", "well"]}
    expected = np.ones(3)
    for i, start, stop, cause, _, state in MOVES:
        for name in exits[state]:
            origin = start * (name != "well" and i != 2)
            expected[i] *= toy.lasting([f"{state}.{name}"], i, start, stop, origin)
            if cause and name == list(STATES["causes"])[cause - 1]:
                expected[i] *= toy.hazard(f"{state}.{name}", i, stop, origin)
    np.testing.assert_allclose(toy.of_events(), np.log(expected), atol=1e-5)
    assert "entry" not in toy.model.data(toy.trial)


@pytest.mark.parametrize("clock", ["calendar", "gap"])
@pytest.mark.parametrize("form", ["closed form", "piecewise"])
def test_progression_between_visits_matches_integration(form, clock):
    toy = ByHand(STATES | FORMS[form] | {"lower": "clear", "clock": clock}, VISITS)
    well, is_gap = ["well.ill", "well.death"], clock == "gap"

    def through_illness(i, low, high, end, died):
        def density(u):
            fell_ill = toy.lasting(well, i, 0, u) * toy.hazard("well.ill", i, u)
            fate = toy.hazard("ill.death", i, end, u * is_gap) if died else 1
            return fell_ill * toy.lasting(["ill.death"], i, u, end, u * is_gap) * fate

        return toy.integral(np.vectorize(density), low, high, end - toy.jumps)

    def stayed(i, end, died):
        return toy.lasting(well, i, 0, end) * (toy.hazard("well.death", i, end) if died else 1)

    expected = [
        through_illness(0, 0.5, 0.8, 1.4, True),
        through_illness(1, 0.6, 1, 2, False),
        through_illness(2, 0.7, 1.2, 1.2, True) + stayed(2, 1.2, True),
        through_illness(3, 1.1, 1.7, 1.7, False) + stayed(3, 1.7, False),
        through_illness(4, 0, 0.5, 0.9, True),
        stayed(5, 1.1, True),
    ]
    np.testing.assert_allclose(toy.of_events(), np.log(expected), atol=1e-4)


def test_competing_risks_between_visits_match_integration():
    event = HAZARD | VALUE | {"causes": {"a": "x", "b": "y"}, "lower": "clear"}
    toy = ByHand(event, COMPETING)

    def density(name, i):
        return np.vectorize(lambda u: toy.lasting("ab", i, 0, u) * toy.hazard(name, i, u))

    expected = [toy.integral(density("a", 0), 0.4, 1), toy.integral(density("b", 1), 0, 0.6)]
    expected += [density("b", 2)(1.5), toy.lasting("ab", 3, 0, 1.6)]
    np.testing.assert_allclose(toy.of_events(), np.log(expected), atol=1e-4)


SPLIT = {
    "gap": (RECURRENT | VALUE | {"clock": {"relapse": "gap", "death": "gap"}}, RELAPSES),
    "frailty": (RECURRENT | {"frailty": True}, RELAPSES),
    "states": (STATES | VALUE | {"clock": "gap", "frailty": True}, MOVES),
    "between visits": (STATES | VALUE | {"lower": "clear", "clock": "gap"}, VISITS),
    "competing": (HAZARD | VALUE | {"causes": {"a": "x", "b": "y"}, "lower": "c"}, COMPETING),
}


@pytest.mark.parametrize("case", SPLIT)
def test_splitting_an_episode_changes_no_likelihood(case):
    toy, rng = ByHand(*SPLIT[case]), np.random.default_rng(0)
    rows = toy.trial.episodes
    for _ in range(2):
        cut = rng.uniform(rows["start"], rows["stop"])
        free = np.minimum(rows["free_until"], cut)
        before = rows.assign(stop=cut, transition=0, free_until=free)[rows["start"] < rows["stop"]]
        rows = pd.concat([before, rows.assign(start=cut)])
        rows = rows.sort_values(["subject", "start"], ignore_index=True)
    split = toy.of_events(replace(toy.trial, episodes=rows), 1)
    np.testing.assert_allclose(split, toy.of_events(resolution=1), rtol=1e-9)


def test_it_compiles_whole_even_where_nobody_is_at_risk_of_a_transition():
    toy = ByHand(STATES | VALUE | {"lower": "clear", "frailty": True}, VISITS)
    target = Target(toy.population, toy.trial.take(np.array([2, 3])))
    density = target.natural()
    assert density.program.in_python == 0
    assert np.isfinite(density(toy.w, toy.effects[:, 2:4])[0])


def test_terms_go_by_cause_or_by_transition():
    terms = {"covariates": {"death": "arm", "ill.death": "age"}, "association": {"ill": ["y.time"]}}
    toy = ByHand(STATES | terms, MOVES)
    own = {x for x in toy.named if x.startswith("event.") and "Inter" not in x and "base" not in x}
    assert own == {"event.well.death.arm[b]", "event.ill.death.age", "event.well.ill.y.time"}
    changed = override(toy.model.study, {"event.covariates.ill.death": "1"})
    assert changed.event.covariates == {"death": "arm", "ill.death": "1"}
    apart = ByHand(STATES | terms, MOVES, approach="separate")
    assert toy.named.keys() - apart.named.keys() == {"event.well.ill.y.time"}


def test_a_frailty_is_independent_of_correlated_effects():
    toy = ByHand(RECURRENT | {"frailty": True}, RELAPSES, effects="correlated")
    assert [name for name in toy.named if "corr(" in name] == ["y.corr(Intercept, time)"]


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (RECURRENT | {"covariates": {"deth": "arm"}}, "no cause 'deth'"),
        (RECURRENT | {"clock": {"ill.death": "gap"}}, "there is no `state`"),
        (RECURRENT | {"association": {"death": ["value(z)"]}}, "association.death: there is no"),
        (RECURRENT | {"lower": "clear"}, "recurrences need exact times"),
        (RECURRENT | {"recurrent": [], "frailty": True}, "too little of a frailty"),
        (RECURRENT | {"recurrent": [], "clock": "gap"}, "none has a sequel"),
        (RECURRENT | {"model": "accelerated_failure_time"}, "cause-specific hazards"),
    ],
)
def test_keys_that_make_no_model_are_refused(event, words):
    assert words in " ".join(unsupported(toy_study(event)))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"covariates": {"well.well": "arm"}}, "nobody made the transition 'well.well'"),
        ({"lower": "clear"}, "'ill' leads to 'well'"),
        ({"baseline": "spline"}, "ill.death has 1"),
    ],
)
def test_transitions_that_cannot_be_fitted_are_refused(keys, words):
    assert words in " ".join(design_problems(toy_study(STATES | keys), history_trial(MOVES)))


def cautions(event, rows):
    """Of ten subjects, each a little later than the one before."""
    names = ["from", "to", "cause", "clear", "state"][: len(rows[0])]
    one = pd.DataFrame(rows, columns=names)
    times = one[["from", "to", "clear"]]
    table = pd.concat(one.assign(**(times * (1 + i / 50)), id=i) for i in range(10))
    causes = {name: f"cause == {at}" for at, name in enumerate(list(event["causes"])[:2], 1)}
    study = {"name": "odd", "data": {"id": "id", "time_unit": "year", "episodes": "none.csv"}}
    study["event"] = event | {"causes": causes, "covariates": "1"}
    return " ".join(jointdyn.check(study, episodes=table).cautions)


def test_gaps_in_which_nobody_died_get_a_caution():
    relapse = (0, 1, 1, np.nan)
    assert "60% of follow-up" in cautions(RECURRENT, [relapse, (4, 5, 2, np.nan)])
    assert not cautions(RECURRENT, [relapse, (4, 4, 2, np.nan)])
    assert not cautions(RECURRENT, [relapse, (1.1, 5, 2, np.nan)])


def test_rare_transitions_and_unused_last_visits_get_a_caution():
    rows = [(i, 0, 1 + i / 9, 1, 0.5, "well") for i in range(6)]
    rows += [(i, 1 + i / 9, 3 + i, 2, None, "ill") for i in range(6)]
    table = pd.DataFrame([*rows, (6, 0, 2, 2, None, "well")])
    table.columns = ["id", "from", "to", "cause", "clear", "state"]
    event = STATES | {"causes": {"ill": "cause == 1", "death": "cause == 2"}, "lower": "clear"}
    study = {"name": "odd", "data": {"id": "id", "time_unit": "year", "episodes": "none.csv"}}
    study["event"] = event | {"covariates": "1"}
    rare, unused = jointdyn.check(study, episodes=table).cautions
    assert "under 5 times: 1." in rare and "left it unseen" in unused
    assert len(jointdyn.check(study, episodes=table.fillna({"clear": 1.9})).cautions) == 1


def test_a_large_trial_settles_its_quadrature_in_parts_as_it_would_whole(monkeypatch):
    toy = ByHand(RECURRENT | VALUE | {"clock": "gap", "frailty": True}, RELAPSES)
    target, at = Target(toy.population, toy.trial), (toy.w[None], toy.effects[None])
    whole = quadrature.settle(target, *at)[1]
    monkeypatch.setattr(quadrature, "_SUBJECTS_AT_ONCE", 2)
    assert whole > 1e-9
    assert quadrature.settle(target, *at)[1] == pytest.approx(whole, rel=1e-3)
