"""Every stored posterior of another engine. With -s, it prints how far ours lies from each."""

import pytest
from agreement import REFERENCE, assert_agrees, distances, with_stans_priors

from jointdyn.data.prepare import prepare
from jointdyn.inference.fit import fit_model
from jointdyn.shipped import shipped
from jointdyn.study.load import load_study
from jointdyn.study.variants import fits


@pytest.mark.parametrize("reference", sorted(file.stem for file in REFERENCE.glob("*.*.csv")))
def test_the_posterior_agrees(reference):
    config, name = reference.split(".")
    study = with_stans_priors(fits(load_study(shipped(f"config/{config}.yaml")))[name])
    fit = fit_model(study, prepare(study), name, cores=2, compare=False)
    apart = distances(fit.summary, reference)[0]
    print(f"\n{reference}: {len(apart)} parameters; most SDs apart", apart.max().round(2).to_dict())
    assert fit.converged
    assert_agrees(fit.summary, reference)
