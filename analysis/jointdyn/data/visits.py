"""The rules that every series of measurements passes through."""

import numpy as np
import pandas as pd

from jointdyn.data.expressions import Values
from jointdyn.data.ledger import Floats, Mask
from jointdyn.data.records import SAME, Records


def usable_rows(
    records: Records, part: str, measured: Mask, time: Values, ends: Floats | None
) -> Mask:
    """The measured rows that stay. `ends` is each subject's terminal event time, or infinite."""
    subject, column = records.visits.subject, str(records.data.time)
    records.ledger.count(
        part, "left out with their subject", "rows", int((measured & ~records.kept[subject]).sum())
    )
    rows = measured & records.kept[subject] & ~time.spoiled
    untimed = rows & np.isnan(time.numbers)
    records.drop_rows(part, "missing_time", untimed, column, "a measurement has no time")
    rows &= ~untimed
    if records.data.rules.negative_time == "drop":
        early = rows & (time.numbers < 0)
        records.drop_rows(part, "negative_time", early, column, "a visit is before time 0")
        rows &= ~early
    if ends is not None:
        late = rows & (time.numbers > ends[subject] * (1 + SAME))
        records.drop_rows(part, "after_event", late, column, "a visit is after the terminal event")
        rows &= ~late
    return rows


def settle_repeats(records: Records, part: str, column: str, series: pd.DataFrame) -> pd.DataFrame:
    """Sort a series, which is indexed by position in the visits table, and apply the rule."""
    series = series.iloc[np.lexsort((series["time"], series["subject"]))]
    follows = ((series["subject"].diff() == 0) & (series["time"].diff() == 0)).to_numpy()
    if not follows.any():
        return series
    repeated = follows | np.append(follows[1:], False)
    rule, subjects = records.data.rules.repeated_visit, series["subject"].to_numpy()
    series = series.sort_values(list(series.columns))
    bad = np.zeros(len(records.visits), bool)
    if rule == "keep":
        records.note(part, "kept though they repeat a visit", "rows", subjects[follows])
    elif rule == "refuse":
        bad[series.index[repeated]] = True
        remedy = "Correct it, or set data.rules.repeated_visit to mean or keep."
        records.refuse_rows(records.visits, bad, column, "a visit is repeated", remedy)
    else:
        visits = series.groupby(np.cumsum(~follows))
        mixed = (visits["censoring"].transform("nunique") > 1) | (
            (series["censoring"] != 0) & (visits["value"].transform("nunique") > 1)
        )
        bad[series.index[mixed]] = True
        what = "a censored value cannot be averaged with another"
        records.refuse_rows(records.visits, bad, column, what, "Use `repeated_visit: keep`.")
        records.note(part, "left out: averaged into the same visit", "rows", subjects[follows])
        series = series.assign(value=visits["value"].transform("mean"))[~follows]
    return series
