# Gonzalez et al. (2005), as the R package frailtypack has it.
name: readmission
title: Readmissions and death after surgery for colorectal cancer
seed: 2005
data:
  episodes: dataset:readmission
  id: id
  time_unit: day
event:
  start: t.start
  time: t.stop
  causes: {readmission: event == 1, death: death == 1}
  recurrent: [readmission]
  frailty: true
  model: proportional_hazards
  baseline: piecewise
  knots: 7
  covariates: chemo + sex + dukes
treatment:  # Chemotherapy was not randomised.
  column: chemo
  reference: NonTreated
  times: [365, 1095]
labels:
  chemo: {label: chemotherapy, levels: {Treated: treated, NonTreated: untreated}}
  dukes: Dukes stage
variants:
  event.clock: [gap, calendar]
