"""A fit together with its trial: the draws and designs that every check walks over."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.assessment.tables import round_grid, round_step
from jointdyn.data import paths
from jointdyn.data.trial import Trial
from jointdyn.inference.diagnostics import bands, summarise
from jointdyn.inference.stored import Fit
from jointdyn.inference.two_step import as_fitted
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.events.transition import Transition
from jointdyn.model.joint import JointModel
from jointdyn.model.population import one_draw
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree, map_tree, numeric

# A check takes fewer draws as its rows grow, down to a floor.
_ROW_DRAWS, _FEWEST_DRAWS = 4_000_000, 60
_AVERAGED_SUBJECTS = 500
_FEWEST_AT_RISK = 5


def evenly(size: int, most: int) -> Array:
    """Up to `most` positions, spread over `size`."""
    count = min(size, most)
    return ((np.arange(count) + 0.5) * size / max(count, 1)).astype(int)


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    trial: Trial

    def __post_init__(self) -> None:
        object.__setattr__(self, "trial", as_fitted(self.fit, self.trial))

    @property
    def model(self) -> JointModel:
        return self.fit.model

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.model)

    def with_effects(self, rows: int, most: int = 200) -> Iterator[tuple[Arrays, Array]]:
        """Joint posterior draws of the population values and the subjects' effects."""
        subjects = self.fit.subjects
        assert subjects is not None
        count = min(most, max(_ROW_DRAWS // max(rows, 1), _FEWEST_DRAWS))
        chosen = subjects[["effects"]].isel(sample=evenly(subjects.sizes["sample"], count))
        values = self.fit.values(chosen["chain"].to_numpy(), chosen["draw"].to_numpy())
        for at, effects in enumerate(chosen["effects"].to_numpy()):
            yield one_draw(values, at), effects.astype(float)

    @cached_property
    def all_values(self) -> Arrays:
        sizes = self.fit.posterior["posterior"].sizes
        return self.fit.thinned_values(sizes["chain"] * sizes["draw"])

    def at_average_effects(self, function: Callable[..., Tree], design: Tree) -> Tree:
        """A part's function of (p, b, design) with every effect at 0, for every draw."""

        def of_values(p: Tensors) -> Tensor:
            zeros = np.zeros((len(self.model.effect_labels), 1))
            return function(p, self.model.by_label(zeros), design)

        return numeric(of_values, batched=True)(self.all_values)

    def visits(self, marker: str) -> Rows:
        return self.model.markers[marker].visits(self.trial)

    def grid(self, marker: str, most: int = 60) -> Array:
        """Round times that span nearly all of a marker's visits."""
        end = self.trial.measurements[marker]["time"].quantile(0.98)
        return round_grid(end if end > 0 else self.model.time_scale / 2, most)

    @property
    def has_event_curves(self) -> bool:
        """Whether a subject has one event, whose curve has a nonparametric estimate."""
        event = self.model.event
        return event is not None and self.trial.events is not None and not event.has_paths

    def event_grid(self, transition: Transition | None = None) -> Array:
        """Round times on its clock, from when a few subjects are at risk until a few are left."""
        assert self.trial.episodes is not None
        rows = (transition or Transition()).exposure(self.trial.episodes)
        by_subject = rows[["start", "stop"]].sub(rows["origin"], axis=0).groupby(rows["subject"])
        ends = np.sort(by_subject["stop"].max())
        few = min(_FEWEST_AT_RISK, len(ends) // 10 + 1)
        times = round_grid(ends[-min(few, 3)] or ends[-1], 80)
        enough = np.sort(by_subject["start"].min())[few - 1]
        return times[min(np.searchsorted(times, enough), len(times) - 2) :]

    def crossed(self, subjects: Array, times: Array) -> Rows:
        """Each of these subjects at all of these times, subject after subject."""
        repeated = np.repeat(subjects, len(times))
        return Rows.of(self.trial.covariates, repeated, np.tile(times, len(subjects)))

    def average_design(self, marker: str, times: Array, held: Mapping[str, Any] = {}) -> Tree:
        """A marker's design at these times for one subject, with average covariates but `held`."""
        subjects = evenly(
            len(self.trial), len(self.trial) if len(times) < 10 else _AVERAGED_SUBJECTS
        )

        def average(path: str, leaf: Array) -> Array:
            if path.endswith((":subject", ":centre")) and leaf.dtype.kind == "i":
                return np.zeros(len(times), int)
            return leaf.reshape(*leaf.shape[:-1], len(subjects), len(times)).mean(axis=-2)

        # Those that change stay as at entry, or a step in the average would be one subject's.
        at_entry = paths.held(self.trial.covariates)
        rows = Rows.of(at_entry, np.repeat(subjects, len(times)), np.tile(times, len(subjects)))
        for name, value in held.items():
            rows.covariates.loc[:, name] = value
        return map_tree(average, self.model.markers[marker].curve.design(rows))

    def unscaled(self, marker: str, values: Array) -> Array:
        """Back from the standardised scale to the transformed one."""
        scaling = self.model.scalings[marker]
        return scaling.centre + scaling.scale * values

    # For the tables of parts, which cannot import these.

    def bands(self, draws: Array) -> Arrays:
        return bands(draws)

    def summary(self, draws: Array) -> pd.DataFrame:
        """A row like those of summary.csv for each column of `draws`, which has every draw."""
        chains = self.fit.posterior["posterior"].sizes["chain"]
        named = {str(at): x.reshape(chains, -1) for at, x in enumerate(draws.T)}
        return summarise(named).drop(columns="parameter")

    def round_values(self, low: float, high: float, most: int) -> Array:
        step = round_step((high - low) / most)
        return step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
