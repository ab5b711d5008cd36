"""Errors that vary in size and SDs by arm, from simulation to the report."""

from known_fit import run_steps, study_of

from jointdyn.assessment.tables import read_table

STUDY = """
name: spread
data: {visits: simulated, id: patient, time: year, time_unit: year}
markers:
  - {name: sld, value: sld, mean: stein_fojo, lower_limit: 20, error_size: proportional,
     log_sigma: time, random_sigma: true, effects: independent, sd_by: {log_growth: arm}}
event: {time: followed, status: died, model: proportional_hazards, association: [sld.log_sigma]}
simulation:
  subjects: 80
  covariates: {arm: {levels: {control: 1, 'new<b>': 1}}}
  visits: {every: 0.25}
  follow_up: 2
  parameters:
    {sld.log_size0: 4, sld.log_shrink: 0, sld.log_growth: -1, sld.sd(log_size0): 0.5,
     sld.sd(log_shrink): 0.6, sld.sd(log_growth): 0.3, 'sld.sd(log_growth | arm[control])': 0.6,
     sld.sigma: 0.1, sld.log_sigma:time: 0.4, sld.sd(log_sigma): 0.5, event.Intercept: -1,
     event.baseline.log_shape: 0.3, event.sld.log_sigma: 0.8}
"""


def test_residuals_allow_for_the_errors_size_and_the_page_explains_it(tmp_path):
    run_steps(study_of(STUDY), tmp_path, figures=False)
    [path] = tmp_path.glob("fits/main/checks/**/fitted.csv")
    rows = read_table(path)
    for half in (rows["fitted"] > rows["fitted"].median(), rows["time"] > 0.6):
        assert rows.groupby(half)["residual"].std().between(0.85, 1.15).all()
    page = " ".join((tmp_path / "report.html").read_text("utf-8").split())
    for words in (
        "the variability of sld is associated with the hazard",
        "is a share of the mean",
        "are independent and normal",
        "The effect log_growth of sld has an SD for each level of arm",
        "sld.sd(log_growth | arm[new&lt;b&gt;])",
    ):
        assert words in page
