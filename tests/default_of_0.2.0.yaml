# The HIV study on a trial that is drawn from the model itself, so that the truth is known.
# For your own trial, put its file in data.visits and delete the `simulation` section.
name: default
title: Viral dynamics, CD4 and an event in a simulated AIDS trial
seed: 2014
data:
  visits: simulated
  id: patient
  time: day
  time_unit: day
markers:
  - name: cd4
    value: cd4
    standardise: true
    fixed: time + I(time ** 2)
    random: time + I(time ** 2)
  - name: viral
    value: rna
    transform: log10
    lower_limit: 50
    mean: biexponential
    first_rate: cd4
event:
  # The event lies between two visits. `first_decrease: cd4 / cd8` would derive it from counts.
  lower: last_day_free
  upper: first_day_seen
  model: accelerated_failure_time
  association: [viral.log_rate1, viral.rate2, cd4.time]
variants:
  viral.error: [normal, skew_normal, skew_t]
  event.law: [lognormal, dirichlet_process]
primary: skew_t-lognormal

simulation:
  subjects: 44
  changes: {viral.error: skew_t}
  visits: {times: [3, 7, 14, 28, 56, 84, 112, 140, 168], jitter: 0.3, round_to: 1, missed: 0.04}
  follow_up: 180
  dropout_rate: 0.0005
  missing: {cd4: 0.13}
  scalings:
    cd4: {centre: 400, scale: 120}
  # CD4, the errors and the event are near their estimates on ACTG A5055. The viral course is nearer
  # ACTG 315's, where nearly every subject shows two phases.
  parameters:
    cd4.Intercept: -0.22
    cd4.time: 0.0033
    cd4.I(time ** 2): -7.0e-6
    cd4.sigma: 0.35
    cd4.sd(Intercept): 0.8
    cd4.sd(time): 0.0025
    cd4.sd(I(time ** 2)): 1.8e-5
    cd4.corr(Intercept, time): 0.25
    cd4.corr(Intercept, I(time ** 2)): 0.25
    cd4.corr(time, I(time ** 2)): -0.15
    viral.log_level1: 11.5
    viral.log_rate1: -1.1
    viral.log_rate1:cd4: 0.3
    viral.log_level2: 7.0
    viral.rate2[0]: 0.03
    viral.rate2[1]: 0.025
    viral.rate2[2]: 0.012
    viral.sd(log_level1): 1.1
    viral.sd(log_rate1): 0.22
    viral.sd(log_level2): 1.4
    viral.sd(rate2): 0.025
    viral.corr(log_level1, log_rate1): -0.2
    viral.corr(log_level1, log_level2): 0.5
    viral.corr(log_rate1, log_level2): 0
    viral.corr(log_rate1, rate2): 0.2
    viral.corr(log_level2, rate2): 0.45
    viral.sigma: 0.19
    viral.delta: 0.57
    viral.nu: 5
    event.Intercept: 3.15
    event.viral.log_rate1: -0.13
    event.viral.rate2: 0.12
    event.cd4.time: 0.14
    event.sigma: 0.48
