from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_trial import counted

import jointdyn
from jointdyn.data.cautions import is_pile_up
from jointdyn.data.prepare import prepare, prepare_new
from jointdyn.errors import InputError
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.load import load_study

# 48 of its 128 loads equal the limit of 50, and are flagged in `cens`.
LOADS = pd.read_csv(Path(__file__).with_name("values-at-limit.csv")).assign(lod=50)
FLAGGED = {"censored_below": "cens == 1"}
DECAY = {"transform": "log10", "mean": "biexponential"}


def mapping(keys, **top):
    data = {"visits": "loads.csv", "id": "id", "time": "day", "time_unit": "day"}
    markers = [{"name": "viral", "value": "copies"} | keys]
    return {"name": "loads", "data": data, "markers": markers} | top


def checked(keys, table=LOADS, **top):
    return jointdyn.check(mapping(keys, **top), table)


def rows(keys, table=LOADS):
    return checked(keys, table).trial.measurements["viral"]


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("as_column", [False, True])
def test_a_pile_up_at_a_limit_is_refused_until_the_study_says_what_it_is(side, as_column):
    table = LOADS.assign(copies=-side * LOADS["copies"], lod=-side * 50)
    key, flag = ("lower_limit", "censored_below") if side < 0 else ("upper_limit", "censored_above")
    limit = {key: "lod" if as_column else -side * 50}
    with pytest.raises(InputError, match=f"48 of 128 values equal viral.{key}.*at_limit.*{flag}"):
        checked(limit, table)
    ways = [limit | {"at_limit": "censored"}, limit | {flag: "cens == 1"}, {flag: "cens"}]
    for keys in ways:
        pd.testing.assert_frame_equal(rows(keys, table), rows(ways[0], table))
        assert rows(keys, table)["censoring"].sum() == 48 * side
        assert not checked(keys, table).cautions
    measured = checked(limit | {"at_limit": "measured"}, table)
    assert not measured.trial.measurements["viral"]["censoring"].any() and not measured.cautions
    assert counted(measured.trial, "viral", "equal to a limit") == 48
    [caution] = checked({}, table).cautions
    assert f"{'lowest' if side < 0 else 'highest'} value: 48 of 128" in caution
    assert "50" not in caution


def test_limits_that_differ_by_row_and_single_precision_hide_no_pile_up():
    lod = np.linspace(0.1, 0.9, len(LOADS))
    copies = np.where(LOADS["cens"] == 1, lod.astype(np.float32), LOADS["copies"])
    table = LOADS.assign(lod=lod, copies=copies)
    with pytest.raises(InputError, match="48 of 128"):
        checked({"lower_limit": "lod"}, table)
    assert rows({"lower_limit": "lod", "at_limit": "censored"}, table)["censoring"].sum() == -48


def test_flags_do_not_settle_the_values_that_they_leave_unflagged():
    with pytest.raises(InputError, match="ambiguous"):
        checked({"lower_limit": 50, "censored_below": "cens == 1 and day < 100"})


def test_a_flagged_row_is_censored_at_its_value_or_at_a_limit_further_in():
    cells = [(400, 1), (20, 1), (None, 1), (70, None), (500, 2), (5000, 2), (80, 0), (None, 0)]
    table = pd.DataFrame(cells, columns=["copies", "cens"]).assign(id=[0] * 4 + [1] * 4)
    table["day"] = range(8)
    keys = FLAGGED | {"censored_above": "cens == 2", "lower_limit": 50, "upper_limit": 1000}
    assert rows(keys, table)["value"].tolist() == [400, 50, 50, 70, 500, 1000, 80]
    assert rows(keys, table)["censoring"].tolist() == [-1, -1, -1, 0, 1, 1, 0]
    halved = rows(keys | {"beyond_limit": "half_limit"}, table)
    assert halved["value"].tolist() == [200, 25, 25, 70, 500, 1000, 80]
    recorded = rows(keys | {"beyond_limit": "as_recorded"}, table)
    assert recorded["value"].tolist() == [400, 20, 50, 70, 500, 5000, 80]
    assert not (halved["censoring"].any() or recorded["censoring"].any())
    for changes, message in (
        ({"lower_limit": None}, "row 3 .*Give viral a lower_limit"),
        ({"censored_above": "cens > 0"}, "both under and over"),
        ({"censored_below": "blq == 1"}, "blq"),
    ):
        with pytest.raises(InputError, match=message):
            checked(keys | changes, table)


def test_a_flagged_zero_needs_a_limit_under_a_logarithm():
    table = LOADS.assign(copies=LOADS["copies"] * (1 - LOADS["cens"]))
    study = mapping(DECAY | FLAGGED)
    study["data"]["rules"] = {"outside_transform": "drop"}
    with pytest.raises(InputError, match="lower_limit over 0"):
        jointdyn.check(study, table)
    keys = DECAY | FLAGGED | {"lower_limit": 50}
    pd.testing.assert_frame_equal(rows(keys, table), rows(keys))


def test_the_keys_work_in_variants_and_scenarios():
    limit = DECAY | {"lower_limit": 50, "at_limit": "censored"}
    checked(limit, variants={"viral.at_limit": ["censored", "measured"]})
    checked(limit, scenarios={"flags": {"viral.at_limit": None, "viral.censored_below": "cens"}})
    with pytest.raises(InputError, match=r"silent.*ambiguous"):
        checked(limit, scenarios={"silent": {"viral.at_limit": None}})
    [caution] = checked(FLAGGED, scenarios={"plain": {"viral.censored_below": None}}).cautions
    assert "plain: The marker viral piles up" in caution


@pytest.mark.parametrize(
    "keys", [FLAGGED, {"lower_limit": 50, "at_limit": "censored"}, {"lower_limit": 50}]
)
def test_new_subjects_are_censored_as_the_fit_was_and_never_refused_for_a_pile_up(keys):
    new = prepare_new(load_study(mapping(DECAY | keys)), LOADS, scalings={}, kinds={})
    assert new.measurements["viral"]["censoring"].sum() == (
        0 if keys == {"lower_limit": 50} else -48
    )


@pytest.mark.parametrize("flags", [("cens == 1", "cens == 2"), ("seen == 0", "high")])
def test_a_simulated_trial_has_the_flags_that_its_study_reads(flags):
    keys = {"random": "1", "lower_limit": -1, "upper_limit": 1, "at_limit": "censored"}
    keys |= dict(zip(("censored_below", "censored_above"), flags, strict=True))
    values = {"Intercept": 0, "time": 0, "sigma": 1, "sd(Intercept)": 1}
    design = {"subjects": 30, "visits": {"times": [0, 1, 2]}, "follow_up": 3}
    design["parameters"] = {f"viral.{name}": value for name, value in values.items()}
    content = mapping(keys, simulation=design)
    content["data"]["visits"] = "simulated"
    study = load_study(content)
    table = simulate_trial(study).visits
    censoring = prepare(study, {"visits": table}).measurements["viral"]["censoring"]
    assert set(censoring) == {-1, 0, 1}
    for side, flag in zip((-1, 1), flags, strict=True):
        assert table.eval(flag).astype(bool).tolist() == (censoring == side).tolist()


def test_rounding_is_seldom_taken_for_a_pile_up_and_a_floor_seldom_missed():
    rng = np.random.default_rng(0)
    alarms, found = [], []
    for size, step in [(size, step) for size in (100, 1000) for step in (0.01, 0.1, 0.25)] * 40:
        values = np.round(rng.normal(1, 1, size) / step)
        alarms.append(is_pile_up(values[values >= 0]))
        found.append(is_pile_up(values.clip(0.5 // step) - 0.5 // step))
    assert np.mean(alarms) < 0.02 and np.mean(found) > 0.97


def test_raw_copies_are_not_taken_for_log10():
    decay = FLAGGED | {"mean": "biexponential"}
    with pytest.raises(InputError, match="transform: log10"):
        checked(decay)
    logged = LOADS.assign(copies=np.log10(LOADS["copies"]))
    assert not checked(decay, logged).cautions
    logged.loc[0, "copies"] = 19315
    assert "over 12 at 1 of its visits" in checked(decay, logged).cautions[0]
