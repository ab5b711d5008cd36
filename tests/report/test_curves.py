"""A tumour trial, from simulation to its report."""

import numpy as np
import pytest
from known_fit import run_steps, study_of

from jointdyn.assessment.tables import read_table

TUMOURS = """
name: tumours
data: {visits: simulated, id: patient, time: year, time_unit: year}
markers:
  - name: sld
    value: sld
    transform: log
    lower_limit: 5
    mean: stein_fojo
    parameters: {shrink: {fixed: arm}, growth: {fixed: arm}}
event:
  time: followed
  status: died
  model: proportional_hazards
  association: [value(sld.log_growth), slope(sld)]
simulation:
  subjects: 60
  covariates: {arm: {levels: {control: 1, new: 1}}}
  visits: {every: 0.25}
  follow_up: 2
  parameters:
    {sld.log_size0: 4, sld.log_shrink: -1, sld.log_growth: -0.5, 'sld.log_shrink:arm[new]': 1.5,
     'sld.log_growth:arm[new]': -0.5, sld.sd(log_size0): 0.5, sld.sd(log_shrink): 0.6,
     sld.sd(log_growth): 0.5, sld.sigma: 0.15, event.Intercept: -0.5,
     event.baseline.log_shape: 0.3, event.value(sld.log_growth): 0.8, event.slope(sld): 0.3}
"""


def test_the_report_gives_each_arm_its_nadir_and_doubling_time(tmp_path):
    run_steps(study_of(TUMOURS), tmp_path, figures=False)
    table = read_table(tmp_path / "tables" / "curve_parameters.csv")
    found = table.set_index(["level", "quantity"])["q50"]
    time = np.linspace(0, 3, 3001)
    for arm, (shrink, growth) in {"control": np.exp([-1, -0.5]), "new": np.exp([0.5, -1])}.items():
        size = np.exp(4) * (np.exp(-shrink * time) + np.exp(growth * time) - 1)
        expected = {"growth": growth, "doubling time": np.log(2) / growth}
        expected |= {"nadir": size.min(), "time of nadir": time[size.argmin()]}
        assert found[arm][[*expected]].to_dict() == pytest.approx(expected, rel=0.01)
    page = " ".join((tmp_path / "report.html").read_text("utf-8").split())
    assert "The curve of sld in natural units" in page
    assert "with arm: control, sld more likely than not never falls" in page
    assert "with arm: new, sld falls to a nadir of" in page
    assert "log growth rate of sld" in page
