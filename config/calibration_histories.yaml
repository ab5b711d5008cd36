# Simulation-based calibration of recurrences, states, and progression seen only at visits.
name: calibration_histories
title: Simulation-based calibration of event histories
seed: 2018
calibration: {count: 100, batch: 50}
sampler: {draws: 500}
data: {visits: simulated, id: patient, time: year, time_unit: year}
markers:
  - {name: y, value: y, random: "1"}
event:
  start: from_year
  time: to_year
  causes: {relapse: relapsed, death: died}
  recurrent: [relapse]
  clock: gap
  frailty: true
  model: proportional_hazards
  covariates: treated
  association: [value(y)]

# The parameters give one reference trial, which fixes whatever a fit would learn from its data.
simulation:
  subjects: 30
  covariates: {treated: bernoulli(0.5)}
  visits: {every: 0.5, jitter: 0.2, missed: 0.1}
  follow_up: 2.7
  not_at_risk: exponential(10)
  parameters:
    <<: &marker {y.Intercept: 0, y.time: 0.2, y.sd(Intercept): 0.8, y.sigma: 0.4}
    event.sd(frailty): 0.5
    event.relapse.Intercept: -0.5
    event.relapse.baseline.log_shape: 0
    event.relapse.treated: 0
    event.relapse.value(y): 0.2
    event.death.Intercept: -1.5
    event.death.baseline.log_shape: 0
    event.death.treated: 0
    event.death.value(y): 0.2
    event.death.frailty: 0.5

# Every replicate's parameters come from these, so they must give trials that could happen.
priors:
  parameters:
    y.Intercept: normal(0, 0.3)
    y.time: normal(0.2, 0.15)
    y.sd(Intercept): lognormal(-0.2, 0.3)
    y.sigma: lognormal(-0.9, 0.3)
    event.*.Intercept: normal(-0.6, 0.3)
    event.*death.Intercept: normal(-1.4, 0.3)
    event.*log_shape: normal(0, 0.2)
    event.*treated: normal(0, 0.4)
    event.*value(y): normal(0, 0.3)
    event.sd(frailty): half_normal(0.5)
    event.death.frailty: normal(0.5, 0.7)

variants:
  model:
    recurrent: {}
    reversible:
      event: &states
        start: from_year
        time: to_year
        state: state
        causes: {ill: fell_ill, death: died, well: recovered}
        clock: {well: gap}
        model: proportional_hazards
        covariates: {ill: treated}
        association: {death: [value(y)]}
      simulation.not_at_risk: null
      simulation.transitions: {well: [ill, death], ill: [death, well]}
      simulation.parameters:
        <<: &illness
          <<: *marker
          event.well.ill.Intercept: -0.5
          event.well.ill.baseline.log_shape: 0
          event.well.ill.treated: 0
          event.well.death.Intercept: -1.5
          event.well.death.baseline.log_shape: 0
          event.ill.death.Intercept: -1
          event.ill.death.baseline.log_shape: 0
        event.well.death.value(y): 0.2
        event.ill.death.value(y): 0.2
        event.ill.well.Intercept: -0.5
        event.ill.well.baseline.log_shape: 0
    between_visits:
      event:
        <<: *states
        causes: {ill: fell_ill, death: died}
        lower: last_clear
        clock: {ill.death: gap}
        association: {ill: [y.Intercept]}
      priors.parameters.event.well.ill.y.Intercept: normal(0, 0.5)
      simulation.not_at_risk: null
      simulation.transitions: {well: [ill, death], ill: [death]}
      simulation.parameters:
        <<: *illness
        event.well.ill.y.Intercept: 0.3
