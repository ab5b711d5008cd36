"""Where a trial stands at its cutoff, and what that says of its enrolment and dropout."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from jointdyn.data.ledger import Floats
from jointdyn.data.records import SAME
from jointdyn.data.trial import Trial
from jointdyn.features.forecast.validation import arm_column
from jointdyn.features.treatment.arms import Arm, arms_of
from jointdyn.features.treatment.section import Treatment
from jointdyn.study.schema import Study

_CONTROL = re.compile(r"(?<![a-z])(placebo|pbo|control|ctrl|standard|soc)(?![a-z])", re.IGNORECASE)
# An event's date is sought for so many times the trial's age.
_HORIZON = 10
_JEFFREYS = 0.5
# So many dropouts for each ongoing subject are rather ongoing subjects who were not recognised.
_MOST_LOST = 9
_SAY_WHO = (
    "If subjects are censored at their last contact, say who is on study, as in "
    "`forecast.ongoing: on_study == 1`."
)


def _round(time: float) -> float:
    """So coarsely that it gives away no one's entry."""
    return float(f"{time:.1g}")


class Interim:
    """Calendar times here count from the cutoff, in the study's unit."""

    def __init__(self, study: Study, trial: Trial) -> None:
        assert study.forecast and study.event
        assert trial.events is not None and trial.calendar is not None
        self.study, self.trial, self.asked = study, trial, study.forecast
        self.entered = -trial.calendar["followed"].to_numpy()
        self.time, self.cause = (trial.events[key].to_numpy() for key in ("lower", "cause"))
        self.limit = self.asked.follow_up or np.inf
        unfinished = (self.cause == 0) & (self.time < self.limit * (1 - SAME))
        self.ongoing = unfinished & (trial.calendar["ongoing"].to_numpy() > 0)
        self.lost = unfinished & ~self.ongoing

        self.causes = list(study.event.causes or ())
        self.counted = self.causes.index(self.asked.cause) + 1 if self.asked.cause else None
        self.had = self.cause == self.counted if self.counted else self.cause > 0
        self.to_enrol = self.asked.enrol.subjects - len(trial) if self.asked.enrol else 0
        # Sites open gradually, so the later half of the trial so far gives the pace.
        self.window = _round(-self.entered.min() / 2)
        self.recent = int((self.entered >= -self.window).sum())
        reach = _round(-_HORIZON * self.entered.min()) if self.asked.targets else self.window
        self.horizon = max([reach, *map(self.since_cutoff, self.asked.moments)])

    def since_cutoff(self, moment: float | str) -> float:
        return self.asked.since_cutoff(moment, self.study.data.time_unit)

    def moment(self, since_cutoff: float) -> float | str:
        return self.asked.moment(since_cutoff, self.study.data.time_unit)

    @cached_property
    def arms(self) -> list[Arm]:
        """The reference first. If none is stated, it is named like a control, or is the first."""
        if not self.asked.success:
            return []
        treatment, column = self.study.treatment, str(arm_column(self.study))
        if treatment is None:
            values = self.trial.covariates[column].drop_duplicates().sort_values().tolist()
            labels = [x if isinstance(x, str) else f"{x:.12g}" for x in values]
            reference = next(filter(_CONTROL.search, labels), labels[0])
            treatment = Treatment(column=column, reference=reference, times=[1])
        return arms_of(treatment, self.trial)

    @cached_property
    def arm(self) -> NDArray[np.int8]:
        """Each subject's place in `arms`."""
        members = [arm.members for arm in self.arms] or [np.ones(len(self.trial), bool)]
        return np.argmax(members, axis=0).astype(np.int8)

    def entries(self, rng: np.random.Generator, copies: int) -> Floats:
        """Of those yet to enrol: a Poisson process, whose rate is drawn unless it is stated."""
        rate = rng.gamma(self.recent + _JEFFREYS, 1 / self.window, (copies, 1))
        stated = self.asked.enrol.rate if self.asked.enrol else None
        return rng.standard_exponential((copies, self.to_enrol)).cumsum(axis=1) / (stated or rate)

    def stays(self, rng: np.random.Generator, copies: int, subjects: int) -> Floats:
        """Exponential times until dropout, whose rate is drawn unless it is stated."""
        rate = rng.gamma(self.lost.sum() + _JEFFREYS, 1 / self.time.sum(), (copies, 1))
        if self.asked.dropout_rate is not None:
            rate[:] = self.asked.dropout_rate
        return rng.standard_exponential((copies, subjects)) / rate.clip(1e-300)

    def facts(self) -> dict[str, object]:
        """They are aggregate."""
        asked = self.asked
        enrolling = asked.enrol.rate or self.recent / self.window if asked.enrol else np.nan
        dropping = float(f"{self.lost.sum() / self.time.sum():.3g}")
        return {
            "enrolled": len(self.trial),
            "events": int(self.had.sum()),
            "other_events": int((self.cause > 0).sum() - self.had.sum()),
            "ongoing": int(self.ongoing.sum()),
            "dropped_out": int(self.lost.sum()),
            "to_enrol": self.to_enrol,
            "recent": self.recent,
            "window": self.window,
            "enrolment_rate": enrolling,
            "dropout_rate": dropping if asked.dropout_rate is None else asked.dropout_rate,
            "horizon": self.moment(self.horizon),
            "arm": self.arms[0].label if self.arms else None,
            "caution": next(self.cautions(), None),
        }

    def problems(self) -> Iterator[str]:
        asked, size = self.asked, len(self.trial)
        ongoing, lost = self.ongoing.sum(), self.lost.sum()
        if not (ongoing or self.to_enrol) or (not asked.ongoing and lost > _MOST_LOST * ongoing):
            yield (
                f"forecast: {ongoing:,} subjects are still followed at the cutoff, {asked.cutoff}, "
                f"and {lost:,} were censored before it. {_SAY_WHO} Else check the cutoff, and that "
                f"`entered` is in {self.study.data.time_unit}s."
            )
        if self.to_enrol < 0:
            yield (
                f"forecast.enrol.subjects: it is the size of the whole trial, and {size:,} have "
                "entered already. Raise it, or remove `enrol`."
            )
        if asked.enrol and self.to_enrol > 0 and not (self.recent or asked.enrol.rate):
            yield (
                "forecast.enrol: nobody entered in the later half of the trial so far, so the pace "
                f"is unknown. Give `rate`, in subjects a {self.study.data.time_unit}."
            )
        if not asked.enrol and max(asked.targets, default=0) > size:
            yield (
                f"forecast: the {size:,} subjects at the cutoff cannot have {max(asked.targets):,} "
                "events. If more will enter, give the trial's size in `enrol: {subjects: ...}`."
            )

    def cautions(self) -> Iterator[str]:
        if not self.asked.ongoing and self.lost.sum() > self.ongoing.sum():
            yield (
                f"The forecast takes {self.lost.sum():,} subjects to have dropped out, since they "
                f"were censored before the cutoff, and {self.ongoing.sum():,} to be ongoing. "
                + _SAY_WHO
            )

    def describe(self) -> Iterator[str]:
        """Lines for `jointdyn check`."""
        yield (
            "at the cutoff: {enrolled:,} enrolled, {events:,} events, {ongoing:,} ongoing, "
            "{dropped_out:,} dropped out, {to_enrol:,} yet to enrol"
        ).format_map(self.facts())
        for arm in self.arms[1:]:
            yield f"success: {arm.label!r} has fewer events than {self.arms[0].label!r}"
