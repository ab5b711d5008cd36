# ---
# jupyter:
#   jupytext:
#     formats: py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown] tags=["notebook-only"]
# The source of `manuscript.docx`. It works as `report.py` does, but sees only aggregate files.

# %%
from jointdyn.features.forecast.report import forecast_sections
from jointdyn.features.power.report import power_sections
from jointdyn.features.scenarios.report import scenario_sections
from jointdyn.features.treatment.report import treatment_sections
from jointdyn.report.page import Report
from jointdyn.report.text import join
from jointdyn.report.word import tables_of

# %% tags=["parameters"]
report = Report.open("../results/default")

# %%
estimates = report.template("estimates")
findings = report.template("findings")
forecast, power = forecast_sections(report), power_sections(report)
methods = report.template("methods")
treatment = treatment_sections(report)

# %%
findings.notices() + report.template("data").cautions()

# %% [markdown]
# ## Statistical methods

# %%
methods.model() + methods.computation() + treatment.methods() + forecast.methods() + power.methods()

# %% [markdown]
# ## Results

# %%
join(
    [
        forecast.in_brief(),
        power.in_brief(),
        treatment.headline(),
        findings.statements(),
        report.template("checks").misfit_in_words(),
    ]
)

# %% [markdown]
# ## Tables

# %%
tables_of(
    treatment.arms(),
    treatment.section(),
    forecast.section(),
    power.section(),
    estimates.ratios(),
    report.from_parts("estimates"),
    scenario_sections(report).section(),
    report.template("features/prediction/report").section(),
    estimates.parameters(),
)
