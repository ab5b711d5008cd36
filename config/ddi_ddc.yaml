name: ddi_ddc
title: CD4 and survival in the ddI/ddC trial, by general hazards
seed: 2021
data:
  visits: dataset:aids
  id: patient
  time: obstime
  time_unit: month
markers:
  # The column is already a square root. Alvares and Rubio take another, and so does this study.
  - {name: cd4, value: CD4, transform: sqrt, fixed: time * prevOI, random: time}
event:
  time: Time
  status: death
  model: general_hazard
  baseline: lognormal
  covariates: prevOI
  association: [cd4.Intercept]
  time_scale_association: [cd4.time]
labels:
  cd4: square root of CD4 count
  event: death
  prevOI: {label: AIDS at entry, levels: {AIDS: "yes", noAIDS: "no"}}
priors:
  preset: alvares_rubio
variants:
  structure:
    m1: {}
    m2: {cd4.fixed: time + prevOI}
    m3: {cd4.fixed: time + prevOI, event.time_scale_association: []}
  event.baseline: [lognormal, gamma, power_generalised_weibull, generalised_gamma]
primary: m1-lognormal
comparison:
  bayes_factors: true
