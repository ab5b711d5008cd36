"""Processor seconds of the six HIV fits on new trials drawn from A5055's estimates.

python benchmarks/hard_trials.py [SEED ...]

They include compiling, and leave out starting Python and leave-one-out.
"""

import sys
from time import process_time

import jointdyn
from jointdyn.data.trial import Trial
from jointdyn.inference.fit import fit_model
from jointdyn.shipped import shipped
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits


def report(label: str, study: Study, trial: Trial) -> None:
    started = process_time()
    found = fit_model(study, trial, compare=False).diagnostics
    draws = [attempt["draws"] for attempt in found["attempts"]]
    verdict = "converged" if found["converged"] else "NOT CONVERGED"
    print(f"{label}: {process_time() - started:.1f} s, {verdict} after {draws}", flush=True)


if __name__ == "__main__":
    example = jointdyn.check(shipped("config/example.yaml"))
    report("the example study", example.study, example.trial)
    for seed in map(int, sys.argv[1:] or "123"):
        made = jointdyn.simulate(shipped("config/default.yaml"), seed=seed)
        for name, study in fits(made.study).items():
            report(f"seed {seed}, {name}", study, made.trial)
