"""A fingerprint of prepared values that is the same in every file format and row order."""

import hashlib
import json

import numpy as np
import pandas as pd

from jointdyn.data.trial import Scaling, Trial

# About 10 digits: spreadsheets and SAS transport files change the last few of a number's 16.
_BITS = 32


def data_digest(trial: Trial) -> str:
    digest = hashlib.sha256(json.dumps(trial.ids.tolist()).encode())
    for name, column in trial.covariates.items():
        digest.update(json.dumps(name).encode())
        is_factor = column.dtype == "category"
        digest.update(json.dumps(column.tolist()).encode() if is_factor else _rounded(column))
    for name, rows in trial.measurements.items():
        digest.update(json.dumps([name, len(rows)]).encode())
        values, scaling = rows["value"], trial.scalings.get(name, Scaling())
        if scaling != Scaling():
            # Centring can leave a value that is all rounding error, so move it away from 0.
            values = values + 1 / 3
            digest.update(
                _rounded(pd.Series([scaling.centre / scaling.scale + 1 / 3, scaling.scale]))
            )
        digest.update(_rounded(rows[["subject", "time", "censoring"]].assign(value=values)))
    if trial.events is not None:
        digest.update(_rounded(trial.events))
    if trial.episodes is not None and len(trial.episodes) > len(trial):
        digest.update(_rounded(trial.episodes))
    return digest.hexdigest()


def _rounded(numbers: pd.DataFrame | pd.Series) -> bytes:
    mantissa, exponent = np.frexp(numbers.to_numpy(float))
    rounded = np.ldexp(np.round(mantissa * 2.0**_BITS), exponent - _BITS) + 0.0
    return rounded.astype("<f8").tobytes()
