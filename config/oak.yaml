# Tumour growth and death in 203 subjects of the OAK lung cancer trial, as the R package jmpost has
# them. Sizes and deaths were linked by approximate matching of two anonymised supplements, so this
# study tests software and is no evidence about the trial.
name: oak
title: Three tumour curves and death in OAK (a test of software, and no evidence about the trial)
seed: 2017
data:
  visits: dataset:oak_sizes
  subjects: dataset:oak_survival
  id: id
  time: year
  time_unit: year
  levels: {arm: [Docetaxel, MPDL3280A]}
markers:
  - name: sld
    value: sld
    transform: log
    lower_limit: 5
    at_limit: measured
    mean: stein_fojo
    parameters:
      shrink: {fixed: arm}
      growth: {fixed: arm}
      # All subjects share these: with about five scans each, a fourth effect is very slow to converge.
      sensitive: {random: false}
      resistance: {random: false}
event:
  time: os_time
  status: os_event
  model: proportional_hazards
  covariates: arm + ecog
  association: [value(sld.log_growth)]
labels:
  sld: tumour size (mm)
  event: death
  arm: {label: treatment, levels: {Docetaxel: docetaxel, MPDL3280A: atezolizumab}}
  ecog: ECOG performance status
treatment:
  column: arm
  reference: Docetaxel
  times: [0.5, 1, 1.5, 2]
  mediation: true
variants:
  sld.mean: [stein_fojo, generalised_stein_fojo, claret]
