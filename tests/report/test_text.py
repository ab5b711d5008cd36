import pytest

from jointdyn.report.maths import Maths
from jointdyn.report.text import (
    MINUS,
    code,
    interval,
    names,
    number,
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
        (7.05e-6, "7.05e-06"),
        (float("inf"), "∞"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text.replace("-", MINUS)


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ((0.797, 1.1, 1.57), "1.10 (0.80 to 1.57)"),
        ((0.0123, 1.1, 15.7), "1.100 (0.012 to 15.700)"),
        ((46.4, 186, float("inf")), "186 (46 to ∞)"),
        ((2e-9, 3e-8, 4e-7), "3.00e-08 (2.00e-09 to 4.00e-07)"),
    ],
)
def test_intervals(values, text):
    row = dict(zip(("q2.5", "q50", "q97.5"), values, strict=True))
    assert interval(row) == text.replace("-", MINUS)


def test_draws_never_show_certainty():
    assert [probability(p) for p in (1, 0.5, 0)] == ["> 0.999", "0.500", "< 0.001"]


def test_text_is_escaped_once_however_it_is_nested():
    page = paragraph("<i>{}</i> {}", "a<b", series([code("&"), "{0}"])) + names(["<", "b", "c"], 1)
    assert page == "<p><i>a&lt;b</i> <code>&amp;</code> and {0}</p><code>&lt;</code> and 2 more"


def test_a_users_word_is_neither_latex_nor_markup():
    maths = Maths()
    markup = maths.inline(maths.column(r"time:arm[\frac{<i>} WORD7]"))
    assert r"<mtext>arm[\frac{&lt;i&gt;} WORD7]</mtext>" in markup
