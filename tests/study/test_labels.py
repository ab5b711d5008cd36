"""Labels: how they are read, worded and refused."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from jointdyn.data.markers import TRANSFORMS
from jointdyn.errors import InputError
from jointdyn.figures.scales import recorded_ticks
from jointdyn.shipped import shipped
from jointdyn.study.labels import capital
from jointdyn.study.load import load_study
from jointdyn.study.parts import Marker
from jointdyn.study.shareable import shareable
from jointdyn.study.variants import fits


def labelled(**labels):
    return load_study(load_study(shipped("config/example.yaml")).model_dump() | {"labels": labels})


def test_names_in_words():
    study = labelled(
        height="unused",
        psa="PSA (ng/mL)",
        event="death (any cause)",
        age={"label": "age (at entry)", "unit": "years"},
        arm={"label": "treatment", "levels": {"active": "drug: 5 mg", "lower": "< 5 mg"}},
    )
    labels = fits(load_study(shareable(study, [study.event.status])))["main"].labels
    assert (labels.name("psa"), labels.unit("psa")) == ("PSA", "ng/mL")
    assert labels.modelled(study.markers[0]) == "log PSA (ng/mL)"
    assert labels.event() == "death (any cause)"
    assert labels.term("age") == "age (at entry)"
    assert labels.term("time:arm[active]") == "time \N{MULTIPLICATION SIGN} treatment: drug: 5 mg"
    assert labels.level("arm", "lower") == "< 5 mg"
    assert labels.term("ns(time, df=3)[1]") == "ns(time, df=3)[1]"
    terms = ["weight (in SDs)", "time²", "a random effect of site"]
    assert labels.terms("scale(weight) + I(time ** 2) + (1 | site)") == terms
    assert labels.term("site[a:b]") == "site: a:b"
    assert (labelled().labels.event(), labels.event("event.a_b")) == ("the event", "a b")
    kept = ["ddI", "eGFR", "p53", "β-blocker"]
    assert [*map(capital, ["tumour size", *kept])] == ["Tumour size", *kept]


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ({"agee": "age"}, "labels.agee: the study has no .* Did you mean 'age'"),
        ({"Psa": "x"}, "labels.Psa: .* Did you mean 'psa'"),
        ({"psa": "a\x00b"}, "labels.psa.label: it holds a character"),
        ({"psa": "a" * 81}, "labels.psa.label: give 1 to 80"),
        ({"psa": {"units": "mm"}}, "labels.psa.units: unknown key. Did you mean 'unit'"),
        ({"arm": {"levels": {"active": "A", "placebo": "A"}}}, "labels.arm: two levels"),
    ],
)
def test_faults_are_named(labels, words):
    with pytest.raises(InputError, match=words):
        labelled(**labels)


@pytest.mark.parametrize("transform", ["log", "log10", "sqrt"])
@pytest.mark.parametrize("ends", [(48, 61), (9, 58), (0.3, 40), (20, 3e6), (1e-9, 1e12)])
def test_each_tick_stands_at_the_recorded_value_that_it_shows(transform, ends):
    axes = Figure().subplots()
    axes.set_ylim(*TRANSFORMS[transform](ends))
    recorded_ticks(axes.yaxis, Marker(name="y", value="y", transform=transform))
    plain = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789", ",")
    shown = [label.get_text() for label in axes.get_yticklabels()]
    shown = [text.replace("\N{MULTIPLICATION SIGN}10", "e") for text in shown]
    shown = ["1e" + t[2:] if not t.isascii() and "e" not in t else t for t in shown]
    values = [float(text.translate(plain)) for text in shown]
    assert 2 <= len(values) <= 8
    np.testing.assert_allclose(TRANSFORMS[transform](values), axes.get_yticks(), atol=1e-9)
