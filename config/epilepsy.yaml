name: epilepsy
title: Drug dose and two causes of treatment failure in the SANAD epilepsy trial
seed: 2007
data:
  visits: dataset:epileptic
  id: id
  time: time / 365.25
  time_unit: year
markers:
  - {name: dose, value: dose, fixed: time * treat + scale(age) + gender, random: time}
event:
  time: with.time / 365.25
  causes:
    seizure_control: with.status2 == 1
    adverse_effects: with.status2 == 2
  model: general_hazard
  baseline: lognormal
  covariates: scale(age) + gender + treat
  association: [dose.Intercept]
  time_scale_association: [dose.time]
labels:
  dose: calibrated dose
  seizure_control: withdrawal for poor seizure control
  adverse_effects: withdrawal for adverse effects
  treat: {label: drug, levels: {CBZ: carbamazepine, LTG: lamotrigine}}
  age: age (years)
priors:
  preset: alvares_rubio
variants:
  structure:
    m1: {}
    m2: {dose.fixed: time + treat + scale(age) + gender}
    m3: {dose.fixed: time + treat + scale(age) + gender, event.time_scale_association: []}
primary: m1
comparison:
  bayes_factors: true
