import pandas as pd
import pytest
from repeated import repeated

from jointdyn.features.replicates.batches import Replicate, read_batches, run_batch
from jointdyn.features.replicates.design import settle
from jointdyn.features.replicates.fitting import write_batch
from jointdyn.features.replicates.validation import designs
from jointdyn.study.batches import Batched


def test_every_replicate_is_accounted_for(tmp_path):
    def replicate(number):
        return Replicate(number == 1, {"x": 1 / (number - 3)}, {"rows": pd.DataFrame({"y": [7]})})

    run_batch(replicate, 1, 3, tmp_path)
    found = ({"g/0001-0003": tmp_path}, Batched(count=6, batch=3), "g")
    outcomes = read_batches(*found)
    assert outcomes["replicate"].tolist() == [1, 2, 3, 4, 5, 6]
    assert outcomes["status"].tolist() == ["converged", "not converged", *["failed"] * 4]
    assert outcomes["error"][2].startswith("ZeroDivisionError")
    assert read_batches(*found, "rows").to_numpy().tolist() == [[1, 7], [2, 7]]


def test_a_fault_of_the_machine_is_not_kept_as_a_failed_fit(tmp_path):
    def replicate(number):
        raise MemoryError

    with pytest.raises(MemoryError):
        run_batch(replicate, 1, 2, tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_replicate_keeps_summaries_that_do_not_depend_on_its_batch(tmp_path):
    study = repeated()
    settle(designs(study)["n40"].source).save(tmp_path)
    write_batch(study, "main", tmp_path, 1, 2, tmp_path / "both")
    write_batch(study, "main", tmp_path, 2, 2, tmp_path / "alone")
    assert {file.name for file in (tmp_path / "both").iterdir()} == {
        "outcomes.csv",
        "estimates.csv",
    }
    both, alone = (pd.read_csv(tmp_path / name / "estimates.csv") for name in ("both", "alone"))
    first, second = (both[both["replicate"] == at].reset_index(drop=True) for at in (1, 2))
    assert second.equals(alone)
    assert first["truth"].equals(second["truth"]) and (first["q50"] != second["q50"]).all()
    assert ((both["q50"] - both["truth"]).abs() < 4 * both["sd"]).all()
    assert pd.read_csv(tmp_path / "both" / "outcomes.csv")["elpd_loo"].notna().all()
