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
# The source of `report.html`. Each code cell shows its last expression, and a heading is left out
# if all the code cells under it give nothing. One tagged `folded` starts closed.
# Sentences that depend on the results are in the templates: `findings.limits()` is the macro
# `limits` of `templates/findings.html.jinja`. To work on this file as a notebook, name a results
# folder in the cell tagged `parameters`.

# %%
from jointdyn.features.forecast.report import forecast_sections
from jointdyn.features.power.report import power_sections
from jointdyn.features.scenarios.report import scenario_sections
from jointdyn.features.treatment.report import treatment_sections
from jointdyn.report.equations import equations
from jointdyn.report.page import Report
from jointdyn.report.text import join

# %% tags=["parameters"]
report = Report.open("../results/default")

# %%
audit = report.template("audit")
checks = report.template("checks")
comparison = report.template("comparison")
data = report.template("data")
estimates = report.template("estimates")
findings = report.template("findings")
forecast, power = forecast_sections(report), power_sections(report)
model = report.template("model")
prediction = report.template("features/prediction/report")
scenarios = scenario_sections(report)
treatment = treatment_sections(report)

# %%
data.outline() + findings.notices() + data.cautions() + data.withheld()

# %% [markdown]
# ## Findings

# %%
forest = "Each finding's median and 95% interval"
forest += " in each fit. The primary fit is in bold." if len(report.fits) > 1 else "."
repeats_the_headline = report.model.treatment and len(report.fits) == 1
join(
    [
        forecast.in_brief(),
        power.in_brief(),
        treatment.headline(),
        findings.statements(),
        "" if repeats_the_headline else report.figure("forest", forest),
        findings.robustness(),
        scenarios.in_brief(),
        "" if report.model.treatment else report.from_parts("findings"),
        comparison.in_brief(),
        checks.misfit_in_words(),
    ]
)

# %% [markdown] tags=["folded"]
# ### How the verdicts were reached

# %%
findings.verdicts() + (report.figure("forest", forest) if repeats_the_headline else "")

# %% [markdown]
# ### The published findings

# %%
findings.published()

# %% [markdown] tags=["folded"]
# ### Limits

# %%
findings.limits()

# %% [markdown]
# ## Forecast

# %%
forecast.section()

# %% [markdown]
# ## Power

# %%
power.section()

# %% [markdown]
# ## Treatment effects

# %%
treatment.section() + treatment.coefficients()

# %% [markdown] tags=["folded"]
# ### The arms

# %%
treatment.arms()

# %% [markdown]
# ## Scenarios

# %%
scenarios.section()

# %% [markdown]
# ## Estimates

# %%
report.figure(
    "typical_course",
    "The course of a subject with average covariates and random effects: median and 95% band.",
)

# %%
report.from_parts("estimates")

# %% [markdown]
# ### The event

# %%
estimates.ratios() + estimates.ratios_over_time()

# %% [markdown] tags=["folded"]
# ### Centres

# %%
estimates.centres()

# %% [markdown] tags=["folded"]
# ### The baseline

# %%
join(
    [
        report.figure(
            "baseline_hazards",
            "The baseline hazard: median and 95% band.",
        ),
        estimates.identification(),
        estimates.mixture(),
    ]
)

# %% [markdown] tags=["folded"]
# ### All parameters

# %%
estimates.parameters()

# %% [markdown] tags=["folded"]
# ### Against the truth

# %%
estimates.recovery()

# %% [markdown]
# ## Prediction

# %%
prediction.section()

# %% [markdown] tags=["folded"]
# ## Data

# %%
join(
    [
        data.sources(),
        data.counts(),
        report.figure("trajectories", "Each subject's measurements."),
        report.figure("distributions", "The distribution of each marker, over all visits."),
        report.figure(
            "simulated_courses", "Each simulated subject's measurements (up to 500 subjects)."
        ),
        report.figure("simulated_times", "Times to the event or to censoring."),
    ]
)

# %% [markdown] tags=["folded"]
# ## Model

# %%
model.design() + equations(report) + model.skew_laws()

# %% [markdown]
# ### Priors

# %%
(
    model.priors()
    + model.prior_realism()
    + report.figure(
        "prior_predictive",
        "What the priors alone predict, beside the data. Any measurement is a new subject's, "
        "before any detection limit.",
    )
)

# %% [markdown] tags=["folded"]
# ## Comparison
#
# The unit is the subject, with any random effects integrated out. The expected log predictive
# density (elpd) therefore measures how well a fit predicts all the data of a new subject.

# %%
join(
    [
        comparison.in_words(),
        comparison.leave_one_out(),
        report.figure("comparison", "Each fit's elpd against the best."),
        comparison.other_criteria(),
        comparison.parts(),
    ]
)

# %% [markdown]
# ### Bayes factors

# %%
comparison.evidence_in_words() + comparison.evidence()

# %% [markdown]
# ### The course of a marker, fitted alone
#
# Each course is a polynomial in time whose every coefficient varies between subjects. The joint
# fits use the course that the study file states, whatever is found here.

# %%
comparison.courses()

# %% [markdown] tags=["folded"]
# ## Checks

# %% [markdown]
# ### Convergence
#
# The sampler is Hamiltonian Monte Carlo, from dispersed starts. A fit has converged if every
# population parameter has R-hat of at most 1.01 and bulk and tail effective sample sizes (ESS) of
# at least 400, and no transition diverged.

# %%
checks.convergence() + report.figure(
    "ranks",
    f"Rank plots of the parameters of {report.shown} with the highest R-hat and the lowest ESS. "
    "Chains that mix well stay near the dashed lines.",
)

# %% [markdown]
# ### Fit to the markers

# %%
join(
    [
        checks.individual_fits(),
        report.figure(
            "observed_fitted",
            "Observed against fitted values, and one posterior draw's quantile residuals against "
            "time (at most 3,000 measurements of each marker).",
        ),
        report.figure(
            "residual_qq",
            "Quantile residuals under each law, given the random effects: median and 95% band "
            "over draws. They follow the line if the law is right. A censored or discrete value "
            "is placed at random within its range of probability.",
        ),
    ]
)

# %% [markdown]
# ### Fit to the event

# %%
report.figure(
    "survival",
    "The average of the subjects' fitted curves, beside the nonparametric estimate. Both are read "
    "on a fixed grid of times, and are for subjects who are free of the event at its start.",
)

# %%
report.figure(
    "histories",
    "Aalen-Johansen estimates of the chances, and Nelson-Aalen estimates of the mean counts and "
    "cumulative hazards, on a fixed grid of times. The model's curves put each subject's fitted "
    "hazards in place of their events, for the time that they were at risk. Where moves are seen "
    "only at visits, just survival has an estimate, and the model's is its subjects' average.",
)

# %% [markdown]
# ### Predictive checks
#
# Measurements are drawn again from the fit, for the same subjects at the same visits.

# %%
(
    report.figure(
        "posterior_predictive",
        "The mean in each period, observed and replicated. On a log axis it is the geometric mean.",
    )
    + checks.replicated_statistics()
)

# %% [markdown]
# ### Visual predictive checks
#
# Whole trials are drawn again from the fit, with new subjects who have the same covariates and
# planned visits. A subject counts once in a period, and periods of under 10 subjects are left out.

# %%
checks.visual_checks()

# %% [markdown]
# ### Sensitivity to the priors
#
# Priors are raised to a power: under 1 weakens them, and over 1 strengthens them. A power of 0.5
# doubles a normal prior's variance. The draws are reweighted to match, and where the weights are
# unreliable (a high Pareto k) the model is fitted again.

# %%
checks.sensitivity()

# %% [markdown] tags=["folded"]
# ## Reporting checklist
#
# This list helps a reader to find things. It is no claim of regulatory compliance, and the report
# cannot show that the study file was written before the data were seen.

# %%
audit.checklist()

# %% [markdown] tags=["folded"]
# ## Provenance

# %%
audit.provenance()
