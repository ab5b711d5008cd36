# The primary model of a5055.yaml, and what its conclusions lean on.
name: a5055_scenarios
title: What the conclusions on ACTG A5055 lean on
seed: 2014
data:
  visits: dataset:a5055
  id: Subject
  time: day
  time_unit: day
markers:
  - name: cd4
    value: cd4
    standardise: true
    fixed: time + I(time ** 2)
    random: time + I(time ** 2)
    courses: []
  - name: viral
    value: rna
    transform: log10
    lower_limit: 50
    mean: biexponential
    error: skew_t
    first_rate: cd4
event:
  first_decrease: cd4 / cd8
  model: accelerated_failure_time
  law: dirichlet_process
  association: [viral.log_rate1, viral.rate2, cd4.time]
labels:
  cd4: CD4 count (cells/mm³)
  viral: viral load (copies/mL)
  event: first fall of CD4/CD8
findings:
  published: {paper: huang_hu_dagne_2014, cd4: cd4, viral: viral}
scenarios:
  approach: [naive, two_step, separate]
  half_limit: {viral.beyond_limit: half_limit}
  as_recorded: {viral.beyond_limit: as_recorded}
  below_first_ratio: {event.decrease_from: first}
  confirmed_decrease: {event.decrease_from: confirmed}
  thinned_visits: {event.decrease_every: 2}
  permuted_ratios: {event.decrease_permuted: true}
  effects: [correlated]
  identity_link:
    viral.rate_link: identity
    event.association: [viral.rate1, viral.rate2, cd4.time]
  viral.tails: [visit]
  viral.knots: [2, 4]
  event.components: [8, 30]
