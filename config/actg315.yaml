name: actg315
title: Viral dynamics, CD4 and the first decrease of CD4/CD8 in ACTG 315
seed: 315
data:
  visits: dataset:actg315
  id: patid
  time: day
  time_unit: day
markers:
  - name: cd4
    value: cd4
    standardise: true
    fixed: time + I(time ** 2)
    random: time + I(time ** 2)
  - name: viral
    # The column is already log10. Loads under 100 copies/mL are stored as log10(50).
    value: lgviral
    lower_limit: 2
    mean: biexponential
    first_rate: cd4
event:
  first_decrease: cd4 / cd8
  model: accelerated_failure_time
  association: [viral.log_rate1, viral.rate2, cd4.time]
labels:
  cd4: CD4 count (cells/mm³)
  viral: viral load (log10 copies/mL)
  event: first fall of CD4/CD8
findings:
  published: {paper: huang_hu_dagne_2014, cd4: cd4, viral: viral}
variants:
  viral.error: [normal, skew_normal, skew_t]
  event.law: [lognormal, dirichlet_process]
primary: skew_t-dirichlet_process
