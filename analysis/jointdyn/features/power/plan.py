"""A planned trial: its design, the model that it is drawn from, and that model's values."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.features.forecast.future import Futures, nth_date
from jointdyn.features.power.section import ASSURANCE, Power
from jointdyn.features.treatment.section import EVENT, part_of, split
from jointdyn.features.treatment.validation import primary_quantity
from jointdyn.inference.stored import Fit
from jointdyn.model.effects import CORRELATION
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.joint import JointModel
from jointdyn.model.tensors import Array, Arrays
from jointdyn.model.validation import check_between_visits
from jointdyn.seeds import generator
from jointdyn.simulation.design import design_problems, draw_law
from jointdyn.simulation.stated import stated_values
from jointdyn.simulation.trial import Simulator
from jointdyn.study.generating import design_of
from jointdyn.study.messages import listing, nearest, refuse
from jointdyn.study.schema import Study
from jointdyn.study.variants import override

# The generating model learns its knots and codings from so many planned subjects.
_REFERENCE_SUBJECTS = 2000


class Plan:
    """The values are those of `fit`, but for any that are stated. Without one, all are stated."""

    def __init__(self, study: Study, fit: Fit | None = None) -> None:
        assert study.power and study.treatment and study.event
        self.asked: Power = study.power
        self.study, self.fit, self.treatment = study, fit, study.treatment
        self.design = design_of(study)
        if fit:
            self.study = _coded_as(fit.model, study)
            refuse(_problems(fit.model, self.study))
        simulator = self.simulator(
            _REFERENCE_SUBJECTS, evaluator=Evaluator(fit.model) if fit else None
        )
        self.evaluator, covariates = simulator.evaluator, simulator.cohort.covariates
        subjects = Trial(np.arange(len(covariates)).astype(str), covariates, {}, None)
        check_between_visits(self.evaluator.model, subjects, "power")
        self.typical = self._values(self._centres() if fit else {}, {})

        self.quantity = primary_quantity(study, self.treatment)
        cause = split(self.quantity)[1] if part_of(self.quantity) == EVENT else ""
        self.cause = list(study.event.causes or ()).index(cause) + 1 if cause else None

    def simulator(self, subjects: int, *names: str | int, evaluator: Evaluator | None) -> Simulator:
        sized = override(self.study, {"simulation.subjects": subjects, "forecast": None})
        return Simulator(sized, "power", subjects, *names, evaluator=evaluator)

    def values(self, measure: str, rng: np.random.Generator) -> Arrays:
        """For one trial. Power has the same in all, and assurance draws them."""
        if measure != ASSURANCE:
            return self.typical
        drawn = {name: draw_law(law, 1, rng)[0] for name, law in self.asked.uncertain.items()}
        at = rng.integers(2**32)
        return self._values({name: x[at % len(x)] for name, x in self._draws.items()}, drawn)

    def analysis(self, futures: Futures) -> tuple[Array, Array]:
        """The dates of the events that count, and each trial's time of analysis."""
        dates, events = futures.dates(self.cause), self.asked.sizes[futures.time.shape[1]]
        end = min(self.asked.time or np.inf, self.asked.accrual + self.design.follow_up)
        return dates, np.fmin(nth_date(dates, events) if events else np.full(len(dates), end), end)

    @cached_property
    def _draws(self) -> Arrays:
        fit = self.fit
        return {name: fit.draws(name).ravel() for name in _labels(fit.model)} if fit else {}

    def _centres(self) -> dict[str, float]:
        """Medians, but for correlations, whose means are sure to make a correlation matrix."""
        assert self.fit is not None
        averaged = _labels(self.fit.model, CORRELATION)
        return {
            k: float(x.mean() if k in averaged else np.median(x)) for k, x in self._draws.items()
        }

    def _values(self, fitted: Mapping[str, float], drawn: Mapping[str, float]) -> Arrays:
        stated = {**fitted, **self.design.parameters, **drawn}
        try:
            return stated_values(self.evaluator.model, stated, as_fitted=bool(self.fit))
        except InputError as error:
            key = "power.uncertain" if drawn else "simulation.parameters"
            raise InputError(str(error).replace("simulation.parameters", key)) from None


def check_plan(study: Study, trial: Trial) -> None:
    """All that can be known before the fit, if there is to be one."""
    if study.data.is_simulated:
        Plan(study).values(ASSURANCE, generator(study.seed, "power"))
    else:
        model = JointModel.for_trial(study, trial)
        refuse(_problems(model, _coded_as(model, study)))


def _labels(model: JointModel, key: str | None = None) -> list[str]:
    return [x for item in model.parameters if key in (None, item.key) for x in item.labels]


def _coded_as(model: JointModel, study: Study) -> Study:
    """Its factors have the fit's levels, in the fit's order."""
    levels = {name: kind for name, kind in model.facts["kinds"].items() if kind}
    return override(study, {"data.levels": levels})


def _problems(model: JointModel, study: Study) -> Iterator[str]:
    assert study.power is not None
    design, labels = design_of(study), _labels(model)
    if any(parameter.exchangeable for parameter in model.parameters):
        yield "power: a mixture's components have no one estimate to plan with. Use another law."
    for key, stated in (
        ("simulation.parameters", design.parameters),
        ("power.uncertain", study.power.uncertain),
    ):
        for name in (name for name in stated if name not in labels):
            yield f"{key}: the fit has no parameter {name!r}. {nearest(name, labels)}"
    unlike = {
        name: kind
        for name, kind in model.facts["kinds"].items()
        if name in design.covariates
        and set(design.covariates[name].levels or ()) != set(kind or ())
    }
    for name, kind in unlike.items():
        how = f"the `levels` {listing(kind, 20)}" if kind else "a law such as bernoulli(0.5)"
        yield f"simulation.covariates.{name}: to be as in the fit, it needs {how}."
    if not unlike:
        yield from (f"simulation.{problem}" for problem in design_problems(design, study))
