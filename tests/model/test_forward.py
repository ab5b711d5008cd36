"""State probabilities and expected counts, against answers that share no code with them."""

from itertools import pairwise

import numpy as np
import pytest
from histories import RECURRENT, STATES, ByHand
from scipy import integrate, linalg, special

from jointdyn.model.events.scheme import Scheme
from jointdyn.model.incidence import Incidence
from jointdyn.model.standing import history_until, standing_after

RELAPSES = [(i, 0, 0.5 + i / 9, 1, None) for i in range(8)]
RELAPSES = sorted(RELAPSES + [(i, 0.5 + i / 9, 2 + i / 3, 2 * (i % 2), None) for i in range(8)])
MOVES = [
    (0, 0, 1, 1, None, "well"),
    (0, 1, 2, 3, None, "ill"),
    (0, 2, 3, 2, None, "well"),
    (1, 0, 0.7, 1, None, "well"),
    (1, 0.7, 2.5, 2, None, "ill"),
    (2, 0, 2.2, 0, None, "well"),
]
ILLNESS = STATES | {"causes": {"ill": "i", "death": "d"}}
TIMES = np.array([0, 0.3, 1, 3])


def toy_of(event, rows, **values):
    """`values` give each transition's rate and Weibull shape."""
    toy = ByHand(event, rows)
    for name, (rate, shape) in values.items():
        prefix = f"event.{name.replace('_', '.')}"
        toy.named |= {f"{prefix}.Intercept": np.log(rate)}
        toy.named |= {f"{prefix}.baseline.log_shape": np.log(shape)}
    toy.named |= {name: 0.3 for name in toy.named if name.endswith("value(y)")}
    toy.p = toy.population.from_named(toy.named)
    return toy


def solved(toy, times=TIMES, landmark=None, subjects=(0,), **options):
    trial, standing = toy.trial.take(np.array(subjects)), None
    if landmark is not None:
        scheme, ends = Scheme.of_parts(toy.model.causes), np.full(len(trial), landmark)
        history = history_until(scheme, trial.episodes, ends, toy.model.event.has_paths)
        standing = standing_after(scheme, history)
    times = np.tile(times, (len(trial), 1))
    incidence = Incidence(toy.evaluator, trial.covariates, times, standing, **options)
    found = incidence(toy.p, toy.effects[:, list(subjects)])
    return dict(zip(incidence.names, found[:, -1], strict=True))


@pytest.mark.parametrize("clock", ["calendar", "gap"])
def test_level_hazards_give_the_matrix_exponential_on_either_clock(clock):
    rates = {"well_ill": 0.9, "well_death": 0.1, "ill_well": 1.5, "ill_death": 0.5}
    toy = toy_of(STATES | {"clock": clock}, MOVES, **{k: (x, 1) for k, x in rates.items()})
    # The last column adds up the entries to illness.
    generator = np.array([[-1, 0.9, 0.9], [1.5, -2, 0], [0, 0, 0]])
    exact = np.array([linalg.expm(generator * t)[0] for t in TIMES]).T
    found = solved(toy)
    names = ["state(well)", "state(ill)", "count(ill)"]
    np.testing.assert_allclose([found[name] for name in names], exact, atol=2e-3)
    np.testing.assert_allclose(found["survival"], exact[:2].sum(axis=0), atol=1e-3)


@pytest.mark.parametrize("rate", [0.5, 4, 300])
@pytest.mark.parametrize("clock", ["calendar", "gap"])
def test_level_recurrences_count_their_rate_times_the_time_alive(clock, rate):
    toy = toy_of(RECURRENT | {"clock": clock}, RELAPSES, relapse=(rate, 1), death=(0.4, 1))
    found = solved(toy, first_events=True)
    np.testing.assert_allclose(found["survival"], np.exp(-0.4 * TIMES), rtol=1e-9)
    counts = rate * -np.expm1(-0.4 * TIMES) / 0.4
    np.testing.assert_allclose(found["count(relapse)"], counts, rtol=1e-3)
    first = rate / (rate + 0.4) * -np.expm1(-(rate + 0.4) * TIMES)
    np.testing.assert_allclose(found["incidence(relapse)"], first, atol=1e-3)


@pytest.mark.parametrize(("rate", "shape"), [(0.5, 0.4), (1.5, 0.6), (1, 2), (5, 1.3)])
def test_weibull_gaps_follow_the_series_for_their_renewal_function(rate, shape):
    event = RECURRENT | {"clock": "gap"}
    toy = toy_of(event, RELAPSES, relapse=(rate, shape), death=(1e-12, 1))
    # Smith and Leadbetter's series, or far out the line that it tends to.
    moments = [special.gamma(k * shape + 1) / special.factorial(k) for k in range(1, 61)]
    terms = []
    for k, moment in enumerate(moments):
        terms.append(moment - sum(moments[j] * terms[k - 1 - j] for j in range(k)))
    x, k = rate * TIMES[:, None] ** shape, np.arange(1, 61)
    exact = -((-x) ** k * terms / special.gamma(k * shape + 1)).sum(axis=1)
    mean, square = (special.gamma(1 + n / shape) / rate ** (n / shape) for n in (1, 2))
    exact = np.where(x[:, 0] > 8, TIMES / mean + square / mean**2 / 2 - 1, exact)
    np.testing.assert_allclose(solved(toy)["count(relapse)"], exact, rtol=0.01)


def test_a_marker_in_every_hazard_gives_kolmogorovs_solution():
    shapes = {"well_ill": (0.3, 1.4), "well_death": (0.05, 1), "ill_well": (0.5, 0.8)}
    toy = toy_of(STATES | {"association": ["value(y)"]}, MOVES, **shapes, ill_death=(0.2, 1.2))

    def slope(t, chances):
        a, b, c, d = (
            toy.hazard(x, 1, t) for x in ("well.ill", "well.death", "ill.well", "ill.death")
        )
        return chances @ np.array([[-a - b, a], [c, -c - d]])

    times = np.array([1.5, 2, 4])
    exact = integrate.solve_ivp(slope, (1.5, 4), [0, 1], t_eval=times, rtol=1e-8).y
    found = solved(toy, times, 1.5, subjects=(0, 1))
    np.testing.assert_allclose([found["state(well)"], found["state(ill)"]], exact, atol=1e-3)


def played(toy, subject, start, origin, times, death_has_gaps):
    """Many futures of one subject, in tiny steps."""
    rng, count, edges = np.random.default_rng(1), 30_000, np.linspace(start, times[-1], 301)
    origin, alive, events = np.full(count, origin), np.ones(count, bool), np.zeros(count)
    found = [(1, 0)]
    for low, high in pairwise(edges):
        middle, (first, second) = (low + high) / 2, rng.random((2, count)) / (high - low)
        death = toy.hazard("death", subject, middle, origin * death_has_gaps)
        alive &= first > death * (1 - death * (high - low) / 2)
        relapses = alive & (second < toy.hazard("relapse", subject, middle, origin))
        origin, events = np.where(relapses, middle, origin), events + relapses
        found.append((alive.mean(), events.mean()))
    return [np.interp(times, edges, column) for column in np.transpose(found)]


@pytest.mark.parametrize("death", ["calendar", "gap"])
def test_a_history_with_a_frailty_and_a_marker_goes_on_as_simulated(death):
    clock = {"relapse": "gap", "death": death}
    event = RECURRENT | {"clock": clock, "frailty": True, "association": ["value(y)"]}
    toy = toy_of(event, RELAPSES, relapse=(0.4, 1.5), death=(0.06, 1.3))
    times = np.array([1.2, 2, 3.5])
    found = solved(toy, times, 1.2, subjects=(0, 3))
    alive, counts = played(toy, 3, 1.2, 0.5 + 3 / 9, times, death == "gap")
    np.testing.assert_allclose(found["survival"], alive, atol=0.01)
    np.testing.assert_allclose(found["count(relapse)"], counts, rtol=0.025)


@pytest.mark.parametrize("subject", [0, 1])
def test_progression_between_visits_is_summed_over_its_times(subject):
    rows = [
        (0, 0, 1.5, 0, 0.6, "well"),
        (1, 0, 1.2, 1, 0.6, "well"),
        (1, 1.2, 2.5, 2, None, "ill"),
        (2, 0, 2, 2, 1.8, "well"),
    ]
    event = ILLNESS | {"lower": "clear", "clock": "gap", "association": ["value(y)"]}
    toy = toy_of(event, rows, well_ill=(0.4, 1.3), well_death=(0.05, 1), ill_death=(0.3, 1.8))

    def well(t):
        return toy.lasting(["well.ill", "well.death"], subject, 0.6, t)

    def ill(t):
        def density(u):
            falls = well(u) * toy.hazard("well.ill", subject, u)
            return falls * toy.lasting(["ill.death"], subject, u, t, u)

        return toy.integral(np.vectorize(density), 0.6, 1.2 if subject else t)

    times = np.array([1.5, 2, 3])
    exact = np.array([[0 if subject else well(t), ill(t)] for t in times]).T
    found = solved(toy, times, 1.5, subjects=(1 - subject, subject))
    chances = [found["state(well)"], found["state(ill)"]]
    np.testing.assert_allclose(chances, exact / exact[:, 0].sum(), atol=2e-3)


def test_a_gap_clock_waits_until_risk_resumes():
    rows = [*RELAPSES, (8, 0, 1, 1, None), (8, 1.6, 3, 0, None)]
    toy = toy_of(RECURRENT | {"clock": {"relapse": "gap", "death": "gap"}}, rows)
    scheme, trial = Scheme.of_parts(toy.model.causes), toy.trial.take(np.full(4, 8))
    history = history_until(scheme, trial.episodes, np.array([0.5, 1, 1.3, 5]), False)
    standing = standing_after(scheme, history)
    assert standing["event.relapse"].tolist() == [0, 1, 1.3, 1.6]
    assert standing["event.death"].tolist() == [0, 1, 1, 1]
