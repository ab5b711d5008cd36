name: recurrent
data: {visits: simulated, id: id, time: year, time_unit: year}
markers:
  - {name: y, value: y, fixed: time * arm}
event:
  start: from_year
  time: to_year
  causes: {relapse: relapsed, death: died}
  recurrent: [relapse]
  clock: gap
  frailty: true
  model: proportional_hazards
  baseline: spline
  covariates: arm
  association: [value(y)]
simulation:
  subjects: 300
  seed: 1
  changes: {event.baseline: weibull}
  covariates: {arm: {levels: {A: 1, B: 1}}}
  visits: {every: 0.5, jitter: 0.2}
  follow_up: 4
  dropout_rate: 0.05
  not_at_risk: exponential(20)
  parameters:
    y.Intercept: 0
    y.time: 0.2
    y.arm[B]: 0
    y.time:arm[B]: -0.2
    y.sd(Intercept): 0.8
    y.sd(time): 0.25
    y.sigma: 0.4
    event.sd(frailty): 0.6
    event.relapse.Intercept: -0.6
    event.relapse.baseline.log_shape: 0.1
    event.relapse.arm[B]: -0.3
    event.relapse.value(y): 0.3
    event.death.Intercept: -2.4
    event.death.baseline.log_shape: 0.2
    event.death.arm[B]: -0.2
    event.death.value(y): 0.5
    event.death.frailty: 0.8
variants:
  event.baseline: [spline, weibull]
