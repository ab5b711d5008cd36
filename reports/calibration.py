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
from jointdyn.features.calibration import report as calibration
from jointdyn.report import audit
from jointdyn.report.page import Report

# %% tags=["parameters"]
report = Report.open("../results/calibration")

# %% [markdown]
# ## Verdict

# %%
calibration.conclusion(report) + calibration.verdicts(report)

# %% [markdown]
# ## Method

# %%
calibration.method(report)

# %% [markdown]
# ## Ranks

# %%
calibration.ranks(report)

# %% [markdown]
# ## Convergence

# %%
calibration.fits(report)

# %% [markdown]
# ## Priors
#
# A reference trial fixed the priors, scalings and knots before any replicate was drawn.

# %%
calibration.priors(report)

# %% [markdown]
# ## Provenance

# %%
audit.provenance(report)
