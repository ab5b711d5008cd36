"""How far a trial's covariates and follow-up reach, too coarsely to show any patient's value."""

from typing import Any

import numpy as np
import pandas as pd

from jointdyn.data.coarse import CROWD
from jointdyn.data.ledger import Floats
from jointdyn.data.paths import changing, every_value
from jointdyn.data.trial import Trial


def shareable_facts(trial: Trial, covariates: list[str]) -> dict[str, Any]:
    """What a fit keeps to judge new data by. `two_valued` covariates take only their ends.

    `cleared` are the conditions that name no subject, and `changing` the covariates that do change.
    """
    entry = np.zeros(len(trial))
    if trial.episodes is not None:
        entry = trial.episodes.drop_duplicates("subject")["start"].to_numpy()
    numbers = trial.covariates[covariates].select_dtypes("number")
    ranges = {
        "follow_up": [_ends(entry)[0], _ends(last_seen(trial))[1]],
        "covariates": {
            x: _covariate(every_value(trial.covariates, [x])[x]) for x in numbers.columns
        },
    }
    cleared = [text for text, safe in trial.conditions.items() if safe]
    return {"ranges": ranges, "cleared": cleared, "changing": changing(trial.covariates)}


def last_seen(trial: Trial) -> Floats:
    """Each subject's last measurement or end of follow-up, and else 0."""
    seen = [rows.set_index("subject")["time"] for rows in trial.measurements.values()]
    if trial.episodes is not None:
        seen.append(trial.episodes.set_index("subject")["stop"])
    last = pd.concat([pd.Series(0.0, range(len(trial))), *seen]).groupby(level=0).max()
    return last.to_numpy()[: len(trial)]


def _covariate(column: pd.Series) -> dict[str, Any]:
    if column.isin([0, 1]).all():
        return {"ends": [0.0, 1.0], "two_valued": True}
    ends = _ends(column.to_numpy())
    return {"ends": ends, "two_valued": bool(column.isin(ends).all())}


def _ends(values: Floats) -> list[float]:
    """An extreme that a crowd shares, or else the next round number strictly beyond it."""
    low, high = float(values.min()), float(values.max())
    fifth = ((high - low) or abs(high) or 1.0) / 5
    step = max(s for s in np.array([0.5, 1, 2, 5]) * 10 ** np.floor(np.log10(fifth)) if s <= fifth)
    if (values % 1 == 0).all():
        step = max(step, 2)  # The next whole number would give the extreme away.
    below = (np.ceil(round(low / step, 9)) - 1) * step
    above = (np.floor(round(high / step, 9)) + 1) * step
    below = max(below, 0) if low >= 0 else below
    return [
        extreme if (values == extreme).sum() >= CROWD else float(f"{beyond:.12g}")
        for extreme, beyond in ((low, below), (high, above))
    ]
