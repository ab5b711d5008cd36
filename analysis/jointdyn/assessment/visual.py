"""The visual predictive check: each marker by arm and period, beside whole replicated trials."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.dropout import NewSubjects, continued, loans, planned_visits
from jointdyn.assessment.markers import periods_of
from jointdyn.assessment.tables import stack
from jointdyn.inference.diagnostics import bands
from jointdyn.model.effects import SD
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.population import one_draw
from jointdyn.model.standing import last_events
from jointdyn.model.tensors import Array, Arrays, as_arrays
from jointdyn.study.formulas import covariate_names
from jointdyn.study.schema import Study

PERCENTILES = {"10th percentile": 0.1, "median": 0.5, "90th percentile": 0.9}
# A percentile is a mean of neighbours in rank, since an exact one is a patient's own value.
_NEIGHBOURS, _FEWEST_IN_A_CELL = 3, 10
_REPLICATES, _MOST_SUBJECTS = 200, 2000
_MOST_ARMS, _MOST_SHARES = 6, 7


def visual_table(study: Study, fitted: Fitted, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each marker, arm, period and statistic. `p_value` is for a marker's rows as one."""
    if len(fitted.trial) > _MOST_SUBJECTS:
        some = np.sort(rng.permutation(len(fitted.trial))[:_MOST_SUBJECTS])
        fitted = Fitted(fitted.fit, fitted.trial.take(some))
    trial, event = fitted.trial, fitted.model.study.event
    by, arm, labels = _arms(study, trial.covariates)
    lent = last = events = None
    scheme = Scheme.of_parts(fitted.model.causes)
    if scheme.can_end and event and event.ends_visits:
        events = last_events(scheme, trial)
        assert events is not None
        lent = loans(events, arm, rng)
        trial = replace(trial, covariates=continued(trial.covariates, events, arm, rng))
        fitted = Fitted(fitted.fit, trial)
    markers = [
        _Cells(fitted, name, planned_visits(trial, name, lent, events), arm)
        for name in fitted.model.markers
    ]
    if not (markers := [cells for cells in markers if len(cells.rows)]):
        return pd.DataFrame()
    if lent is not None:
        times = pd.concat(cells.rows for cells in markers).groupby("subject")["time"].max()
        last = times.reindex(range(len(trial)), fill_value=0).to_numpy()
    subjects, values = (
        NewSubjects(fitted.evaluator, trial, last),
        fitted.fit.thinned_values(_REPLICATES),
    )
    replicates = []
    with np.errstate(all="ignore"):
        for p in (one_draw(values, at) for at in range(len(values[SD]))):
            effects = subjects.effects(p, rng)
            ends = subjects.ends(p, effects, rng)
            replicates.append([cells.replicate(p, effects, ends, rng) for cells in markers])
        tables = [cells.table(own) for cells, *own in zip(markers, *replicates, strict=True)]
    table = stack(tables)
    table.insert(0, "by", by)
    return table.assign(arm=labels[table["arm"]])


def _arms(study: Study, covariates: pd.DataFrame) -> tuple[str, Array, Array]:
    """The column, each subject's arm, and the arms' labels.

    With no `treatment`, it is the first factor of the model, and a marker's before the event's.
    """
    of_markers = covariate_names(study.model_copy(update={"event": None}))
    names = [study.treatment.column] if study.treatment else of_markers + covariate_names(study)
    for name in names:
        arm, values = pd.factorize(covariates[name], sort=True)
        is_few = len(values) <= (2 if values.dtype.kind == "f" else _MOST_ARMS)
        if (study.treatment or is_few) and (np.bincount(arm) >= _FEWEST_IN_A_CELL).sum() > 1:
            return name, arm, np.array([x if isinstance(x, str) else f"{x:.12g}" for x in values])
    return "", np.zeros(len(covariates), int), np.array(["all"])


class _Cells:
    """A marker's planned visits by arm and period. A subject counts once in each."""

    def __init__(self, fitted: Fitted, name: str, rows: pd.DataFrame, arm: Array) -> None:
        self.fitted, self.name, marker = fitted, name, fitted.model.markers[name]
        self.family = marker.family
        edges = periods_of(fitted.trial.measurements[name])[1]
        period = np.searchsorted(edges, rows["time"] + 1e-9 * np.ptp(edges), side="right") - 1
        rows = rows.assign(arm=arm[rows["subject"]], period=period)
        rows["is_counted"] = rows["own"] & ~rows.duplicated(["subject", "period"])
        seen = rows.groupby(["arm", "period"])["is_counted"].transform("sum")
        self.rows = rows = rows[seen >= _FEWEST_IN_A_CELL]
        cells = rows.groupby(["arm", "period"])
        self.cell, sizes = cells.ngroup().to_numpy(), cells["is_counted"].sum()
        arms, periods = (sizes.index.get_level_values(at).to_numpy(int) for at in range(2))
        self.keys = {"arm": arms, "from": edges[periods], "to": edges[periods + 1]}
        self.stay = rows.groupby(["subject", "period"]).ngroup().to_numpy()
        times = rows["time"].iloc[own := self._counted(rows["own"].to_numpy())]
        self.keys |= {"time": times.groupby(self.cell[own]).mean().to_numpy()}
        self.keys |= {"subjects": sizes.to_numpy()}
        self.subject, self.time, self.lower, self.upper = (
            rows[key].to_numpy() for key in ("subject", "time", "lower_limit", "upper_limit")
        )
        self.design = as_arrays(marker.design(marker.rows_of(fitted.trial.covariates, rows)))

    def _counted(self, seen: Array) -> Array:
        """Of the visits that a subject has in a period, the middle one."""
        sizes = np.bincount(self.stay[seen])
        return np.flatnonzero(seen)[(sizes.cumsum() - 1 - sizes // 2)[sizes > 0]]

    def replicate(self, p: Arrays, effects: Array, ends: Array, rng: np.random.Generator) -> Arrays:
        value = self.fitted.evaluator.measurements(self.name, p, effects, self.design).record(rng)
        side = 1 * (value > self.upper) - (value < self.lower)
        return self._statistics(value, side, self.time <= ends[self.subject])

    def _statistics(self, value: Array, side: Array, seen: Array) -> Arrays:
        """Each by cell. A percentile that reaches a limit or the zeros is infinite."""
        counted = self._counted(seen)
        value, side, cell = value[counted], side[counted], self.cell[counted]
        sizes = np.bincount(cell, minlength=len(self.keys["arm"]))
        kinds = self.family.kinds(value)
        found = {}
        if self.family.has_percentiles or len(kinds) > _MOST_SHARES:
            value = np.where(np.isnan(value), -np.inf, np.where(side, side * np.inf, value))
            ranked = np.r_[value[np.lexsort((value, cell))], np.full(_NEIGHBOURS, np.nan)]
            for label, share in PERCENTILES.items():
                first = np.rint(share * sizes - _NEIGHBOURS / 2).astype(int)
                first = sizes.cumsum() - sizes + np.minimum(first, sizes - _NEIGHBOURS).clip(0)
                means = ranked[first[:, None] + np.arange(_NEIGHBOURS)].mean(axis=1)
                means = np.where(sizes >= _NEIGHBOURS, means, np.nan)
                found[label] = self.fitted.unscaled(self.name, means)
            kinds = kinds if len(kinds) <= _MOST_SHARES else {}
        for sign, limits, words in ((-1, self.lower, "under"), (1, self.upper, "over")):
            if np.isfinite(limits).any():
                kinds[f"{words} the limit"] = side == sign
        return found | {
            f"share {label}": np.bincount(cell, is_so, len(sizes)) / sizes
            for label, is_so in kinds.items()
        }

    def table(self, replicates: list[Arrays]) -> pd.DataFrame:
        observed = self._statistics(
            *(self.rows[x].to_numpy() for x in ("value", "censoring", "own"))
        )
        every = np.array([np.concatenate([*one.values()]) for one in (observed, *replicates)])
        table = stack([pd.DataFrame(self.keys | {"statistic": label}) for label in observed])
        limits = pd.DataFrame(map(_limits, every[1:].T))
        table = table.assign(observed=every[0]).join(limits)
        return table.assign(marker=self.name, p_value=_tail_area(every))


def _limits(draws: Array) -> Arrays:
    """Of the replicates that have anyone left."""
    known = draws[~np.isnan(draws)]
    return bands(known if len(known) else draws)


def _tail_area(every: Array) -> float:
    """How many trials lie as far from the average one as the first does, over all the cells.

    Cells share their subjects and so move together. A plain sum of squares would see little but
    that common shift, and miss a wrong shape.
    """
    table = pd.DataFrame(every)
    scores = special.ndtri(table.rank() / (table.count() + 1)).fillna(0).to_numpy()
    # There may be as many cells as trials, so their covariance is shrunk halfway to the identity.
    covariance = scores.T @ scores / len(scores) + np.eye(scores.shape[1])
    distances = np.vecdot(scores, np.linalg.solve(covariance, scores.T).T)
    return float((distances >= distances[0]).mean())
