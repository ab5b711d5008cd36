"""Small trials that cover every pair of model options, each put through the whole analysis.

python validation/sweep.py [--quick] [--list] [NUMBER | FIRST-LAST ...]

It lists failures and processor seconds, worst first, and exits with 1 if anything failed. With
--quick there are too few draws to converge, which is enough to find crashes.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from dataclasses import replace
from functools import partial
from io import StringIO
from pathlib import Path
from time import process_time
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sweep_options import Case, covering_cases, in_words, pairs, study_of, valid_pairs

import jointdyn
from jointdyn.assessment.checks import write_checks
from jointdyn.assessment.compare import write_comparison
from jointdyn.data.store import save_trial
from jointdyn.features.prediction.effects import ROUNDS
from jointdyn.inference.backend import lowering
from jointdyn.inference.chains import Settings
from jointdyn.inference.fit import fit_model
from jointdyn.inference.sampling import _PILOT
from jointdyn.model.population import Population, one_draw
from jointdyn.simulation.trial import Simulator
from jointdyn.study.parsing import validate

DESIGN: dict[str, Any] = {
    "subjects": 40,
    "covariates": {"arm": {"levels": {"control": 1, "new": 1}}}
    | {"x": "normal(0, 1)", "dose": "uniform(80, 120)", "stage": {"levels": {"I": 1, "II": 1}}}
    | {"site": {"levels": {"p": 10, "q": 6, "r": 3, "s": 1}}},
    "visits": {"times": [3, 7, 14, 28, 56, 84, 126, 168], "jitter": 0.2},
    "follow_up": 168,
    # Only a smooth baseline's knots are taken from these.
    "parameters": {
        f"event{x}{stratum}.baseline.log_hazard[0]": 0
        for stratum in ("", ".stage[I]", ".stage[II]")
        for x in ("", ".a", ".b", ".well.a", ".well.b", ".a.b")
    },
}
QUICK = {
    "sampler": {"warmup": 30, "draws": 40, "max_draws": 40, "restarts": 0},
    "comparison": {"draws": 40},
}
_FEWER: dict[str, dict[str, Any]] = {
    "inference.marginal": {"_MORE_POINTS": ()},
    "inference.quadrature": {"_MOST_TERMS": 5000, "_DRAWS": 4},
    "inference.sampling": {
        "_PILOT": replace(_PILOT, warmup=30, draws=40),
        "Settings": partial(Settings, most_steps=30),
    },
    "features.treatment.contrasts": {"_POINTS": (32,), "_CURVE_DRAWS": 8, "_PILOT_DRAWS": 4},
    "features.prediction.effects": {"ROUNDS": ROUNDS[:1]},
}
_MOST_TRIALS = 5
LIMITS = ("lower_limit", "upper_limit")
MOST_SECONDS = {True: 60, False: 600}  # by whether it is quick


def simulated(case: Case, seed: int) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """A study and its tables, drawn near the values that a fit would start from."""
    study, _ = study_of(case) or ({}, None)
    *others, y = study["markers"]
    unlimited = {key: value for key, value in y.items() if key not in LIMITS}
    if y.get("transform") == "sqrt":
        del unlimited["transform"]  # A simulated root may be negative.
    event = study.get("event", {})
    design = DESIGN | ({"entry": "uniform(0, 40)"} if event and case["entry"] else {})
    design |= {"transitions": {"well": ["a", "b"], "a": ["b"]}} if "state" in event else {}
    design |= {"not_at_risk": "uniform(0, 10)"} if "recurrent" in event else {}
    if case["changing covariate"]:
        load = {"law": "uniform(0, 1)", "redrawn": {"rate": 0.02}}
        design["covariates"] = design["covariates"] | {"load": load}
    source = study | {"markers": [*others, unlimited], "seed": seed, "simulation": design}
    simulator = Simulator(validate(source))
    population = Population(simulator.model)
    start, step = population.start()
    w = start + step * np.random.default_rng(seed).standard_normal(len(start))
    p = one_draw(population.values_at(w[None]), 0)
    p |= {key: p[key] / 4 for key in ("y.sigma", "y.delta") if key in p}
    tables = simulator.draw(p).tables
    table = tables["visits"]
    if y["mean"] == "one_compartment":
        table = table.assign(y=table["y"].mask(table["day"] == 0))  # It starts at exactly 0.
    if y.get("transform") == "sqrt":
        table = table.assign(y=table["y"].abs())
    for key in y.keys() & LIMITS:
        values = table["y"][table["y"] != 0]
        limit = values.quantile({"lower": 0.15, "upper": 0.85, "unreached": 0}[case["limit"]])
        y |= {key: limit - abs(limit) * (case["limit"] == "unreached") / 2, "at_limit": "measured"}
    del study["data"]["visits"]
    return study, tables | {"visits": table}


def analysis(case: Case, seed: int, quick: bool, folder: Path) -> Iterator[tuple[str, str]]:
    """Each step's name when it ends, with whatever is wrong with its result."""
    for attempt in range(_MOST_TRIALS):
        content, tables = simulated(case, seed + 1000 * attempt)
        if quick:
            content |= {key: content.get(key, {}) | settings for key, settings in QUICK.items()}
        try:
            checked = jointdyn.check(content, **tables)
            break
        except jointdyn.InputError:  # Such as too few events for a baseline's knots.
            if attempt == _MOST_TRIALS - 1:
                raise
    study, trial = checked.study, checked.trial
    yield "simulate", ""

    with mock.patch.object(lowering, "_in_python", wraps=lowering._in_python) as spy:
        fit = fit_model(study, trial)
    assert fit.subjects is not None
    gate = fit.diagnostics
    fault = _unless_finite(fit.summary["mean"], fit.subjects["elpd_loo"])
    if not (quick or fit.converged):
        fault += f"R-hat {gate['max_r_hat']:.2f}, {gate['divergences']} divergences"
        fault += ", inexact quadrature" * gate["inexact"]
    yield "fit", fault + "".join({f" {x.args[1].op} runs in Python" for x in spy.call_args_list})

    fit.save(stored := folder / "fit")
    save_trial(trial, folder / "data")
    write_checks(study, "main", stored, folder / "data", folder / "checks")
    write_comparison(study, {"main": stored}, {"main": folder / "checks"}, folder)
    yield "compare", _unless_finite(pd.read_csv(folder / "comparison.csv")["elpd_loo"])

    if study.approach != "joint":
        return  # Such a fit takes what it plugs in from the trial, and has no use beyond it.
    ids = tables["visits"]["id"].unique()[: 15 if trial.has_histories else 5]  # Some have died.
    few = {role: table[table["id"].isin(ids)] for role, table in tables.items()}
    found = jointdyn.predict(stored, **few, landmark=56, horizon=56, draws=40 if quick else 400)
    yield "predict", _unless_finite(found.markers["q50"], found.event.get("q50", 0))

    if any("arm" in formula for part in _sections(study) for formula in part.formulas.values()):
        arms = jointdyn.contrasts(fit, trial, column="arm", reference="control", times=[28, 140])
        reached = arms.table[arms.table["quantity"] != "median_time"]  # A median may not be.
        fault = _unless_finite(reached["q50"], arms.curves["mean"])
        yield (
            "contrasts",
            fault + "not converged" * int(fit.converged > arms.table["converged"].all()),
        )


def _sections(study: Any) -> list[Any]:
    return [*study.markers, *[study.event] * bool(study.event)]


def _unless_finite(*arrays: Any) -> str:
    return "" if all(np.isfinite(array).all() for array in arrays) else "not finite "


def _child(case: Case, seed: int, quick: bool, send: Callable[[Any], None]) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS[quick],) * 2)
    warnings.simplefilter("ignore")
    if quick:  # The same code runs, on fewer points.
        for module, sizes in _FEWER.items():
            mock.patch.multiple(f"jointdyn.{module}", **sizes).start()
    started = process_time()
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        try:
            for step, fault in analysis(case, seed, quick, Path(folder)):
                send((step, process_time() - started, fault and f"{step}: {fault.strip()}"))
                started = process_time()
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [x for x in frames if "site-packages" not in x.filename][-1]
            place = f"{Path(own.filename).name}:{own.lineno}"
            send(("crash", process_time() - started, f"{place} {error!r}"[:300]))


def run(case: Case, seed: int, quick: bool) -> dict[str, Any]:
    """In a process of its own, so that a hang or a crash ends this trial alone."""
    context = multiprocessing.get_context("fork")
    steps = context.SimpleQueue()
    child = context.Process(target=_child, args=(case, seed, quick, steps.put))
    child.start()
    child.join()
    row, faults = {}, []
    while not steps.empty():
        step, row[step], fault = steps.get()
        faults += [fault] if fault else []
    if child.exitcode:
        faults.append(f"ended by signal {-child.exitcode} after {[*row][-1:]}")
    elif not quick and row.get("contrasts", 0) > row.get("fit", 0):
        faults.append("contrasts cost more than the fit")
    return row | {"total": sum(row.values()), "faults": "; ".join(faults)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", help="their numbers; by default all")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--list", action="store_true", help="name the trials, and run none")
    asked = parser.parse_args()
    cases = dict(enumerate(covering_cases(), start=1))
    ends = [[*map(int, text.split("-"))] for text in asked.trials] or [[1, len(cases)]]
    chosen = {at: cases[at] for end in ends for at in range(end[0], end[-1] + 1)}
    covered = valid_pairs().keys() & set().union(*map(pairs, chosen.values()))
    print(
        f"{len(chosen)} of {len(cases)} trials, with {len(covered)} of {len(valid_pairs())} pairs"
    )
    rows = {}
    for number, case in chosen.items():
        print(f"{number}: {in_words(case)}", flush=True)
        if not asked.list:
            rows[number] = row = run(case, number, asked.quick)
            print(f"    {row['total']:.1f} s {row['faults']}", flush=True)
    if rows:
        table = pd.DataFrame(rows.values(), index=list(rows))
        table = table.sort_values("total", ascending=False)
        faults = table.pop("faults").loc[lambda text: text != ""]
        print(*(f"FAILED {number}: {text}" for number, text in faults.items()), sep="\n")
        print(table.to_string(float_format="{:.1f}".format, na_rep=""))
        sys.exit(int(len(faults) > 0))


if __name__ == "__main__":
    main()
