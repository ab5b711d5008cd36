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
# if all the code cells under it give nothing. To work on it as a notebook, name a results folder
# in the cell tagged `parameters`.

# %%
from jointdyn.features.prediction import report as prediction
from jointdyn.features.scenarios import report as scenarios
from jointdyn.features.treatment import report as treatment
from jointdyn.report import audit, checks, comparison, data, decay, equations, estimates, findings
from jointdyn.report.page import Report
from jointdyn.report.text import folded, join

# %% tags=["parameters"]
report = Report.open("../results/default")

# %%
data.outline(report) + findings.notices(report) + data.withheld(report)

# %% [markdown]
# ## Findings

# %%
join(
    [
        findings.statements(report),
        findings.robustness(report),
        scenarios.in_brief(report),
        decay.rates_in_words(report),
        comparison.in_brief(report),
        checks.misfit_in_words(report),
        findings.verdicts(report),
        report.figure(
            "forest",
            "Each finding in each fit: medians and 95% intervals. The primary fit is in bold.",
        ),
    ]
)

# %% [markdown]
# ### The published findings

# %%
decay.published_findings(report)

# %% [markdown]
# ### Limits

# %%
data.limits(report)

# %% [markdown]
# ## Scenarios

# %%
scenarios.section(report)

# %% [markdown]
# ## Treatment effects

# %%
treatment.section(report) + treatment.coefficients(report)

# %% [markdown]
# ### The arms

# %%
treatment.arms(report)

# %% [markdown]
# ## Data

# %%
join(
    [
        data.sources(report),
        data.counts(report),
        report.figure(
            "trajectories",
            "Each subject's measurements.",
        ),
        report.figure("distributions", "The distribution of each marker, over all visits."),
        report.figure(
            "simulated_courses", "Each simulated subject's measurements (up to 500 subjects)."
        ),
        report.figure("simulated_times", "Times to the event or to censoring."),
    ]
)

# %% [markdown]
# ## Model

# %%
join(
    [
        estimates.design(report),
        equations.equations(report),
        report.figure(
            "skew_laws",
            "The skew error laws with scale 1, shifted to mean zero, as in Figure 5 of Huang, Hu "
            "and Dagne (2014). A positive δ lengthens the upper tail. No data enter this figure.",
        ),
    ]
)

# %% [markdown]
# ### Priors

# %%
(
    estimates.priors(report)
    + estimates.prior_realism(report)
    + report.figure(
        "prior_predictive",
        "What the priors alone predict, beside the data: a new subject's measurement before any "
        "detection limit, and the trial's event curve.",
    )
)

# %% [markdown]
# ## Estimates

# %%
report.figure(
    "typical_course",
    "The course of a subject with average covariates and random effects: median and 95% band.",
)

# %% [markdown]
# ### Decay rates

# %%
decay.rates(report) + join(
    report.figure(
        f"decay_rates-{marker.name}",
        f"The decay rates of {marker.name} in an average subject: medians and 95% bands. "
        "A negative instantaneous rate is a rebound.",
    )
    for marker in report.fits[report.shown].markers
)

# %% [markdown]
# ### The event

# %%
join(
    [
        estimates.ratios(report),
        report.figure(
            "baseline_hazards",
            "The hazard with every term of the predictor at 0: median and 95% band.",
        ),
        estimates.identification(report),
        estimates.mixture(report),
    ]
)

# %% [markdown]
# ### All parameters

# %%
estimates.parameters(report)

# %% [markdown]
# ### Against the truth

# %%
estimates.recovery(report)

# %% [markdown]
# ## Prediction

# %%
prediction.section(report)

# %% [markdown]
# ## Comparison
#
# The unit is the subject, with the random effects integrated out. The expected log predictive
# density (elpd) therefore measures how well a fit predicts all the data of a new subject.

# %%
join(
    [
        comparison.in_words(report),
        comparison.leave_one_out(report),
        report.figure("comparison", "Each fit's elpd against the best."),
        comparison.other_criteria(report),
        comparison.parts(report),
    ]
)

# %% [markdown]
# ### Bayes factors

# %%
comparison.evidence_in_words(report) + comparison.evidence(report)

# %% [markdown]
# ### The course of a marker, fitted alone
#
# Each course is a polynomial in time whose every coefficient varies between subjects. The joint
# fits use the course that the study file states, whatever is found here.

# %%
join(
    [
        comparison.in_words(report, comparison.COURSES),
        comparison.leave_one_out(report, comparison.COURSES),
        report.figure("courses", "Each course's elpd against the best."),
        folded("Other criteria", comparison.other_criteria(report, comparison.COURSES)),
    ]
)

# %% [markdown]
# ## Checks

# %% [markdown]
# ### Convergence
#
# The sampler is NUTS, from dispersed starts. A fit has converged if every population parameter has
# R-hat of at most 1.01 and bulk and tail effective sample sizes (ESS) of at least 400, and no
# transition diverged.

# %%
checks.convergence(report) + report.figure(
    "ranks",
    f"Rank plots of the parameters of {report.shown} with the highest R-hat and the lowest ESS. "
    "Chains that mix well stay near the dashed lines.",
)

# %% [markdown]
# ### Fit to the markers

# %%
join(
    [
        *(
            report.figure(
                f"individual_fits-{marker.name}",
                f"Fitted courses of {marker.name}, for subjects spread evenly from the lowest mean "
                "value to the highest. The band is for the course, without measurement error.",
            )
            for marker in report.fits[report.shown].markers
        ),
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

# %% [markdown]
# ### Predictive checks
#
# Measurements are drawn again from the fit, for the same subjects at the same visits.

# %%
report.figure(
    "posterior_predictive", "The mean in each period, observed and replicated."
) + checks.replicated_statistics(report)

# %% [markdown]
# ### Sensitivity to the priors
#
# Priors are raised to a power: under 1 weakens them, and over 1 strengthens them. A power of 0.5
# doubles a normal prior's variance. The draws are reweighted to match, and where the weights are
# unreliable (Pareto k over 0.7) the model is fitted again.

# %%
checks.sensitivity(report)

# %% [markdown]
# ## Reporting checklist
#
# This list helps a reader to find things. It is no claim of regulatory compliance, and the report
# cannot show that the study file was written before the data were seen.

# %%
audit.checklist(report)

# %% [markdown]
# ## Provenance

# %%
audit.provenance(report)
