"""Cross-validation by subject: who is in which fold, and the workflow's fit without one fold."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jointdyn.data.store import load_trial
from jointdyn.data.trial import Trial
from jointdyn.model.tensors import Array
from jointdyn.seeds import generator
from jointdyn.study.schema import Study


def folds_of(study: Study, trial: Trial) -> Array:
    """From 1. Each fold has its share of every cause and of the censored, to within a subject."""
    assert trial.episodes is not None and study.prediction and study.prediction.folds
    last = trial.episodes.drop_duplicates("subject", keep="last")["transition"]
    order = np.lexsort((generator(study.seed, "folds").random(len(trial)), last))
    return np.argsort(order) % study.prediction.folds + 1


def write_fold(study: Study, fold: int, data: Path, cores: int, out: Path) -> None:
    from jointdyn.inference.fit import fit_model

    trial = load_trial(data)
    others = trial.take(np.flatnonzero(folds_of(study, trial) != fold))
    fit = fit_model(study, others, f"fold {fold}", cores=cores, compare=False)
    replace(fit, subjects=None).save(out)
