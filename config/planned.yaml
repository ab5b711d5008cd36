# The power of a planned trial, whose treatment lowers the hazard by slowing the growth of tumours.
name: planned
title: Planning a trial of overall survival
data: {visits: simulated, id: patient, time: month, time_unit: month}
markers:
  - {name: size, value: size, transform: log, fixed: "time + time:arm"}
event:
  time: followed
  status: died
  model: proportional_hazards
  covariates: arm
  association: [value(size)]
labels: {size: tumour size (mm), event: death}
treatment: {column: arm, reference: control, times: [24]}

power:
  subjects: [200, 300, 400, 500]
  accrual: 12
  time: 36
  uncertain: {"size.time:arm[new]": "normal(-0.03, 0.01)"}
  joint: {count: 100}

simulation:
  subjects: 300
  covariates: {arm: {levels: {control: 1, new: 1}}}
  visits: {every: 3}
  follow_up: 36
  dropout_rate: 0.005
  parameters:
    size.Intercept: 4
    size.time: 0.03
    size.time:arm[new]: -0.03
    size.sigma: 0.15
    size.sd(Intercept): 0.5
    size.sd(time): 0.03
    event.Intercept: -7.5
    event.baseline.log_shape: 0
    event.arm[new]: 0
    event.value(size): 1
