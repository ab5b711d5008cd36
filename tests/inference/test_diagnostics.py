import numpy as np
import pytest

from jointdyn.inference.diagnostics import Gate, bands, pareto_k_limit, summarise


def draws(length=1000):
    return np.random.default_rng(0).standard_normal((4, length))


def test_independent_draws_pass_in_any_units():
    summary = summarise({"a": draws(), "tiny": 1e-18 * draws()})
    assert Gate.of(summary, 0).converged
    assert summary["mcse_mean"].tolist() == pytest.approx([4000**-0.5, 1e-18 * 4000**-0.5], 0.1)
    assert summary.loc[0, ["q2.5", "q97.5"]].tolist() == pytest.approx([-1.96, 1.96], 0.05)


@pytest.mark.parametrize(("count", "limit"), [(100, 0.5), (1000, 2 / 3), (2200, 0.7), (10**6, 0.7)])
def test_the_limit_of_pareto_k_rises_with_the_draws(count, limit):
    assert pareto_k_limit(count) == pytest.approx(limit)


def test_summaries_ratios_and_weighted_draws_share_one_interval():
    values = draws().ravel()
    found = bands(values)
    assert list(found.values()) == np.sort(values)[[99, 1999, 3899]].tolist()
    assert summarise({"a": draws()}).loc[0, list(found)].to_dict() == found
    assert bands(np.exp(values)) == pytest.approx({k: np.exp(x) for k, x in found.items()}, 1e-14)
    copies = np.resize([1, 3], len(values))
    assert bands(values, weights=copies) == bands(np.repeat(values, copies))
    assert bands([1, 2, np.inf])["q97.5"] == np.inf


def stuck_in_the_tail():
    values = draws()
    for chain in values:
        low = chain < -1.64
        chain[:] = np.r_[chain[~low][:400], chain[low], chain[~low][400:]]
    return values


@pytest.mark.parametrize(
    "bad",
    [draws() + np.array([[0.5], [0], [0], [0]]), draws(60), stuck_in_the_tail(), np.nan * draws()],
    ids=["r_hat", "bulk", "tail", "undefined"],
)
def test_each_criterion_can_fail_the_gate(bad):
    gate = Gate.of(summarise({"bad": bad}), 0)
    assert (gate.converged, gate.failing) == (False, ["bad"])


def test_one_divergence_fails_the_gate():
    assert not Gate.of(summarise({"a": draws()}), 1).converged
