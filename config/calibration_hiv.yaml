# Simulation-based calibration of the whole HIV model: CD4, a censored skew-t load and the event.
name: calibration_hiv
title: Simulation-based calibration of the two-marker HIV model
seed: 2018
calibration: {count: 100, batch: 25}
data: {visits: simulated, id: patient, time: day, time_unit: day}
markers:
  - name: cd4
    value: cd4
    fixed: time + I(time ** 2)
    random: time + I(time ** 2)
  - name: viral
    value: rna
    transform: log10
    lower_limit: 50
    mean: biexponential
    first_rate: cd4
    error: skew_t
event:
  lower: last_day_free
  upper: first_day_seen
  model: accelerated_failure_time
  association: [viral.log_rate1, viral.rate2, cd4.time]
labels:
  cd4: CD4 count (cells/mm³)
  viral: viral load (copies/mL)

simulation:
  subjects: 20
  visits: {times: [7, 14, 28, 56, 84, 112, 140, 168], jitter: 0.3, round_to: 1, missed: 0.04}
  follow_up: 180
  dropout_rate: 0.0005
  missing: {cd4: 0.13}
  parameters:
    cd4.Intercept: -0.224
    cd4.time: 0.00328
    cd4.I(time ** 2): -6.96e-06
    cd4.sigma: 0.346
    cd4.sd(Intercept): 0.808
    cd4.sd(time): 0.00252
    cd4.sd(I(time ** 2)): 1.81e-05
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
    event.Intercept: 3.16
    event.viral.log_rate1: -0.126
    event.viral.rate2: 0.118
    event.cd4.time: 0.14
    event.sigma: 0.48

# Around the estimates on ACTG A5055, where many subjects show no clear second phase.
priors:
  parameters:
    cd4.Intercept: normal(0, 0.3)
    cd4.time: normal(0.003, 0.001)
    cd4.I(time ** 2): normal(-7.0e-6, 5.0e-6)
    cd4.sigma: lognormal(-1.05, 0.2)
    cd4.sd(Intercept): lognormal(-0.2, 0.2)
    cd4.sd(time): lognormal(-6, 0.3)
    cd4.sd(I(time ** 2)): lognormal(-11, 0.3)
    viral.log_level1: normal(8.8, 0.4)
    viral.log_rate1: normal(-1.4, 0.25)
    viral.log_rate1:cd4: normal(0.5, 0.2)
    viral.log_level2: normal(5.3, 0.5)
    viral.rate2[*]: normal(0.012, 0.008)
    viral.sd(log_level1): lognormal(0.2, 0.25)
    viral.sd(log_rate1): lognormal(-0.9, 0.4)
    viral.sd(log_level2): lognormal(0.6, 0.25)
    viral.sd(rate2): lognormal(-3.8, 0.25)
    viral.sigma: lognormal(-1.5, 0.25)
    viral.delta: normal(0.5, 0.2)
    viral.nu: lognormal(1.5, 0.5)
    event.Intercept: normal(3.2, 0.3)
    event.viral.*: normal(0, 0.2)
    event.cd4.time: normal(0, 0.2)
    event.sigma: lognormal(-0.7, 0.25)

variants:
  model: {hiv: {}}
