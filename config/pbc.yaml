name: pbc
title: Bilirubin and transplant-free survival in primary biliary cirrhosis
seed: 1988
data:
  visits: dataset:pbc2
  id: id
  time: year
  time_unit: year
markers:
  - {name: bilirubin, value: serBilir, transform: log, fixed: time * sex, random: time}
event:
  time: years
  status: status != "alive"
  model: proportional_hazards
  baseline: spline
  covariates: sex
  association: [value(bilirubin)]
labels:
  bilirubin: bilirubin (mg/dL)
  event: death or transplant
prediction:
  landmarks: [2, 4, 6]
  horizons: [3]
  folds: 5
