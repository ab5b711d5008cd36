"""One timed fit by jointdyn or by a peer. Run as a script, it is jointdyn's process."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from jointdyn.data.prepare import prepare
from jointdyn.data.splines import natural_basis
from jointdyn.data.transitions import parts_on
from jointdyn.data.trial import Trial
from jointdyn.files import read_json
from jointdyn.inference.diagnostics import Gate, summarise
from jointdyn.shipped import shipped
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.load import load_study
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits, override

PEERS = Path(__file__).parent / "peers"
CORES = 2
# This one has the priors of the Stan program.
STUDIES = {"oak": PEERS.parents[1] / "tests/reference/oak.yaml"}
STUDIES |= {name: PEERS.parent / f"{name}_study.yaml" for name in ("recurrent", "states")}
CHANGES = {"ddi_vs_ddc": {"root_cd4.fixed": "time * drug", "event.covariates": "drug"}}
STAN_WARMUP, STAN_DRAWS = 500, 1500


@dataclass(frozen=True)
class Timing:
    setup: float  # starting the process and compiling
    sampling: float  # with pilot fits, warm-up, restarts and extensions
    warmup_share: float
    ess: float
    r_hat: float
    divergences: int
    converged: bool


def case_study(case: str, seed: int) -> Study:
    config, name = case.split("/")
    study = fits(load_study(STUDIES.get(config) or shipped(f"config/{config}.yaml")))[name]
    if study.markers[-1].error == "skew_t":  # as in hiv_joint.stan
        study = override(study, {"priors.parameters.viral.nu": "gamma(2, 0.1)"})
    return override(study, {"seed": seed} | CHANGES.get(config, {}))


def case_trial(study: Study) -> Trial:
    return prepare(study, simulate_trial(study).tables if study.data.is_simulated else None)


def _cached_in(folder: Path) -> dict[str, str]:
    """The environment of a process whose compiled code all goes to `folder`."""
    caches = {"NUMBA_CACHE_DIR": str(folder), "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
    return os.environ | caches


def workflow(config: str, folder: Path) -> tuple[float, dict[str, float]]:
    """The seconds from the command to the report, and each joint fit's least ESS by case."""
    file = shipped(f"config/{config}.yaml")
    command = [sys.executable, "-m", "jointdyn", "run", file, "--cores", str(CORES)]
    started = perf_counter()
    subprocess.run(command, cwd=folder, env=_cached_in(folder / "cache"), check=True)
    seconds, ess = perf_counter() - started, {}
    for name in fits(load_study(file)):
        found = read_json(folder / "results" / config / "fits" / name / "diagnostics.json")
        assert found["converged"], name
        ess[f"{config}/{name}"] = found["min_ess_bulk"]
    return seconds, ess


def jointdyn(case: str, seed: int, cache_folder: Path) -> Timing:
    started = perf_counter()
    command = [sys.executable, __file__, case, str(seed)]
    found = json.loads(subprocess.check_output(command, env=_cached_in(cache_folder)))
    sampling = found["sampling_seconds"]
    gate = [found[key] for key in ("min_ess_bulk", "max_r_hat", "divergences", "converged")]
    return Timing(perf_counter() - started - sampling, sampling, 1.0, *gate)


def _timing(setup: float, sampling: float, share: float, draws: dict, divergences: int) -> Timing:
    gate = Gate.of(summarise(draws), divergences)
    judged = (gate.min_ess_bulk, gate.max_r_hat, divergences, gate.converged)
    return Timing(setup, sampling, share, *judged)


@cache
def _stan_program(name: str) -> tuple[object, float]:
    from cmdstanpy import CmdStanModel

    copy = shutil.copy(PEERS / name, tempfile.mkdtemp())
    started = perf_counter()
    return CmdStanModel(stan_file=copy), perf_counter() - started


def stan(case: str, seed: int) -> Timing:
    study = case_study(case, seed)
    file, inputs, target_accept = STAN_PROGRAMS[case.split("/")[0]]
    program, compiling = _stan_program(file)
    data, start, names = inputs(study, prepare(study))
    started = perf_counter()
    run = program.sample(
        data,
        inits=start,
        seed=seed,
        chains=CORES,
        parallel_chains=CORES,
        iter_warmup=STAN_WARMUP,
        iter_sampling=STAN_DRAWS,
        adapt_delta=target_accept,
        show_progress=False,
    )
    seconds = perf_counter() - started
    columns = dict(zip(run.column_names, run.draws().T, strict=True))
    draws = {
        name: values
        for name, values in columns.items()
        if name.split("[")[0] in names and values.std() > 1e-9
    }
    printed = "".join(Path(file).read_text() for file in run.stdout_files)
    warmup, total = (
        sum(map(float, re.findall(rf"([\d.]+) seconds \({phase}\)", printed)))
        for phase in ("Warm-up", "Total")
    )
    share = warmup / total
    return _timing(compiling, seconds, share, draws, int(columns["divergent__"].sum()))


def _hiv_inputs(study: Study, trial: Trial) -> tuple[dict, dict, set[str]]:
    cd4, viral = (trial.measurements[name] for name in ("cd4", "viral"))
    rows = viral.merge(cd4, "left", on=["subject", "time"], suffixes=("", "_cd4"))
    index = {
        "z": rows["value_cd4"].notna(),
        "o": rows["censoring"] == 0,
        "c": rows["censoring"] != 0,
    }
    is_mixture = study.event.law == "dirichlet_process"
    data = {
        "N": len(rows),
        "n": len(trial),
        "err": ["normal", "skew_normal", "skew_t"].index(study.markers[1].error),
        "K": study.event.components if is_mixture else 1,
        "id": rows["subject"] + 1,
        "t": rows["time"] / 168,
        "y": rows["value"],
        "lod": rows["lower_limit"].max(),
        "B": natural_basis(rows["time"], [0, rows["time"].median(), rows["time"].max()]),
        "z": rows["value_cd4"].dropna(),
        "lo": trial.events["lower"],
        "hi": trial.events["upper"].replace(np.inf, -1),
    }
    for letter, chosen in index.items():
        data |= {f"N{letter}": chosen.sum(), f"i{letter}": np.flatnonzero(chosen) + 1}
    # Started far from the data, a chain can stay in a mode with the two phases swapped.
    start = {"beta": [9, 3.9, 0, 5.5], "wr": [0, 0, 2], "xb": [[8, 1, 3, 0]] * len(trial)}
    start |= {"g0": 3.2, "s": 0.6, "st": 1, "sb": [1, 3, 1.5, 0.3]}
    names = "alpha sa La sz beta w sb Lb s delta nu g0 g st conc tau S"
    return data, start, set(names.split())


def _tables(trial: Trial) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For one marker and one covariate with two levels."""
    [rows], [column] = trial.measurements.values(), trial.covariates.columns
    subjects = pd.DataFrame(
        {"id": np.arange(len(trial)) + 1, "x": trial.covariates[column].cat.codes}
    )
    if trial.events is not None:
        subjects = subjects.assign(end=trial.events["lower"], died=trial.events["cause"])
    visits = pd.DataFrame({"id": rows["subject"] + 1, "time": rows["time"], "y": rows["value"]})
    return visits.merge(subjects), subjects


def _hazard_inputs(study: Study, trial: Trial) -> tuple[dict, dict, set[str]]:
    visits, subjects = _tables(trial)
    data = dict(subjects) | {"N": len(visits), "n": len(subjects), "id": visits["id"]}
    data |= {"t": visits["time"], "y": visits["y"]}
    start = {"alpha": [-0.5, -10], "mu": 3.5, "eta": 1, "b1": [0] * len(subjects)}
    return data, start, {"beta", "variance", "rho", "lambda", "alpha", "mu", "eta"}


def _tumour_inputs(study: Study, trial: Trial) -> tuple[dict, dict, set[str]]:
    rows, n = trial.measurements["sld"].sort_values("censoring", key=abs, kind="stable"), len(trial)
    data = {"n": n, "m": len(rows), "m_measured": (rows["censoring"] == 0).sum()}
    data |= {"subject": rows["subject"] + 1, "time": rows["time"], "log_size": rows["value"]}
    data |= {"arm": trial.covariates["arm"].cat.codes, "end": trial.events["lower"]}
    data |= {"covariate": trial.covariates["ecog"].cat.codes, "died": trial.events["cause"]}
    start = {"mu": [4, -0.5, -0.5], "sd_effect": [0.5] * 3, "by_arm": [0, 0], "root": np.eye(3)}
    start |= {"log_size0": rows.groupby("subject")["value"].first(), "z": np.zeros((2, n))}
    names = "mu by_arm sd_effect correlation sigma intercept log_shape by_covariate link"
    return data, start, set(names.split())


# By study: the program, what makes its inputs, and its target acceptance.
STAN_PROGRAMS = dict.fromkeys(("a5055", "actg315"), ("hiv_joint.stan", _hiv_inputs, 0.9)) | {
    "ddi_ddc": ("general_hazard.stan", _hazard_inputs, 0.8),
    "oak": ("tumour_joint.stan", _tumour_inputs, 0.8),
}


def _long_form(study: Study, trial: Trial) -> pd.DataFrame:
    """A row for each span at risk of each transition. A terminal cause has one from time 0."""
    tables = []
    for stratum, part in enumerate(parts_on(study.event, trial), start=1):
        rows = part.transition.exposure(trial.episodes)
        if part.transition.fills_gaps:
            rows = rows.drop_duplicates("subject", keep="last").assign(start=0.0)
        tables.append(rows[rows["start"] < rows["stop"]].assign(stratum=stratum))
    rows = pd.concat(tables).sort_values(["subject", "stratum", "start"])
    return rows.assign(id=rows["subject"] + 1, ended=rows["ended"].astype(int))


def jmbayes2(case: str, seed: int) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        study = case_study(case, seed)
        visits, subjects = _tables(trial := case_trial(study))
        if trial.has_histories:
            subjects = _long_form(study, trial).merge(subjects)
        for name, table in {"visits": visits, "subjects": subjects}.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        started, clock = perf_counter(), [study.event.clock] * bool(study.event.recurrent)
        command = ["Rscript", PEERS / "jmbayes2.R", folder, str(seed), str(CORES), *clock]
        sampling, share = map(float, subprocess.check_output(command).split()[-2:])
        setup = perf_counter() - started - sampling
        table = pd.read_csv(Path(folder, "draws.csv"), index_col="chain")
    chains = table.index.nunique()
    draws = {name: column.to_numpy().reshape(chains, -1) for name, column in table.items()}
    return _timing(setup, sampling, share, draws, 0)


if __name__ == "__main__":
    from jointdyn.inference.fit import fit_model

    chosen = case_study(sys.argv[1], int(sys.argv[2]))
    fit = fit_model(
        chosen, case_trial(chosen), sys.argv[1].split("/")[1], cores=CORES, compare=False
    )
    print(json.dumps(fit.diagnostics))
