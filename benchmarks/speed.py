"""Time jointdyn and its peers in turn, on the same data, model and cores.

    python benchmarks/speed.py timings.csv [--seeds 3] [--only pbc/main ...] [--study FOLDER]

Each fit is appended to the file as it ends, and a second call goes on from there. `--study` then
times the whole A5055 workflow against Stan's six fits. Stan needs cmdstanpy and CMDSTAN; JMbayes2
needs Rscript on PATH with that package installed.
"""

import argparse
import tempfile
from dataclasses import asdict
from itertools import product
from pathlib import Path

import engines
import pandas as pd

HIV = product(
    ("a5055", "actg315"), ("normal", "skew_normal", "skew_t"), ("lognormal", "dirichlet_process")
)
CASES = {f"{trial}/{error}-{law}": engines.stan for trial, error, law in HIV} | {
    "ddi_ddc/m1-lognormal": engines.stan,
    "oak/main": engines.stan,
    "pbc/main": engines.jmbayes2,
    "ddi_vs_ddc/main": engines.jmbayes2,
    "recurrent/spline": engines.jmbayes2,
    "states/main": engines.jmbayes2,
}
WANTED_ESS = 1000


def measure(path: Path, cases: list[str], seeds: int) -> None:
    done = pd.read_csv(path) if path.exists() else pd.DataFrame(columns=["case", "seed"])
    with tempfile.TemporaryDirectory() as caches:
        for seed, case in product(range(1, seeds + 1), cases):
            if ((done["case"] == case) & (done["seed"] == seed)).any():
                continue
            cache = Path(caches, case)
            state = "warm" if cache.exists() else "cold"
            timings = {state: engines.jointdyn(case, seed, cache), "peer": CASES[case](case, seed)}
            rows = [
                {"case": case, "seed": seed, "run": run, **asdict(t)} for run, t in timings.items()
            ]
            pd.DataFrame(rows).to_csv(path, mode="a", header=not path.exists(), index=False)


def peer_seconds(peer: pd.DataFrame, ess: float | pd.Series) -> pd.Series:
    """By case, to reach `ess`: warm-up as it was, and sampling for longer or shorter."""
    share = peer["warmup_share"]
    seconds = peer["sampling"] * (share + (1 - share) * ess / peer["ess"])
    return seconds.groupby(peer["case"]).median()


def ratios(runs: pd.DataFrame) -> pd.DataFrame:
    """A peer's fit counts even if it missed the gate, and may stop early. Ours may not."""
    runs = runs.assign(rate=runs["ess"] / runs["sampling"])
    setup = runs.pivot_table("setup", "case", "run", "median").reindex(
        columns=["cold", "warm", "peer"]
    )
    peer, tried = runs[runs["run"] == "peer"], runs[runs["run"] != "peer"]
    ours = tried[tried["converged"]]
    ours = ours.assign(seconds=ours["sampling"] * (WANTED_ESS / ours["ess"]).clip(lower=1))
    median = ours.groupby("case")[["rate", "seconds"]].median()
    table = pd.DataFrame(index=runs["case"].unique())
    table["ESS/s"], table["peer"] = median["rate"], peer.groupby("case")["rate"].median()
    table["ratio"] = table["ESS/s"] / table["peer"]
    table["peer s"] = setup["peer"] + peer_seconds(peer, WANTED_ESS)
    for state in ("cold", "warm"):
        table[f"{state} s"] = setup[state] + median["seconds"]
        table[f"{state} ratio"] = table["peer s"] / table[f"{state} s"]
    return table.assign(
        runs=tried.groupby("case").size(), converged=tried.groupby("case")["converged"].sum()
    )


def whole_study(runs: pd.DataFrame, folder: Path) -> pd.Series:
    """From an empty compile cache. Stan's time is for the ESS that each of our fits reached."""
    folder.mkdir()
    seconds, ess = engines.workflow("a5055", folder.resolve())
    peer = runs[(runs["run"] == "peer") & runs["case"].isin(list(ess))]
    assert set(peer["case"]) == set(ess), "time the six A5055 cases first"
    stan = peer["setup"].median() + peer_seconds(peer, peer["case"].map(ess)).sum()
    return pd.Series({"workflow s": seconds, "Stan's fits s": stan, "ratio": stan / seconds})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--study", type=Path, help="a new folder for its results")
    options = parser.parse_args()
    measure(options.file, options.only, options.seeds)
    print(ratios(pd.read_csv(options.file)).round(1).to_markdown())
    if options.study:
        print(whole_study(pd.read_csv(options.file), options.study).round(1).to_string())
