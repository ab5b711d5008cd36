import pytest

from jointdyn.report.maths import Maths
from jointdyn.report.text import (
    BLANK,
    MINUS,
    code,
    interval,
    intervals,
    names,
    number,
    numbers,
    paragraph,
    probability,
    series,
)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.99996, "1.00"),
        (-0.012345, f"{MINUS}0.0123"),
        (12345.6, "12,346"),
        (7.05e-6, "0.00000705"),
        (7.05e-9, "7.05e-09"),
        (float("inf"), "∞"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text.replace("-", MINUS)


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ((0.797, 1.1, 1.57), "1.10 (0.80 to 1.57)"),
        ((0.512, 0.652, 0.831), "0.65 (0.51 to 0.83)"),
        ((1.0011, 1.0023, 1.0036), "1.0023 (1.0011 to 1.0036)"),
        ((0.0123, 1.1, 15.7), "1.10 (0.01 to 15.70)"),
        ((46.4, 186, float("inf")), "186 (46 to ∞)"),
        ((2e-9, 3e-8, 4e-8), "3.00e-08 (2.00e-09 to 4.00e-08)"),
    ],
)
def test_intervals(values, text):
    row = dict(zip(("q2.5", "q50", "q97.5"), values, strict=True))
    assert interval(row) == text.replace("-", MINUS)


def test_a_column_has_one_number_of_decimals_unless_its_sizes_differ_widely():
    assert numbers([12.34, 0.5, float("nan")]) == ["12.340", "0.500", BLANK]
    assert numbers([1234.5, 0.5]) == ["1,234", "0.500"]
    rows = [{"q2.5": 0.5, "q50": 0.7, "q97.5": 0.9}, {"q2.5": 8.1, "q50": 11, "q97.5": 15}]
    assert intervals(rows) == ["0.70 (0.50 to 0.90)", "11.00 (8.10 to 15.00)"]


def test_draws_never_show_certainty():
    assert [probability(p) for p in (1, 0.5, 0)] == ["> 0.999", "0.500", "< 0.001"]


def test_text_is_escaped_once_however_it_is_nested():
    page = paragraph("<i>{}</i> {}", "a<b", series([code("&"), "{0}"])) + names(["<", "b", "c"], 1)
    assert page == "<p><i>a&lt;b</i> <code>&amp;</code> and {0}</p><code>&lt;</code> and 2 more"


def test_a_users_word_is_neither_latex_nor_markup():
    maths = Maths()
    markup = maths.inline(maths.column(r"time:arm[\frac{<i>} WORD7]"))
    assert r"<mtext>arm[\frac{&lt;i&gt;} WORD7]</mtext>" in markup
