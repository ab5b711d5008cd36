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
# The source of a calibration's `report.html`. It works as `report.py` does.

# %%
from jointdyn.features.calibration.report import calibration_sections
from jointdyn.report.page import Report

# %% tags=["parameters"]
report = Report.open("../results/calibration")

# %%
calibration, audit = calibration_sections(report), report.template("audit")

# %% [markdown]
# ## Verdict

# %%
calibration.conclusion() + calibration.verdicts()

# %% [markdown]
# ## Method

# %%
calibration.method()

# %% [markdown]
# ## Ranks

# %%
calibration.ranks()

# %% [markdown]
# ## Convergence

# %%
calibration.fits()

# %% [markdown]
# ## Priors
#
# A reference trial fixed the priors, scalings and knots before any replicate was drawn.

# %%
calibration.priors()

# %% [markdown]
# ## Provenance

# %%
audit.provenance()
