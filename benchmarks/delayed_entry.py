"""Processor seconds of a fit with delayed entry, beside the same fit that ignores it.

python benchmarks/delayed_entry.py [SUBJECTS | STUDY.yaml ...]

Each fit is the first in a process of its own, and includes compiling and leave-one-out.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import process_time

from prediction import CURRENT_VALUE

import jointdyn
from jointdyn.study.variants import override

SEEDS = (1, 2, 3)


def timed(case: str, seed: int, *, delayed: bool) -> str:
    tables = []
    if case.isdigit():
        event = CURRENT_VALUE["event"] | {"baseline": "weibull", "entry": "entered"}
        stated = {
            k: x for k, x in CURRENT_VALUE["simulation"]["parameters"].items() if "[0" not in k
        }
        stated |= {"event.Intercept": -4, "event.baseline.log_shape": 0}
        design = {"subjects": int(case), "entry": "uniform(0, 4)", "parameters": stated}
        design = CURRENT_VALUE["simulation"] | design
        made = jointdyn.simulate(CURRENT_VALUE | {"event": event, "simulation": design}, seed=seed)
        study, tables = override(made.study, {"data.visits": "given"}), [made.visits]
    else:
        study = jointdyn.load_study(Path(case))
    study = override(study, {"seed": seed} | ({} if delayed else {"event.entry": None}))
    start = process_time()
    fit = jointdyn.fit(study, *tables, cores=1)
    return f"{process_time() - start:.1f} s" + ", not converged" * (not fit.converged)


def main(cases: list[str]) -> None:
    for case in cases:
        for seed in SEEDS:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                both = [pool.submit(timed, case, seed, delayed=x).result() for x in (True, False)]
            print(
                f"{case}, seed {seed}: {both[0]} with delayed entry, {both[1]} without", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["25", "300"])
