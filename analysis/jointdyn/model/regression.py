"""A formula's linear predictor, with default priors that do not depend on units."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from jointdyn.data import coarse
from jointdyn.data.coding import Coding
from jointdyn.data.paths import changing, covariates_at, every_value, held
from jointdyn.data.trial import Trial
from jointdyn.model.counterfactual import seen_by
from jointdyn.model.groups import Centres
from jointdyn.model.parameters import Context
from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors
from jointdyn.study.formulas import formula_names, read_formula
from jointdyn.study.priors import law

_GRID_POINTS = 5
# For `times_of`, the event's times: with no baseline hazard beside the formula, and with one.
EVENT, HAZARD = "event", "event.baseline"


@dataclass(frozen=True)
class Rows:
    """Where to evaluate a part: row j has `covariates[j]`, `time[j]` and effects `subject[j]`.

    A baseline hazard's clock counts from `origin`, and a hazard is integrated over (`start`,
    `time`]. All three are on the trial's time axis, and `start` is never before `origin`.
    With `before`, a covariate that changes at a row's time still has its earlier value.
    """

    covariates: pd.DataFrame
    subject: Array
    time: Array
    origin: Array | float = 0.0
    start: Array | float = 0.0
    before: bool = False

    @classmethod
    def of(cls, covariates: pd.DataFrame, subject: Array, time: Array) -> "Rows":
        """From a table with a row a subject."""
        subject, time = np.asarray(subject, np.int64), np.asarray(time, float)
        return cls(covariates_at(covariates, subject, time), subject, time)

    def at(self, rows: Array, time: Array) -> "Rows":
        """These rows at other times, each starting at its origin."""
        origin, table = self.origins[rows], covariates_at(self.covariates, rows, time, self.before)
        return Rows(table, self.subject[rows], time, origin, origin, self.before)

    def just_before(self) -> "Rows":
        """As a hazard sees them: what is recorded at the time of an event cannot have caused it."""
        if self.before or not changing(self.covariates):
            return self
        return replace(self, before=True).at(np.arange(len(self)), self.time)

    def held(self) -> "Rows":
        """With the covariates that they have now, at whatever time."""
        return replace(self, covariates=held(self.covariates))

    @property
    def origins(self) -> Array:
        return np.broadcast_to(self.origin, len(self))

    @property
    def starts(self) -> Array:
        return np.broadcast_to(self.start, len(self))

    @property
    def clock(self) -> Array:
        """Rounding never brings it to 0 just after a later origin."""
        return np.maximum(self.time - self.origin, 1e-16 * self.origin)

    def __len__(self) -> int:
        return len(self.subject)


class Columns:
    """A formula's columns, with each one's average at the start of a window and spread over it."""

    def __init__(
        self,
        context: Context,
        key: str,
        formula: str,
        *,
        times_of: str | None = None,
        window: Sequence[float] = (0, 1),
    ) -> None:
        def learn(trial: Trial) -> dict[str, object]:
            visits = trial.measurements.get(times_of or "")
            seen = () if visits is None else (visits[x].to_numpy() for x in ("time", "subject"))
            if times_of in (EVENT, HAZARD):
                coding = Coding.for_event(formula, trial, has_baseline=times_of == HAZARD)
            else:
                coding = Coding.learn(formula, trial.covariates, *seen)
            centre, spread = _centres_and_spreads(coding, trial.covariates, window)
            return {"coding": asdict(coding), "centre": centre, "spread": spread}

        facts = context.fact(key, learn)
        self.coding = Coding(**facts["coding"])
        self.names, self.owner = self.coding.names, key.partition(".")[0]
        self.centre, self.spread = np.array(facts["centre"]), np.array(facts["spread"])

    def matrix(self, rows: Rows) -> Array:
        return self.coding.matrix(seen_by(self.owner, rows.covariates).assign(time=rows.time))


def _centres_and_spreads(
    coding: Coding, covariates: pd.DataFrame, window: Sequence[float]
) -> tuple[list[float], list[float]]:
    """These are shared, so they are rounded wherever they come from subjects' own numbers."""
    # A visit's column peaks at that visit, which an even grid would miss.
    grid = np.r_[np.linspace(window[0], window[1], _GRID_POINTS), coding.breaks]
    grid = grid if coding.nodes else grid[:1]
    covariates = every_value(covariates, formula_names(coding.formula))
    numbers = covariates.select_dtypes("number")
    for text, levels in coding.levels.items():
        if isinstance(levels[0], float):  # A factor's numbers are its levels, and have no average.
            numbers = numbers.drop(columns=formula_names(text), errors="ignore")
    alike = covariates.assign(
        **{x: np.hypot(*coarse.moments(covariates[x].to_numpy(float))) for x in numbers}
    )
    with np.errstate(all="ignore"):
        own, typical = (
            np.stack([coding.matrix(table.assign(time=time)) for time in grid]).transpose(2, 0, 1)
            for table in (covariates, alike)
        )
    centres, spreads = [], []
    for values, standin in zip(own, typical, strict=True):
        widest = np.argmax(values.std(axis=1))
        is_rare = coarse.rests_on_few(values[widest]) and np.ptp(standin[widest]) > 0
        if np.array_equal(values, standin) or (is_rare and np.isfinite(standin).all()):
            # Only counts of subjects enter: a level of one has a typical subject's numbers.
            centre, spread = (
                standin[0].mean(),
                standin[widest].std() * (np.ptp(standin[widest]) > 0),
            )
        else:
            centre, spread = coarse.moments(values[0])[0], coarse.moments(values[widest])[1]
        if not spread:
            spread = np.ptp(values[:, 0]) or 1.0
        centres.append(float(centre))
        spreads.append(float(spread))
    return centres, spreads


class Regression:
    """Coefficients on every column but the intercept, which is the owner's to declare.

    `spread` is the prior SD of the change that one spread of a column makes.
    """

    def __init__(
        self,
        context: Context,
        key: str,
        columns: Columns,
        prefix: str,
        spread: float,
        omit: Sequence[str] = (),
    ) -> None:
        self.key, self.columns, self.prefix = key, columns, prefix
        self.centres: list[Centres] = []
        self.used = [
            at for at, name in enumerate(columns.names) if name not in ("Intercept", *omit)
        ]
        self.names = [columns.names[at] for at in self.used]
        if self.used:
            priors = [law("normal", 0, spread / columns.spread[at]) for at in self.used]
            context.vector(key, [prefix + name for name in self.names], priors, "coefficient", 0)
            context.constants[f"{key}.centre"] = columns.centre[self.used]

    def design(self, rows: Rows) -> Arrays:
        return {self.key: self.columns.matrix(rows)[:, self.used].T} if self.used else {}

    def value(self, p: Tensors, design: Tensors) -> Tensor:
        return pt.dot(p[self.key], design[self.key]) if self.used else 0.0

    def add_centres(
        self,
        context: Context,
        scale: float,
        variance: float,
        intercepts: list[str],
        carrier: str | None = None,
    ) -> None:
        """For the formula's terms like (1 | centre), if its owner takes them. See `Centres`."""
        for column in read_formula(self.columns.coding.formula).groups:
            self.centres.append(Centres(context, self.prefix, column, scale, variance))
            self.centres[-1].intercepts, self.centres[-1].carrier = intercepts, carrier

    def centres_design(self, rows: Rows) -> Arrays:
        designs = (centres.design(rows.covariates, rows.subject) for centres in self.centres)
        return {key: array for design in designs for key, array in design.items()}

    def of_centres(self, p: Tensors, b: Tensors, design: Tensors) -> Tensor:
        return sum((centres.value(p, b, design) for centres in self.centres), 0.0)

    def at_centre(self, p: Tensors) -> Tensor:
        return (p[self.key] * p[f"{self.key}.centre"]).sum() if self.used else 0.0


def declare_intercept(
    context: Context, key: str, mean: float, sd: float, start: float, meaning: str
) -> bool:
    """Whether the prior is the default one, which is on `meaning` and not on the intercept."""
    parameter = context.scalar(key, law("normal", mean, sd), "coefficient", start)
    if parameter.has_default_prior():
        parameter.prior_on[key] = meaning
    return parameter.has_default_prior()
