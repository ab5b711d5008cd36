"""One model, fixed before any replicate, and the trials that its priors give."""

from dataclasses import dataclass, replace

import pandas as pd

from jointdyn.data.designs import design_problems
from jointdyn.data.markers import rescale
from jointdyn.data.prepare import prepare
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.features.calibration.validation import is_control, truth_study
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population, one_draw
from jointdyn.model.pymc_model import draw_priors
from jointdyn.model.tensors import Array, Arrays
from jointdyn.seeds import generator
from jointdyn.simulation.trial import Simulator, simulate_trial
from jointdyn.study.messages import listing, refuse
from jointdyn.study.schema import Study

_MOST_TRIALS = 50


@dataclass(frozen=True)
class Case:
    """A trial and its truth, in the fitted model's terms. `refused` trials came before it."""

    trial: Trial
    values: Arrays
    effects: Array
    refused: int


class Experiment:
    """A reference trial, drawn at `simulation.parameters`, fixes priors, scalings and knots."""

    def __init__(self, study: Study, name: str) -> None:
        self.study, self.name = study, name
        self.reference = simulate_trial(study, "reference").trial
        self.population = Population(_fixed_model(study, self.reference))
        self.evaluator = Evaluator(self.population.model)
        self.source, self._source_evaluator = self.population, self.evaluator
        if is_control(study):
            self.source = Population(_fixed_model(truth_study(study), self.reference))
            self._source_evaluator = Evaluator(self.source.model)
            _require_truths(self.population.model, self.source.model)

    def case(self, replicate: int) -> Case:
        """Where jointdyn would refuse the data, the parameters and the data are both drawn again.

        That choice sees the data alone, so it leaves the posterior and the ranks as they are.
        """
        for attempt in range(_MOST_TRIALS):
            names = (self.name, replicate, attempt)
            p = one_draw(draw_priors(self.source, 1, generator(self.study.seed, *names)), 0)
            simulator = Simulator(self.study, *names, evaluator=self._source_evaluator)
            try:
                simulated = simulator.draw(p)
                trial = self._prepare(simulated.tables)
            except InputError as error:
                reason = error
                continue
            effects = simulated.effects[self.population.model.effect_labels].to_numpy().T
            return Case(trial, self._as_fitted(p), effects, attempt)
        raise InputError(
            f"priors: {_MOST_TRIALS} trials in a row from them could not be analysed. State priors "
            f"that give realistic trials. The last: {reason}"
        )

    def _prepare(self, tables: dict[str, pd.DataFrame]) -> Trial:
        """As a file is read, but standardised by the fixed scalings."""
        scalings = self.population.model.scalings
        markers = [m.model_copy(update={"standardise": False}) for m in self.study.markers]
        trial = prepare(self.study.model_copy(update={"markers": markers}), tables)
        refuse(design_problems(self.study, trial))
        rows = {name: rescale(table, scalings[name]) for name, table in trial.measurements.items()}
        return replace(trial, measurements=rows, scalings=scalings)

    def _as_fitted(self, p: Arrays) -> Arrays:
        values = {key: value[None] for key, value in p.items()}
        named = self.source.named(values) | self.source.mixture(values)
        return one_draw(self.population.from_named(named), 0)


def _fixed_model(study: Study, reference: Trial) -> JointModel:
    # A replicate may pass a limit that the reference trial did not.
    facts = {
        f"{marker.name}.censored": True
        for marker in study.markers
        if marker.beyond_limit == "censored"
        and (marker.lower_limit, marker.upper_limit) != (None, None)
    }
    return JointModel(study, facts, reference)


def _require_truths(fitted: JointModel, source: JointModel) -> None:
    def labels(model: JointModel) -> list[str]:
        return [label for item in model.parameters for label in item.labels] + model.effect_labels

    if absent := [label for label in labels(fitted) if label not in labels(source)]:
        raise InputError(
            f"simulation.changes: the generating model has no {listing(absent)}, so the fit has no "
            "true value to rank. Generate from a model that has every fitted parameter."
        )
