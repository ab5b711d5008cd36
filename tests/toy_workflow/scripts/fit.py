"""A fit waits while `hold-<name>` exists in the current folder. `fault-<name>` makes it fail."""

import json
import os
import signal
import time
from pathlib import Path

from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["*.txt", "*.json"])
def fit(study, name, job, out):
    (out / "draws.txt").write_text(f"{name} ")
    print("sampling")
    Path(f"started-{name}").write_text(str(os.getpid()))
    deadline = time.monotonic() + 120
    while Path(f"hold-{name}").exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    fault = Path(f"fault-{name}")
    match fault.read_text() if fault.exists() else None:
        case "error":
            raise ValueError("no luck")
        case "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hungry":
            held = b"x" * 1_500_000_000
            time.sleep(4)
            del held
        case "undeclared":
            (out / "rows.csv").write_text("id")
    with (out / "draws.txt").open("a") as stream:
        stream.write(f"{study.seed} {job.sources['visits'][:4]}")
    (out / "model.json").write_text(json.dumps({"priors": [], "facts": {}}))
    (out / "diagnostics.json").write_text(json.dumps({"seed": 1, "converged": 1, "attempts": []}))
