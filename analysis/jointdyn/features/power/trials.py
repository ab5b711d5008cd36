"""Planned trials, each tested by the log-rank test or by a fit of the joint model."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

from jointdyn import progress
from jointdyn.assessment.draws import Fitted
from jointdyn.data.prepare import prepare
from jointdyn.data.trial import Trial
from jointdyn.features.forecast.future import EventTimes, Futures
from jointdyn.features.forecast.section import Forecast
from jointdyn.features.power.plan import Plan
from jointdyn.features.power.validation import better
from jointdyn.features.replicates.batches import Replicate, run_batch
from jointdyn.features.treatment.arms import arms_of
from jointdyn.features.treatment.contrasts import Averages
from jointdyn.features.treatment.section import part_of
from jointdyn.inference.fit import fit_model
from jointdyn.inference.stored import Fit
from jointdyn.seeds import generator
from jointdyn.simulation.design import draw_cohort
from jointdyn.study.schema import Study

CONTRASTS = "contrasts"
# So many trials share one draw of the covariates, and so one design.
_BLOCK, _STEPS = 50, 24
_ENTERED = "calendar time of entry"


@threadpool_limits.wrap(1)
def log_rank_trials(plan: Plan, measure: str) -> pd.DataFrame:
    """A row for each trial, size and arm. `evidence` is 1 less the one-sided p-value."""
    firsts = progress.counted(
        range(0, plan.asked.trials, _BLOCK), f"{measure} of the log-rank test"
    )
    return pd.concat(table for first in firsts for table in _block(plan, measure, first))


def _block(plan: Plan, measure: str, first: int) -> Iterator[pd.DataFrame]:
    """Every subject has an outcome under each arm, and each trial randomises them afresh.

    A smaller trial is the first subjects of the largest, so that the curve over sizes is smooth.
    """
    asked, design, evaluator = plan.asked, plan.design, plan.evaluator
    count, most = min(_BLOCK, asked.trials - first), max(asked.sizes)
    rng = generator(plan.study.seed, "power", measure, first)
    covariates = draw_cohort(
        design.model_copy(update={"subjects": most}), plan.study.data.levels, rng
    ).covariates
    arms = arms_of(plan.treatment, Trial(np.arange(most).astype(str), covariates, {}, None))
    members = np.array([arm.members for arm in arms])
    every = covariates.iloc[np.tile(np.arange(most), len(arms))].reset_index(drop=True)
    column = plan.treatment.column
    every[column] = covariates[column].array[members.argmax(axis=1)].repeat(most)
    events = EventTimes(evaluator, every, np.zeros(len(every)), design.follow_up, _STEPS)
    values = (plan.values(measure, rng) for _ in range(count))
    drawn = [events.draw(p, evaluator.draw_effects(rng, p, every), rng) for p in values]

    arm = rng.permuted(np.tile(members.argmax(axis=0), (count, 1)), axis=1)
    own = arm * most + np.arange(most)
    time, cause = (np.take_along_axis(np.vstack(x), own, 1) for x in zip(*drawn, strict=True))
    stay = rng.standard_exponential(arm.shape) / max(design.dropout_rate, 1e-300)
    end, entered = stay.clip(None, design.follow_up), rng.uniform(0, asked.accrual, arm.shape)
    whole = (entered, np.fmin(time, end), cause * (time <= end), arm)
    for size in asked.sizes:
        futures = Futures(*(x[:, :size] for x in whole))
        dates, analysis = plan.analysis(futures)
        facts = {"events": (dates <= analysis[:, None]).sum(axis=1), "time": analysis}
        for at, tested in enumerate(arms[1:], start=1):
            evidence = special.ndtr(futures.log_rank(dates, analysis, at))
            yield pd.DataFrame(
                {"subjects": size, "arm": tested.label, "evidence": evidence} | facts
            )


def fitted_trial(plan: Plan, measure: str, size: int, number: int) -> Replicate:
    """`evidence` is the posterior probability that the arm is better, by any margin."""
    rng = generator(plan.study.seed, "power", measure, size, number)
    simulator = plan.simulator(size, measure, number, evaluator=plan.evaluator)
    simulated = simulator.draw(plan.values(measure, rng))
    study, table = simulated.study, simulated.visits
    events, entered = simulated.trial.events, rng.uniform(0, plan.asked.accrual, (1, size))
    assert events is not None
    time, cause = (events[key].to_numpy()[None] for key in ("lower", "cause"))
    dates, [analysis] = plan.analysis(Futures(entered, time, cause, 0 * cause))

    study = study.model_copy(update={"forecast": Forecast(entered=_ENTERED, cutoff=analysis)})
    table = table.assign(**{_ENTERED: entered[0, table[study.data.id].factorize()[0]]})
    trial = prepare(study, {"visits": table})
    fit = fit_model(study, trial, f"{measure}, {size} subjects, trial {number}", compare=False)
    main = {"times": [plan.treatment.main_time], "subgroups": [], "mediation": False}
    averages = Averages(
        Fitted(fit, trial), plan.treatment.model_copy(update=main), int(rng.integers(2**32))
    )
    found = averages.draws(part_of(plan.quantity))
    rows = found.table[found.table["quantity"] == plan.quantity].dropna(subset="contrast")
    side = "p_above_margin" if better(plan.study) == "higher" else "p_below_margin"
    rows = rows[["arm", "q50", "q2.5", "q97.5"]].assign(evidence=rows[side])
    facts = {"events": int((dates <= analysis).sum()), "time": analysis}
    return Replicate(found.converged, facts, {CONTRASTS: rows})


def write_batch(
    study: Study, fit: Path | None, measure: str, size: int, first: int, last: int, out: Path
) -> None:
    plan = Plan(study, Fit.load(fit) if fit else None)
    run_batch(partial(fitted_trial, plan, measure, size), first, last, out)
