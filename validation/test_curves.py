"""Nonlinear means on public trials. With -s, it prints what it compared.

OAK's sizes and deaths were linked by approximate matching. It tests software, and is no evidence
about the trial.
"""

import numpy as np
import pytest
import rdata
import yaml
from agreement import REFERENCE, assert_agrees, distances
from designs import shipped_study
from manual import blocks

import jointdyn
from jointdyn.data.sources import DATASETS, RawFile, locate
from jointdyn.errors import InputError

FRAILTYPACK = "cran/frailtypack/44379eb6283166f39be814b9fe733ce22362cc4a"
COLORECTAL = {
    "colorectalLongi": "b356202fc0c9e8c77ae7faadfc796f5abf643d769035669dba9ee8c0b334b2ff",
    "colorectal": "65cd6fd5a97cbaab6742ceda6df32ba92c12ed5dba4a793526ca6bc05ef8966c",
}


def located(file):
    try:
        return locate(file)
    except InputError as error:
        pytest.skip(f"public data are unavailable: {error}")


def fitted(study, **options):
    fit = jointdyn.fit(study, cores=1, compare=False, **options)
    keys = ("max_r_hat", "min_ess_bulk", "divergences")
    print({key: fit.diagnostics[key] for key in keys}, fit.diagnostics["attempts"][-1]["draws"])
    assert fit.converged
    return fit


def test_oak_agrees_with_stan():
    located(DATASETS["oak_sizes"])
    summary = fitted(REFERENCE / "oak.yaml").summary
    print("most SDs apart", distances(summary, "oak")[0].max().round(2).to_dict())
    assert_agrees(summary, "oak")


def test_oak_in_days_and_centimetres_has_the_same_posterior():
    located(DATASETS["oak_sizes"])
    study = shipped_study("oak")
    first = fitted(study).summary.set_index("parameter")
    study["data"] |= {"time": "year * 365.25", "time_unit": "day"}
    study["event"] |= {"time": "os_time * 365.25"}
    study["markers"][0] |= {"value": "sld / 10", "lower_limit": 0.5}
    second = fitted(study).summary.set_index("parameter").drop("event.Intercept")
    second.loc["sld.log_size0", "mean"] += np.log(10)
    second.loc[["sld.log_shrink", "sld.log_growth"], "mean"] += np.log(365.25)
    apart = ((second["mean"] - first["mean"]) / first["sd"]).dropna().abs()
    print("most SDs apart", apart.max().round(2))
    assert len(apart) == 15
    assert apart.max() < 0.2


def test_theophylline_agrees_with_nlmixr2():
    """Its README's SAEM fit, as estimate and standard error. It gives none for sigma."""
    located(DATASETS["theophylline"])
    [text] = (text for text in blocks("curves.md", "yaml") if "theophylline" in text)
    ours = fitted(yaml.safe_load(text)).summary.set_index("parameter")
    published = {
        "drug.log_absorption": (0.454, 0.196),
        "drug.log_clearance": (1.02, 0.085),
        "drug.log_volume": (3.45, 0.045),
        "drug.sigma": (0.693, ours.loc["drug.sigma", "sd"]),
    }
    print(ours.loc[[*published], ["mean", "sd"]].round(3))
    for name, (estimate, error) in published.items():
        assert abs(ours.loc[name, "mean"] - estimate) < error / 2


@pytest.mark.filterwarnings("ignore:Unknown encoding")
@pytest.mark.parametrize("transform", ["log", "identity"])
def test_a_colorectal_trial_converges_on_default_priors(transform):
    """150 subjects of FFCD 2000-05 (Ducreux et al., 2011), from the R package frailtypack."""
    tables = []
    for name, digest in COLORECTAL.items():
        url = f"https://raw.githubusercontent.com/{FRAILTYPACK}/data/{name}.rda"
        tables.append(rdata.read_rda(located(RawFile(f"{name}.rda", None, url, digest)))[name])
    sizes, episodes = tables
    # Undoing a Box-Cox transform gives centimetres. A complete response is under any lesion's size.
    sizes["size"] = ((0.3 * sizes["tumor.size"] + 1).abs() ** (1 / 0.3)).round(6)
    marker = {"name": "sld", "value": "size", "transform": transform, "mean": "stein_fojo"}
    marker |= {"lower_limit": 0.5, "at_limit": "measured"}
    marker["parameters"] = {"shrink": {"fixed": "treatment"}, "growth": {"fixed": "treatment"}}
    event = {"time": "time1", "status": "state", "model": "proportional_hazards"}
    study = {
        "name": "colorectal",
        "data": {"id": "id", "time": "year", "time_unit": "year", "rules": {"after_event": "drop"}},
        "markers": [marker],
        "event": event | {"association": ["value(sld.log_growth)"]},
    }
    last = episodes.groupby("id").last().reset_index()[["id", "time1", "state"]]
    fitted(study, visits=sizes, subjects=last)


DRUG_AND_EFFECT = """
name: drug_and_effect
data: {visits: simulated, id: id, time: hour, time_unit: hour}
markers:
  - {name: drug, value: drug, mean: one_compartment, dose: "300", effects: independent}
  - name: effect
    value: effect
    mean: emax
    exposure: drug
    parameters: {e50: {random: false}, emax: {fixed: arm}}
event:
  time: end
  status: stopped
  model: accelerated_failure_time
  association: [value(drug.log_clearance), effect.emax]
simulation:
  subjects: 60
  covariates: {arm: {levels: {a: 1, b: 1}}}
  visits: {times: [0.25, 0.5, 1, 2, 4, 8, 12, 24]}
  follow_up: 48
  parameters:
    {drug.log_absorption: 0.4, drug.log_clearance: 1, drug.log_volume: 3.4, drug.sigma: 0.5,
     drug.sd(log_absorption): 0.5, drug.sd(log_clearance): 0.3, drug.sd(log_volume): 0.2,
     effect.e0: 100, effect.emax: -40, 'effect.emax:arm[b]': 10, effect.log_e50: 1.2,
     effect.sd(e0): 10, effect.sd(emax): 8, effect.sigma: 3,
     event.Intercept: 2.4, event.sigma: 0.5, event.value(drug.log_clearance): 1,
     event.effect.emax: 0.2}
"""


@pytest.mark.parametrize("approach", ["joint", "two_step"])
def test_a_drug_and_its_effect_are_recovered_on_default_priors(approach):
    study = yaml.safe_load(DRUG_AND_EFFECT)
    simulated = jointdyn.simulate(study)
    summary = fitted(study | {"approach": approach}, visits=simulated.visits).summary
    both = summary.merge(simulated.truth).dropna(subset="truth").set_index("parameter")
    apart = (both["mean"] - both["truth"]) / both["sd"]
    print(apart.round(1).to_dict())
    assert "event.value(drug.log_clearance)" in apart
    assert apart.abs().max() < 3.5
