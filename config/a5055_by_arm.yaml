name: a5055_by_arm
title: The two regimens of ACTG A5055, on viral load and CD4
seed: 2014
data:
  visits: dataset:a5055
  id: Subject
  time: day
  time_unit: day
  levels:
    arm: [1, 2]
markers:
  # The arms were randomised, so they differ in how the markers change and not in where they start.
  - name: cd4
    value: cd4
    standardise: true
    fixed: time + I(time ** 2) + time:arm
    random: time + I(time ** 2)
  - name: viral
    value: rna
    transform: log10
    lower_limit: 50
    mean: biexponential
    error: skew_t
    first_rate: cd4 + arm
    second_rate: arm
event:
  first_decrease: cd4 / cd8
  model: accelerated_failure_time
  covariates: arm
  association: [viral.log_rate1, viral.rate2, cd4.time]
labels:
  cd4: CD4 count (cells/mm³)
  viral: viral load (copies/mL)
  event: first fall of CD4/CD8
  arm: {levels: {1: regimen 1, 2: regimen 2}}
findings:
  published: {paper: huang_hu_dagne_2014, cd4: cd4, viral: viral}
treatment:
  column: arm
  reference: 1
  times: [28, 84, 168]
  margin: {mean(viral): 0.5, below_limit(viral): 0.1, mean(cd4): 50}
