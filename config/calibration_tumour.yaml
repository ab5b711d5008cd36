# Simulation-based calibration of a tumour curve whose growth rate drives the hazard of death.
name: calibration_tumour
title: Simulation-based calibration of the Stein-Fojo curve with an event
seed: 2018
calibration: {count: 100, batch: 50}
data: {visits: simulated, id: patient, time: year, time_unit: year}
markers:
  - name: sld
    value: sld
    transform: log
    lower_limit: 15
    mean: stein_fojo
    parameters: {growth: {fixed: treated}}
event:
  time: followed
  status: died
  model: proportional_hazards
  association: [value(sld.log_growth)]

simulation:
  subjects: 30
  covariates: {treated: bernoulli(0.5)}
  visits: {every: 0.25, jitter: 0.2, missed: 0.1}
  follow_up: 1.6
  parameters:
    sld.log_size0: 3.8
    sld.log_shrink: 0.2
    sld.log_growth: -0.8
    sld.log_growth:treated: -0.3
    sld.sd(log_size0): 0.6
    sld.sd(log_shrink): 0.7
    sld.sd(log_growth): 0.6
    sld.sigma: 0.15
    event.Intercept: 0
    event.value(sld.log_growth): 0.8
    event.baseline.log_shape: 0.3

priors:
  parameters:
    sld.log_size0: normal(3.8, 0.3)
    sld.log_shrink: normal(0.2, 0.4)
    sld.log_growth: normal(-0.8, 0.4)
    sld.log_growth:treated: normal(0, 0.4)
    sld.sd(*): lognormal(-0.5, 0.3)
    sld.sigma: lognormal(-1.9, 0.3)
    event.Intercept: normal(0, 0.5)
    event.value(sld.log_growth): normal(0.5, 0.5)
    event.baseline.log_shape: normal(0.3, 0.3)

variants:
  model: {stein_fojo: {}}

sampler: {draws: 500, max_draws: 4000, restarts: 2}
