"""Calibrating a sampler of a test's own, in place of the product's."""

import numpy as np
import pandas as pd

from jointdyn.features.calibration.section import DRAWS
from jointdyn.features.calibration.steps import rank_case
from jointdyn.features.calibration.summary import examine
from jointdyn.model.population import one_draw
from jointdyn.model.pymc_model import draw_priors
from jointdyn.seeds import generator


def prior_sampler(experiment, trial, rng):
    values = draw_priors(experiment.population, DRAWS, rng)
    effects = [
        experiment.evaluator.draw_effects(rng, one_draw(values, at), trial.covariates)
        for at in range(DRAWS)
    ]
    return values, np.array(effects)


def calibrate(sampler, experiment, cases):
    """The tests by quantity, and the ECDFs."""
    ranks = []
    for number, case in enumerate(cases, start=1):
        draws = sampler(experiment, case.trial, generator(0, "sampler", number))
        ranks.append(rank_case(experiment, number, case, *draws).assign(replicate=number))
    return examine(pd.concat(ranks))
