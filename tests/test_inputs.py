"""What `jointdyn.run` saves of a study that was given from Python."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_trial import CSV, mapping, typed_visits

import jointdyn
from jointdyn.inputs import save_inputs
from jointdyn.study.variants import fits

FOLDER = Path("inputs/small")
CASTS = [
    *(
        lambda x, dtype=dtype: x.astype(dtype)
        for dtype in ("int16", "uint64", "Int64", "float32", "Float64", "int64[pyarrow]", object)
    ),
    lambda x: x.astype(str),
    lambda x: x.astype(str).astype(object),
    lambda x: x.astype("category"),
    lambda x: x.astype(float).astype("category"),
    lambda x: x.astype(pd.CategoricalDtype([-1, *sorted(set(x), reverse=True)], ordered=True)),
    lambda x: x.astype(pd.SparseDtype(float)),
    lambda x: x.map(Decimal),
    lambda x: x.map(lambda cell: str(cell) if cell % 2 else cell),
]
OWN_CASTS = {
    "id": [lambda x: x + 2**60, lambda x: x.map("{:04}".format)],
    "day": [lambda x: pd.to_timedelta(x, unit="D")],
    "ecog": [lambda x: x > 0],
    "died": [lambda x: x.astype(bool), lambda x: x.astype("boolean")],
}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(frame, **changes):
    return save_inputs(jointdyn.load_study(mapping(**changes)), {"visits": frame}, FOLDER)


@pytest.mark.parametrize("seed", range(30))
def test_a_frame_of_any_types_is_prepared_as_its_saved_copy_is(seed):
    rng, subject = np.random.default_rng(seed), np.repeat(np.arange(12), 3)
    columns = {"id": subject + 8, "day": np.tile([0, 7, 30], 12), "y": rng.permutation(36)}
    columns |= {"ecog": subject % 3, "end": 31 + subject, "died": subject % 4 // 3 ^ 1}
    frame = pd.DataFrame(columns)
    for name in frame:
        casts = CASTS + 2 * OWN_CASTS.get(name, [])
        frame[name] = casts[rng.integers(len(casts))](frame[name])
    frame = frame.set_index("id") if seed % 3 == 0 else frame
    stated = mapping(event={"covariates": "ecog", "association": []})
    study = jointdyn.load_study(stated | {"markers": [{"name": "y", "value": "y"}]})
    given = jointdyn.check(study, frame)
    saved = jointdyn.check(save_inputs(study, {"visits": frame}, FOLDER))
    assert saved.digest == given.digest
    pd.testing.assert_frame_equal(saved.trial.covariates, given.trial.covariates)


def test_a_column_that_only_has_levels_is_saved_too():
    frame = typed_visits().assign(spare="a")
    assert len(jointdyn.check(save(frame, data={"levels": {"spare": ["a"]}})).trial) == 5


def test_every_variant_finds_its_file_and_keeps_its_name():
    for name in ("a.csv", "b.csv"):
        Path(name).write_text(CSV, encoding="utf-8")
    stated = mapping(data={"visits": "a.csv"}, variants={"data.visits": ["a.csv", "b.csv"]})
    saved = jointdyn.check(save_inputs(jointdyn.load_study(stated), {}, FOLDER)).study
    found = {name: fit.data.visits for name, fit in fits(saved).items()}
    assert found == {"a.csv": "../../a.csv", "b.csv": "../../b.csv"}


def test_its_own_files_are_replaced():
    save(typed_visits())
    study = save(typed_visits()[:-1], seed=5)
    assert jointdyn.load_study(study).seed == 5
    assert len(pd.read_parquet(FOLDER / "visits.parquet")) == 10


@pytest.mark.parametrize("name", ["study.yaml", "visits.parquet"])
@pytest.mark.parametrize("ran_before", [False, True])
def test_a_file_that_the_user_wrote_or_edited_is_kept(name, ran_before):
    FOLDER.mkdir(parents=True)
    if ran_before:
        save(typed_visits())
    with (FOLDER / name).open("a") as file:
        file.write("# mine\n")
    before = {path: path.read_bytes() for path in FOLDER.iterdir()}
    with pytest.raises(jointdyn.InputError, match=f"{name} is not as .* another `name`"):
        jointdyn.run(mapping(seed=5), typed_visits(), options=["--dry-run"])
    assert {path: path.read_bytes() for path in FOLDER.iterdir()} == before
