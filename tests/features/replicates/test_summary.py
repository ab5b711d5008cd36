"""From batches of made-up replicates, whose answers are known, to the report."""

import re
from functools import partial

import pandas as pd
import pytest
from known_fit import provenance_of
from repeated import repeated

from jointdyn.features.replicates.batches import Replicate, run_batch
from jointdyn.features.replicates.design import Settled
from jointdyn.features.replicates.figures import write_figures
from jointdyn.features.replicates.summary import write_summary
from jointdyn.features.replicates.validation import designs
from jointdyn.report.render import write_report

MODELS = {"true": {}, "rival": {"score.error": "student_t"}, "apart": {"score.transform": "log"}}
STUDY = repeated({"variants": {"model": MODELS}}, count=20, batch=10)


def made_up(fit, number):
    """`true` fails on 1 and misses on 2. `rival` is biased, and has the better elpd from 16."""
    if (fit, number) == ("true", 1):
        raise ValueError("<b>no events</b>")
    converged = (fit, number) != ("true", 2)
    median = 0.1 * (-1) ** number + (5 if fit == "rival" or not converged else 0)
    row = {"estimand": "score.time", "truth": 0, "sd": 0.5, "q50": median}
    row |= {"q2.5": median - 1, "q97.5": median + 1}
    elpd = {"true": 0, "rival": number - 15.5, "apart": 99}[fit]
    facts = {"data": f"{number}{'b' if fit == 'apart' else 'a'}", "share_censored": 0.25}
    facts |= {"elpd_loo": elpd, "dic_marginal": -2 * elpd, "unreliable": 0}
    facts |= {"max_r_hat": 1.2, "min_ess_bulk": 50, "min_ess_tail": 60, "divergences": 0}
    return Replicate(converged, facts, {"estimates": pd.DataFrame([row])})


def summarised(results, replicate=made_up):
    Settled(designs(STUDY)["n40"].source, {"age": 0.0}, []).save(results)
    batches = {}
    for fit in MODELS:
        for label, numbers in STUDY.replicates.batches(f"n40/{fit}").items():
            batches[label] = results / label
            run_batch(partial(replicate, fit), numbers[0], numbers[-1], batches[label])
    del batches["n40/apart/0011-0020"]
    write_summary(STUDY, {"n40": results}, batches, results)
    write_figures(STUDY, results, results)
    write_report(STUDY, results, provenance_of(results), results)
    return results


def words(results):
    return re.sub(r"<[^>]+>", "", (results / "report.html").read_text())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return summarised(tmp_path_factory.mktemp("summary"))


def table(results, name, *index):
    return pd.read_csv(results / "tables" / f"{name}.csv", dtype={"fit": str}, index_col=index)


def test_unconverged_failed_and_lost_fits_are_counted(results):
    counts = table(results, "convergence", "fit", "status")["number"]
    assert counts.tolist() == [18, 1, 1, 20, 0, 0, 10, 0, 10]
    assert "Of 60 fits, 48 converged, 1 did not, and 11 failed" in words(results)
    assert "25%trueage" in words(results)  # the fit named "true" is no truth value
    assert "ValueError: &lt;b&gt;no events" in words(results)


def test_measures_are_given_with_and_without_the_unconverged(results):
    rows = table(results, "performance", "fit", "among")[["replicates", "coverage", "bias"]]
    assert rows.loc["true", "converged"].tolist() == pytest.approx([18, 1, 0])
    assert rows.loc["true", "finished"].tolist() == pytest.approx([19, 18 / 19, 5.1 / 19])
    assert "score.time in true on n40, from 100% to 95%" in words(results)


def test_criteria_choose_among_fits_of_the_same_data(results):
    rows = table(results, "selection", "among", "criterion", "fit").sort_index()
    for criterion in ("elpd_loo", "dic_marginal"):
        assert rows["picked"]["converged", criterion].to_dict() == {"true": 13, "rival": 5}
        assert rows["picked"]["finished", criterion].to_dict() == {"true": 14, "rival": 5}
    assert "DIC picks true in 72% (47 to 90)" in words(results)
    assert "for want of results: apart" in words(results)


def test_a_shortfall_is_put_down_to_its_cause(results):
    text = words(results)
    assert re.search(r"true on n40, in 18 .* clearly short for none", text)
    assert re.search(r"rival on n40, in 20 .* clearly short for score\.time", text)
    assert "100% (83 to 100)bias" in text
    assert all(
        (results / "figures" / f"{name}.png").exists()
        for name in ("convergence", "performance-n40", "selection")
    )


def test_a_study_whose_fits_all_fail_says_so(tmp_path):
    text = words(summarised(tmp_path, lambda fit, number: 1 / 0))
    assert "0 converged, 0 did not, and 60 failed" in text
    assert "coverage averages" not in text
