"""How one model's gradient and fit grow with the subjects, on simulated trials.

    python benchmarks/fit_growth.py default/skew_t-lognormal 50 500 5000 [--fit-up-to 500]

Each size runs in a process of its own on one core.
"""

import argparse
import resource
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from time import process_time

import numpy as np
import pandas as pd

import jointdyn
from jointdyn.inference.fit import fit_model
from jointdyn.inference.target import Target
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population
from jointdyn.shipped import shipped
from jointdyn.study.variants import fits

# Not the seed of a shipped trial, so that nothing was tuned to these.
SEED = 11


def measure(case: str, fit_up_to: float, compare: bool, subjects: int) -> dict[str, object]:
    config, name = case.rsplit("/", 1)
    file = config if config.endswith(".yaml") else shipped(f"config/{config}.yaml")
    simulation = jointdyn.simulate(file, subjects=subjects, seed=SEED)
    study, trial = fits(simulation.study)[name], simulation.trial
    target = Target(Population(JointModel.for_trial(study, trial)), trial)
    z = np.random.default_rng(0).standard_normal(target.shape)
    centre, steps = target.population.start()
    density = target.whitened(target.non_centred(centre, np.diag(steps)))
    gradient = partial(density, np.zeros_like(centre), z)
    times = timeit.repeat(gradient, timer=process_time, number=20, repeat=10)
    row: dict[str, object] = {"subjects": subjects, "gradient, ms": 1000 * min(times) / 20}
    if subjects <= fit_up_to:
        started = process_time()
        found = fit_model(study, trial, compare=compare).diagnostics
        row |= {"fit, s": process_time() - started, "attempts": len(found["attempts"])}
        row |= {"converged": found["converged"], "least ESS": found["min_ess_bulk"]}
        row["peak MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", help="a simulated study, shipped or a file, and one of its fits")
    parser.add_argument("subjects", type=int, nargs="+")
    parser.add_argument("--fit-up-to", type=int, default=np.inf)
    parser.add_argument("--compare", action="store_true", help="with leave-one-out")
    given = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        one = partial(measure, given.case, given.fit_up_to, given.compare)
        print(pd.DataFrame(pool.map(one, given.subjects)).round(2).to_markdown(index=False))
