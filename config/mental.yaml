# A trial with a column for each visit, as the R package joineR has it. The event is dropout for a
# reason that was thought to be related to mental state, so the score is the outcome. The package's
# manual speaks of two arms, but the file has three, and does not say which is which.
name: mental
title: Three treatments for chronic mental illness, on a mental-state score
seed: 2000
data:
  visits: dataset:mental
  wide:
    score: [Y.t0, Y.t1, Y.t2, Y.t4, Y.t6, Y.t8]
    week: [0, 1, 2, 4, 6, 8]
  id: id
  time: week
  time_unit: week
  levels: {treat: [1, 2, 3]}
markers:
  - {name: score, value: score, fixed: C(time) * treat, random: time}
event:
  time: surv.time
  status: cens.ind == 1
  model: proportional_hazards
  covariates: treat
  association: [value(score)]
labels:
  score: mental-state score
  event: informative dropout
  treat: treatment
treatment:
  column: treat
  reference: 1
  times: [4, 8]
  primary_quantity: mean(score)
  primary_time: 8
  tipping: {shift: score, by: [5, 10, 15, 20, 25, 30]}
scenarios:
  approach: [separate]
  score.error: [student_t]
