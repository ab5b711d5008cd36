"""The manual's new parts, registered as it says and put to work."""

import subprocess
import sys

from manual import blocks

# Parts are registered before the study file's schema is first made, so this needs a new process.
REGISTER = """
from jointdyn.model.families import FAMILIES
from jointdyn.model.means import MEANS

MEANS["plateau"], FAMILIES["gamma"] = Plateau, Gamma
MEANS["gompertz"] = MEANS["claret"]  # as for every entry of SHAPES, on import
"""
USE = """
import sys
import numpy as np, pytest
from jointdyn.errors import InputError
from jointdyn.study.load import load_study

truth = {"y.start": 1, "y.gain": 2, "y.gain:x": 0.5, "y.rate": 1.5, "y.sd(start)": 0.4}
truth |= {"y.sigma": 0.2, "z.Intercept": 1, "z.time": 0.2, "z.sd(Intercept)": 0.3, "z.shape": 6}
truth |= {"event.Intercept": -3, "event.baseline.log_shape": 0, "event.value(y)": 0.5}
y = {"name": "y", "value": "y", "mean": "plateau", "gain": "x"}
z = {"name": "z", "value": "z", "outcome": "gamma", "random": "1"}
event = {"time": "end", "status": "died", "model": "proportional_hazards"}
content = {
    "name": "extended",
    "data": {"visits": "simulated", "id": "id", "time": "year", "time_unit": "year"},
    "markers": [y, z],
    "event": event | {"association": ["value(y)"]},
    "simulation": {"subjects": 200, "visits": {"every": 0.5}, "follow_up": 3, "parameters": truth}
    | {"covariates": {"x": "normal(0, 1)"}},
}
study = load_study(content)
assert not {"pytensor", "pandas"} & sys.modules.keys()
with pytest.raises(InputError, match="z.gain: .* only `mean: plateau`"):
    load_study(content | {"markers": [y, z | {"gain": "x"}]})

from scipy import stats
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.joint import JointModel
from jointdyn.preflight import check_study
from jointdyn.report.equations import Block
from jointdyn.simulation.trial import simulate_trial

simulated = simulate_trial(study)
assert "plateau mean" in repr(check_study(study, {"visits": simulated.visits}))
rows = simulated.visits.join(simulated.effects, on="id")
course = 1 + rows["y.start"] + (2 + 0.5 * rows["x"]) * (1 - np.exp(-1.5 * rows["year"]))
scale = np.exp(1 + 0.2 * rows["year"] + rows["z.Intercept"]) / 6
laws = {"y": stats.norm(course, 0.2), "z": stats.gamma(6, scale=scale)}
model = JointModel.for_trial(study, simulated.trial)
found = Evaluator(model).log_likelihoods(
    simulated.values, simulated.effects.to_numpy().T, model.data(simulated.trial)
)
for total, (name, known) in zip(found.sum(axis=1), laws.items()):
    assert total == pytest.approx(known.logpdf(rows[name]).sum())
    assert stats.kstest(known.cdf(rows[name]), "uniform").pvalue > 0.01

gompertz = z | {"mean": "gompertz"}
del gompertz["random"]
other = load_study(content | {"markers": [y, gompertz]})
assert "z.log_plateau" in JointModel.for_trial(other, simulated.trial).effect_labels

block = Block(study, model.facts)
study.markers[0].curve.write(block)
block.line(study.markers[1].family.observation(block))
assert "y.gain:x" in block.html() and "z.shape" in block.html()
"""


def test_the_manual_adds_a_mean_and_a_family():
    parts = [code for code in blocks("extending.md", "python") if "jointdyn.model" in code]
    script = "\n".join([*parts, REGISTER, USE])
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
