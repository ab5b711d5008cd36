name: states
data: {visits: simulated, id: id, time: year, time_unit: year}
markers:
  - {name: y, value: y, fixed: time * arm}
event:
  start: from_year
  time: to_year
  state: state
  causes: {ill: fell_ill, death: died}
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
  transitions: {well: [ill, death], ill: [death]}
  parameters:
    y.Intercept: 0
    y.time: 0.2
    y.arm[B]: 0
    y.time:arm[B]: -0.2
    y.sd(Intercept): 0.8
    y.sd(time): 0.25
    y.sigma: 0.4
    event.well.ill.Intercept: -1.5
    event.well.ill.baseline.log_shape: 0.1
    event.well.ill.arm[B]: -0.4
    event.well.ill.value(y): 0.5
    event.well.death.Intercept: -2.6
    event.well.death.baseline.log_shape: 0.2
    event.well.death.arm[B]: 0
    event.well.death.value(y): 0.3
    event.ill.death.Intercept: -1.4
    event.ill.death.baseline.log_shape: 0
    event.ill.death.arm[B]: 0
    event.ill.death.value(y): 0.4
