# Scenario 2 of Alvares and Rubio (2021): a linear marker and a general hazard, simulated.
name: scenario2
title: A marker and a general hazard in a simulated trial (Scenario 2 of Alvares and Rubio)
seed: 123
data:
  visits: simulated
  id: patient
  time: year
  time_unit: year
markers:
  - {name: y, value: y, fixed: time + time:age + sex + age, random: time}
event:
  time: followed
  status: died
  model: general_hazard
  baseline: lognormal
  covariates: comorbidity + sex + age
  association: [y.Intercept]
  time_scale_association: [y.time]
labels:
  y: marker
  event: death

simulation:
  subjects: 500
  covariates:
    sex: bernoulli(0.5)
    comorbidity: bernoulli(0.5)
    age:  # in decades from 70 years: 30 to 65, 65 to 75 and 75 to 85
      mixture:
        uniform(-4, -0.5): 0.25
        uniform(-0.5, 0.5): 0.35
        uniform(0.5, 1.5): 0.40
  visits: {every: 0.5}
  follow_up: 2.1
  parameters:
    y.Intercept: 2
    y.time: 0.5
    y.time:age: -0.5
    y.sex: 0.3
    y.age: -0.2
    y.sigma: 0.2
    y.sd(Intercept): 0.4
    y.sd(time): 0.2
    y.corr(Intercept, time): 0.4
    event.comorbidity: 0.3
    event.sex: 0.3
    event.age: 0.5
    event.y.Intercept: 0.5
    event.time_scale.y.time: 1
    event.baseline.mu: 0.5
    event.baseline.eta: 0.5
