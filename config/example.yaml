# example.csv is invented: 100 patients, with a row for each visit. Put your own file in its place.
name: example
title: PSA and survival in a simulated example
seed: 1
data:
  visits: example.csv
  id: patient
  time: month
  time_unit: month
  levels:
    arm: [placebo, active]  # the first is the reference
markers:
  - name: psa
    value: psa              # cells such as <8 are censored values
    transform: log
    fixed: time * arm
    random: time
event:
  time: followed
  status: status == "dead"
  model: proportional_hazards
  baseline: weibull
  covariates: arm + age
  association: [value(psa)]
labels:
  psa: PSA (ng/mL)
  event: death
  age: age (years)
