name: ddi_vs_ddc
title: Didanosine (ddI) against zalcitabine (ddC), on CD4 and survival
seed: 1994
data:
  visits: dataset:aids
  id: patient
  time: obstime
  time_unit: month
markers:
  # The column is the square root of the count. The arms were randomised, so they start alike.
  - {name: root_cd4, value: CD4, fixed: time + time:drug + prevOI, random: time}
event:
  time: Time
  status: death
  model: proportional_hazards
  baseline: spline
  covariates: drug + prevOI
  association: [value(root_cd4)]
labels:
  root_cd4: square root of CD4 count
  event: death
  drug: {levels: {ddC: zalcitabine, ddI: didanosine}}
  prevOI: {label: AIDS at entry, levels: {AIDS: "yes", noAIDS: "no"}}
treatment:
  column: drug
  reference: ddC
  times: [6, 12, 18]
  margin: {survival: 0.05, restricted_mean: 0.5}
  mediation: true
