import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jointdyn.study.text import decode

WESTERN = "abcXYZ019 ,;\néèüößñãçÅ£µ€"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.text(st.characters(categories=["L", "N", "P", "S"])))
@example("Lalodaé-冀肌互胞")
def test_unicode_is_never_taken_for_another_encoding(encoding, cell):
    text = f"id,site\n1,{cell}\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.text(WESTERN))
def test_western_text_without_a_byte_order_mark(encoding, cell):
    text = f"id,site\n1,Zürich\n2,{cell}\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file(encoding):
    text = "# --------\n" + "1,Bern\n" * 50_000 + "2,Zürich\n"
    assert decode(text.encode(encoding)) == text


def test_a_named_encoding_is_any_of_pythons():
    for encoding in ("shift-jis", "KOI8_R", "utf-16-be", "utf8"):
        assert decode("id,день".encode(encoding), encoding) == "id,день"
    assert decode("id".encode("utf-8-sig"), "utf-8") == "id"
