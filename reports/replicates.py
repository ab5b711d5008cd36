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
# The source of a simulation study's `report.html`. It works as `report.py` does.

# %%
from jointdyn.features.replicates.report import replicate_sections
from jointdyn.report.page import Report

# %% tags=["parameters"]
report = Report.open("../results/simulation_scenario2")

# %%
replicates, audit = replicate_sections(report), report.template("audit")

# %%
replicates.outline()

# %% [markdown]
# ## Findings

# %%
replicates.coverage_in_words() + replicates.selection_in_words()

# %% [markdown]
# ### Shortfalls in coverage

# %%
replicates.shortfalls()

# %% [markdown]
# ## Designs

# %%
replicates.designs()

# %% [markdown]
# ## Convergence

# %%
replicates.convergence()

# %% [markdown]
# ## Performance

# %%
replicates.performance()

# %% [markdown]
# ## Choosing a model

# %%
replicates.selection()

# %% [markdown]
# ## Method
#
# Every model is fitted to the same trials. The estimate is the posterior median, and the interval
# runs from the 2.5% to the 97.5% quantile. The measures and their Monte Carlo errors are those of
# Morris, White and Crowther (2019). Intervals for shares are Clopper and Pearson's. Coverage is
# *clearly short* where an exact one-sided test rejects 95% at the 5% level, shared equally among
# that fit's estimands. Few replicates can show only a large shortfall.
#
# Draws are restated on the generating model's scalings and knots, so an estimand means the same in
# every replicate. A parameter is left out where a fit gives it another meaning, as for the scale of
# another error law. `survival[t]` is the chance that the reference subject, whose random effects
# are 0, is free of the event at time t. It can be compared under any event law.

# %% [markdown]
# ## Provenance

# %%
audit.provenance()
