import csv

import pandas as pd
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jointdyn.assessment.tables import read_table
from jointdyn.data.export import export_csv

TEXT = st.text("'=+-@;\t\n \"a1\uff1d低", min_size=1, max_size=6).filter(str.strip)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(TEXT, min_size=1, max_size=20))
@example(["+ drug", "-ve", "'-ve", "''=1", "-5", "'-5", "a;=1", "a;'=1", " \t=x", "'quoted'"])
def test_guarded_text_reads_back_as_it_was_written(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "guarded.csv"
    export_csv(pd.DataFrame({"arm": texts, "=" + texts[0]: -1.5}), path)
    table = read_table(path)
    assert table.to_dict("list") == {"arm": texts, "=" + texts[0]: [-1.5] * len(texts)}
    with path.open(newline="", encoding="utf-8") as stream:
        assert not any(cell.startswith(("=", "@")) for row in csv.reader(stream) for cell in row)


def test_reading_leaves_blanks_and_truth_values_alone(tmp_path):
    frame = pd.DataFrame({"arm": [None, None], "sure": [True, None], "note": ["-a", None]})
    export_csv(frame, tmp_path / "t.csv")
    table = read_table(tmp_path / "t.csv")
    assert table["arm"].dtype == "str" and table["sure"][0] is True and table["note"][0] == "-a"
    assert table.isna().sum().tolist() == [2, 1, 1]
