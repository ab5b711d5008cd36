# The example of the R function JMstateModel (Ferrer et al. 2016), whose authors simulated the data.
name: illness_death
title: A marker's value and slope in an illness-death model
seed: 2016
data:
  visits: dataset:illness_death
  visits_table: data_long
  subjects: dataset:illness_death
  subjects_table: data_surv
  id: id
  time: times
  time_unit: year
markers:
  - name: y
    value: Y
    fixed: (time + I((1 + time) ** -1.2 - 1)) * X
    random: time + I((1 + time) ** -1.2 - 1)
event:
  time: t_State_2
  causes: {ill: State_1, death: State_2}
  times: {ill: t_State_1}
  model: proportional_hazards
  baseline: spline
  covariates: X
  association: [value(y), slope(y)]
labels:
  y: marker
  ill: illness
