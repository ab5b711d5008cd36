"""Loads that are stored as the limit beside a flag give the rate that they were drawn with."""

from pathlib import Path

import jointdyn


def test_flagged_loads_give_a_second_rate_near_two_percent_a_day():
    marker = {"name": "viral", "value": "copies", "transform": "log10", "mean": "biexponential"}
    study = {
        "name": "values_at_limit",
        "data": {"id": "id", "time": "day", "time_unit": "day"},
        "markers": [marker | {"lower_limit": 50, "censored_below": "cens == 1"}],
    }
    loads = Path(__file__).parents[1] / "tests/data/values-at-limit.csv"
    fit = jointdyn.fit(study, loads, compare=False)
    rate = fit.summary.set_index("parameter").loc["viral.rate2[2]"]
    assert fit.converged and 0.012 < rate["q2.5"] < 0.02 < rate["q97.5"] < 0.04
