name: a5055
title: Viral dynamics, CD4 and the first decrease of CD4/CD8 in ACTG A5055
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
  - name: viral
    value: rna
    transform: log10
    lower_limit: 50
    mean: biexponential
    first_rate: cd4
event:
  first_decrease: cd4 / cd8
  model: accelerated_failure_time
  association: [viral.log_rate1, viral.rate2, cd4.time]
labels:
  cd4: CD4 count (cells/mm³)
  viral: viral load (copies/mL)
  event: first fall of CD4/CD8
findings:
  published: {paper: huang_hu_dagne_2014, cd4: cd4, viral: viral}
variants:
  viral.error: [normal, skew_normal, skew_t]
  event.law: [lognormal, dirichlet_process]
primary: skew_t-dirichlet_process
