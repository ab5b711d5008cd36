"""From a page to Word, read back."""

import io
from pathlib import Path

from docx import Document

from jointdyn.report.word import tables_of, word_file

TABLE = """<figure><figcaption><b>Table 7.</b> {0}<span class="sources">data</span></figcaption>
<table><tr><th></th><th>n</th></tr><tr><td>a\x07</td><td>&lt; 1</td></tr></table></figure>"""


def test_no_text_is_lost_but_what_is_folded_away():
    page = "Loose <b>text</b>, kept.<p>One\n  two.</p>More.<details>Folded.</details>"
    page += str(tables_of(TABLE.format("Shown."), f"<p>No.</p><details>{TABLE}</details>"))
    document = Document(io.BytesIO(word_file("T\x00", page, Path())))
    texts = [paragraph.text for paragraph in document.paragraphs]
    assert texts == ["T\ufffd", "Loose text, kept.", "One two.", "More.", "Table 1. Shown."]
    assert [run.text for run in document.paragraphs[1].runs if run.bold] == ["text"]
    [table] = document.tables
    assert [cell.text for cell in table.rows[1].cells] == ["a\ufffd", "< 1"]
