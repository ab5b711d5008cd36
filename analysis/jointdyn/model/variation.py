"""How much subjects differ about a marker's common course, by least squares.

A baseline hazard takes up whatever all subjects share, so this is what an association acts on.
"""

import numpy as np

from jointdyn.data.trial import Trial
from jointdyn.model.means.base import Curve
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Array

_SUBJECTS = 2000  # are enough for a factor of 2
_RIDGE = 1e-9  # leaves next to no weight to a subject with too few visits
_MOST_HALVINGS = 8


def narrowing(curve: Curve, feature: str, spread: float, trial: Trial) -> float:
    """The share of `spread` by which subjects differ in an effect, `value` or `slope`.

    It is stored and shared, so it is a power of 2. Errors inflate it, so it is at most 1.
    """
    if curve.marker.family.link != "identity" or curve.name != curve.marker.name:
        return 1.0  # No measurement is on the curve's scale.
    table = trial.valued(curve.name)
    table = table[table["subject"] % (1 + len(trial) // _SUBJECTS) == 0]
    rows = Rows.of(trial.covariates, table["subject"].to_numpy(), table["time"].to_numpy())
    values = table["value"].to_numpy()
    if not len(rows):
        return 1.0
    with np.errstate(all="ignore"):
        found = _spreads(rows, *curve.linearised(trial, rows, values)).get(feature, np.nan)
        # Values at a limit vary too little, which the curve's scale allows for.
        share = found / spread * curve.scale / values.std(ddof=1)
    if not 1e-6 < share < 1:  # Nothing, or rounding, tells subjects apart.
        return 1.0
    return float(2 ** max(np.round(np.log2(share)), -_MOST_HALVINGS))


def _spreads(rows: Rows, values: Array, common: Array, own: dict[str, Array]) -> dict[str, float]:
    """Fits the `common` columns to all values, and then the `own` ones to each subject's rest."""
    if not own or not all(np.isfinite(x).all() for x in (values, common, *own.values())):
        return {}
    subject = np.unique(rows.subject, return_inverse=True)[1]

    def totals(x: Array) -> Array:
        total = np.zeros((subject.max() + 1, *x.shape[1:]))
        np.add.at(total, subject, x)
        return total

    def within(x: Array) -> float:
        return float(np.std(x - (totals(x) / np.bincount(subject))[subject]))

    x, (z, sizes) = _scaled(common)[0], _scaled(np.column_stack([*own.values()]))
    rest = values - x @ np.linalg.lstsq(x, values)[0]
    inverse = np.linalg.inv(totals(z[:, :, None] * z[:, None]) + _RIDGE * np.eye(len(own)))
    effects = np.einsum("ijk,ik->ij", inverse, totals(z * rest[:, None]))
    precision = 1 / np.einsum("ijj->ij", inverse)
    effects -= np.average(effects, axis=0, weights=precision)
    sds = np.sqrt(np.average(effects**2, axis=0, weights=precision)) / sizes
    course = (z * effects[subject]).sum(axis=1)
    slope = np.divide(within(course), within(rows.time))
    of_course = {"value": course.std(), "slope": slope}
    return dict(zip(own, sds, strict=True)) | of_course


def _scaled(columns: Array) -> tuple[Array, Array]:
    sizes = np.sqrt((columns**2).mean(axis=0))
    sizes[sizes == 0] = 1
    return columns / sizes, sizes
