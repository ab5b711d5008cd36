"""The rule for agreeing with another engine's posterior."""

from pathlib import Path

import numpy as np
import pandas as pd

from jointdyn.study.variants import override

REFERENCE = Path(__file__).parent / "reference"
# A 2.5% quantile of a normal law has this many times the Monte Carlo error of its mean.
QUANTILE_ERROR = 2.67


def with_stans_priors(study):
    """The HIV model's Stan program has a prior on nu that is not the default."""
    is_t = study.markers[-1].error == "skew_t"
    return override(study, {"priors.parameters.viral.nu": "gamma(2, 0.1)"}) if is_t else study


def distances(summary, name):
    """In reference SDs, and the allowance for each, by parameter and statistic."""
    theirs = pd.read_csv(REFERENCE / f"{name}.csv", index_col="parameter")
    ours = summary.set_index("parameter").loc[theirs.index]
    columns = ["mean", "q2.5", "q97.5"]
    apart = (ours[columns] - theirs[columns]).abs().div(theirs["sd"], axis=0)
    of_mean = np.sqrt(1 / ours["ess_bulk"] + 1 / theirs["ess_bulk"])
    of_limit = QUANTILE_ERROR * np.sqrt(1 / ours["ess_tail"] + 1 / theirs["ess_bulk"])
    limit = np.maximum(0.4, 4 * of_limit)
    allowed = pd.DataFrame({"mean": np.maximum(0.2, 4 * of_mean), "q2.5": limit, "q97.5": limit})
    return apart, allowed


def assert_agrees(summary, name):
    apart, allowed = distances(summary, name)
    assert (apart <= allowed).all(axis=None), apart[(apart > allowed).any(axis=1)]
