# A trial like OAK, at its estimates, for fit_growth.py. The fit has the default priors.
name: tumours
data: {visits: simulated, id: patient, time: year, time_unit: year}
markers:
  - name: sld
    value: sld
    transform: log
    lower_limit: 5
    mean: stein_fojo
    parameters: {shrink: {fixed: arm}, growth: {fixed: arm}}
event:
  time: followed
  status: died
  model: proportional_hazards
  covariates: ecog
  association: [value(sld.log_growth)]
simulation:
  subjects: 700
  covariates: {arm: {levels: {control: 1, new: 1}}, ecog: bernoulli(0.6)}
  visits: {times: [0.12, 0.23, 0.35, 0.46, 0.58, 0.69, 0.86], jitter: 0.2, missed: 0.25}
  follow_up: 2
  parameters:
    sld.log_size0: 3.74
    sld.log_shrink: -0.47
    sld.log_growth: -0.91
    sld.log_shrink:arm[new]: -0.52
    sld.log_growth:arm[new]: 0
    sld.sd(log_size0): 0.53
    sld.sd(log_shrink): 1.23
    sld.sd(log_growth): 0.88
    sld.sigma: 0.13
    event.Intercept: -0.68
    event.baseline.log_shape: 0.52
    event.ecog: 0.63
    event.value(sld.log_growth): 0.49
