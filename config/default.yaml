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
labels:
  cd4: CD4 count (cells/mm³)
  viral: viral load (copies/mL)
variants:
  viral.error: [normal, skew_normal, skew_t]
  event.law: [lognormal, dirichlet_process]
primary: skew_t-lognormal

simulation:
  subjects: 44
  changes: {viral.error: skew_t}
  visits: {times: [7, 14, 28, 56, 84, 112, 140, 168], jitter: 0.3, round_to: 1, missed: 0.04}
  follow_up: 180
  dropout_rate: 0.0005
  missing: {cd4: 0.13}
  scalings:
    cd4: {centre: 400, scale: 120}
  # Near the estimates on ACTG A5055, where many subjects show no clear second phase.
  parameters:
    cd4.Intercept: -0.224
    cd4.time: 0.00328
    cd4.I(time ** 2): -6.96e-06
    cd4.sigma: 0.346
    cd4.sd(Intercept): 0.808
    cd4.sd(time): 0.00252
    cd4.sd(I(time ** 2)): 1.81e-05
    cd4.corr(Intercept, time): 0.267
    cd4.corr(Intercept, I(time ** 2)): 0.267
    cd4.corr(time, I(time ** 2)): -0.153
    viral.log_level1: 8.39
    viral.log_rate1: -1.37
    viral.log_level2: 5.05
    viral.rate2[0]: 0.027
    viral.rate2[1]: 0.0133
    viral.rate2[2]: 0.0037
    viral.log_rate1:cd4: 0.608
    viral.sigma: 0.193
    viral.delta: 0.569
    viral.nu: 5.54
    viral.sd(log_level1): 1.44
    viral.sd(log_rate1): 0.378
    viral.sd(log_level2): 2.44
    viral.sd(rate2): 0.0338
    viral.corr(log_level1, log_rate1): 0.152
    viral.corr(log_level1, log_level2): 0.453
    viral.corr(log_rate1, log_level2): 0.4
    viral.corr(log_level1, rate2): -0.0243
    viral.corr(log_rate1, rate2): 0.32
    viral.corr(log_level2, rate2): 0.681
    event.Intercept: 3.16
    event.viral.log_rate1: -0.126
    event.viral.rate2: 0.118
    event.cd4.time: 0.14
    event.sigma: 0.48
