"""Treatment contrasts from real fits, against a very large trial and against Kaplan-Meier."""

import numpy as np
import pytest
from designs import large_trial_truth, two_arm_study
from sksurv.nonparametric import kaplan_meier_estimator

import jointdyn
from jointdyn.shipped import shipped


@pytest.mark.parametrize(
    ("direct", "on_marker"), [(0, 0), (-0.7, 0), (0, -0.4)], ids=["none", "direct", "through"]
)
def test_contrasts_recover_a_very_large_trials(direct, on_marker):
    study = two_arm_study(direct, on_marker, subjects=600, dropout_rate=0.1)
    fit = jointdyn.fit(study, compare=False)
    found = jointdyn.contrasts(fit, jointdyn.check(study).trial, **study["treatment"])
    truth, error = large_trial_truth(study, 400_000)
    table = found.table.set_index(["quantity", "time"]).loc[truth.index]
    table["truth"] = truth["new"] - truth["control"]
    spread = np.hypot(table["sd"], np.hypot(error["new"], error["control"])[table.index])
    table["z"] = (table["mean"] - table["truth"]) / spread
    print(table[["truth", "mean", "q2.5", "q97.5", "z", "integration_noise"]].round(3).to_string())
    coefficient = fit.summary.set_index("parameter").loc["event.arm[new]"]
    print(coefficient[["mean", "q2.5", "q97.5"]].to_dict())
    assert table["converged"].all()
    assert table["z"].abs().max() < 3.3
    assert abs(coefficient["mean"] - direct) < 3.3 * coefficient["sd"]
    if direct or on_marker:
        assert table.loc["survival", 3]["q2.5"] > 0.05


def test_standardised_survival_follows_each_arm_of_ddi_against_ddc():
    study = jointdyn.load_study(shipped("config/ddi_vs_ddc.yaml"))
    try:
        trial = jointdyn.check(study).trial
    except jointdyn.InputError as error:
        pytest.skip(f"public data are unavailable: {error}")
    found = jointdyn.contrasts(jointdyn.fit(study, compare=False), trial, **dict(study.treatment))
    assert found.table["converged"].all()
    for arm in ("ddC", "ddI"):
        events = trial.events[trial.covariates["drug"] == arm]
        times, estimate, (lower, upper) = kaplan_meier_estimator(
            events["cause"] > 0, events["lower"], conf_level=0.99, conf_type="log-log"
        )
        curve = found.curves.query("quantity == 'survival' and arm == @arm and 2 <= time <= 18")
        at = np.searchsorted(times, curve["time"], side="right") - 1
        gap = np.abs(curve["mean"] - estimate[at])
        print(f"{arm}: largest gap {gap.max():.3f}, mean gap {gap.mean():.3f}")
        assert curve["nonparametric"].to_list() == pytest.approx(estimate[at], abs=1e-6)
        assert curve["mean"].between(lower[at], upper[at]).all()
