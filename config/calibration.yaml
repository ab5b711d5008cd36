# Simulation-based calibration of each error law and event model, on small trials.
name: calibration
title: Simulation-based calibration of the error laws and event models
seed: 2018
calibration: {count: 100, batch: 50}
data: {visits: simulated, id: patient, time: year, time_unit: year}
markers:
  - {name: y, value: y, lower_limit: 1}

# The parameters give one reference trial, which fixes whatever a fit would learn from its data.
simulation:
  subjects: 30
  covariates: {treated: bernoulli(0.5)}
  visits: {every: 0.5, jitter: 0.2, missed: 0.1}
  follow_up: 2.7
  parameters:
    y.Intercept: 3
    y.time: -0.5
    y.sd(Intercept): 0.8
    y.sd(time): 0.4
    y.sigma: 0.4

# Every replicate's parameters come from these, so they must give trials that could happen.
priors:
  parameters:
    y.Intercept: normal(3, 0.5)
    y.time: normal(-0.5, 0.25)
    y.sd(Intercept): lognormal(-0.2, 0.3)
    y.sd(time): lognormal(-0.9, 0.3)
    y.sigma: lognormal(-0.9, 0.3)
    y.delta: normal(0, 0.6)
    y.nu: gamma(3, 0.7)  # on nu - 2: tails heavy enough to tell from the normal's
    event.*treated: normal(0, 0.5)
    event.y.Intercept: normal(0, 0.5)
    event.time_scale.y.time: normal(0, 0.7)
    event.baseline.mu: normal(0.7, 0.4)
    event.baseline.eta: lognormal(-0.2, 0.3)
    event.baseline.log_shape: normal(0, 0.3)

variants:
  model:
    normal: {}
    skew_normal:
      y.error: skew_normal
      simulation.parameters.y.delta: 0.5
    student_t:
      y.error: student_t
      simulation.parameters.y.nu: 6
    skew_t:
      y.error: skew_t
      simulation.parameters.y.delta: 0.5
      simulation.parameters.y.nu: 6
    ordinal:
      y.outcome: ordinal
      y.levels: [none, mild, moderate, severe]
      y.lower_limit: null
      event: {time: followed, status: died, model: proportional_hazards, association: [value(y)]}
      priors.parameters.y.Intercept: normal(1.5, 0.5)
      priors.parameters.y.sd(Intercept): lognormal(0.3, 0.3)
      priors.parameters.y.cut*: lognormal(0.2, 0.3)
      priors.parameters.event.Intercept: normal(-1.2, 0.5)
      priors.parameters.event.value(y): normal(0, 0.3)
      simulation.parameters:
        y.Intercept: 1.5
        y.time: -0.5
        y.sd(Intercept): 1.3
        y.sd(time): 0.4
        y.cut[mild]: 1.2
        y.cut[moderate]: 2.4
        event.Intercept: -1.2
        event.value(y): 0.2
        event.baseline.log_shape: 0
    two_part:
      y.outcome: two_part
      event:
        time: followed
        status: died
        model: proportional_hazards
        association: [value(y), value(y.logit_zero)]
      priors.parameters.y.logit_zero: normal(-1.5, 0.5)
      priors.parameters.y.logit_zero:time: normal(0.3, 0.3)
      priors.parameters.y.sd(logit_zero): lognormal(0.2, 0.3)
      priors.parameters.event.Intercept: normal(-1.2, 0.5)
      priors.parameters.event.value*: normal(0, 0.3)
      simulation.parameters.y.logit_zero: -1.5
      simulation.parameters.y.logit_zero:time: 0.3
      simulation.parameters.y.sd(logit_zero): 1.2
      simulation.parameters.event.Intercept: -1.5
      simulation.parameters.event.value(y): 0.2
      simulation.parameters.event.value(y.logit_zero): -0.2
      simulation.parameters.event.baseline.log_shape: 0
    dirichlet_process:
      event:
        lower: last_free
        upper: first_seen
        model: accelerated_failure_time
        law: dirichlet_process
        association: [y.Intercept]
      priors.parameters.event.Intercept: normal(0.2, 0.4)
      simulation.parameters.event.y.Intercept: 0.2
      simulation.parameters.event.sigma: 0.5
      simulation.parameters.event.weight[0]: 1
      simulation.parameters.event.location[0]: 0.2
    general_hazard:
      event:
        time: followed
        status: died
        model: general_hazard
        baseline: lognormal
        covariates: treated
        association: [y.Intercept]
        time_scale_association: [y.time]
      simulation.parameters.event.treated: -0.3
      simulation.parameters.event.y.Intercept: 0.3
      simulation.parameters.event.time_scale.y.time: 0.5
      simulation.parameters.event.baseline.mu: 0.7
      simulation.parameters.event.baseline.eta: 0.8
    current_value:
      event:
        time: followed
        status: died
        model: proportional_hazards
        covariates: treated
        association: [value(y)]
      priors.parameters.event.Intercept: normal(-1.2, 0.5)
      priors.parameters.event.value(y): normal(0, 0.3)
      simulation.parameters.event.Intercept: -1.5
      simulation.parameters.event.treated: -0.3
      simulation.parameters.event.value(y): 0.2
      simulation.parameters.event.baseline.log_shape: 0
    own_variability:
      y.random_sigma: true
      event:
        time: followed
        status: died
        model: proportional_hazards
        association: [y.log_sigma]
      priors.parameters.y.sd(log_sigma): lognormal(-0.9, 0.3)
      priors.parameters.event.Intercept: normal(-1.2, 0.5)
      priors.parameters.event.y.log_sigma: normal(0, 1)
      simulation.parameters.y.sd(log_sigma): 0.4
      simulation.parameters.event.Intercept: -1.2
      simulation.parameters.event.y.log_sigma: 0.8
      simulation.parameters.event.baseline.log_shape: 0
    combined_errors:
      y.error_size: combined
      y.log_sigma: treated
      y.sd_by: treated
      priors.parameters.y.sigma_proportional: lognormal(-2, 0.4)
      priors.parameters.y.log_sigma:treated: normal(0, 0.3)
      simulation.parameters.y.sigma_proportional: 0.15
      simulation.parameters.y.log_sigma:treated: 0.2
    # A control, which must be rejected: its likelihood takes a value under the limit for the limit.
    wrong_likelihood:
      y.beyond_limit: as_recorded
      simulation.changes: {y.beyond_limit: censored}

sampler: {draws: 500, max_draws: 4000, restarts: 2}
