import warnings

import numpy as np
import pandas as pd
import pytest
from known_fit import LINEAR, study_of
from matplotlib import font_manager
from scipy import stats

from jointdyn.figures.parts import skew_densities
from jointdyn.figures.sheet import Sheet


def draw(out, table, title="plain", **options):
    with Sheet(out, study_of(LINEAR)) as sheet:
        figure, (axes,) = sheet.panels()
        axes.set_title(title)
        sheet.save("a.b", figure, table, **options)
    return sheet.levels, [text.get_text() for text in figure.texts]


def test_a_figure_is_saved_three_ways_with_its_marks(tmp_path):
    table = pd.DataFrame({"fit": ["a", "b", "c"], "converged": [True, False, False]})
    table["status"] = ["converged", "not converged", "failed"]
    levels, texts = draw(tmp_path, table, r"$\broken{$", patient_level=True)
    assert levels == {f"figures/a.b.{suffix}": "patient_level" for suffix in ("csv", "png", "pdf")}
    assert texts == ["SIMULATED DATA.  † NOT CONVERGED: b.  FAILED: c"]
    assert pd.read_csv(tmp_path / "figures/a.b.csv")["simulated"].all()


def test_the_same_figure_has_the_same_bytes(tmp_path):
    for name in "xy":
        levels, _ = draw(tmp_path / name, pd.DataFrame({"x": [1]}))
    assert all(
        (tmp_path / "x" / file).read_bytes() == (tmp_path / "y" / file).read_bytes()
        for file in levels
    )


@pytest.mark.skipif(
    "Noto Sans CJK JP" not in font_manager.get_font_names(), reason="Noto Sans CJK is not installed"
)
def test_cjk_labels_are_drawn_in_a_font_that_has_them(tmp_path):
    with warnings.catch_warnings(action="error"):
        _, texts = draw(tmp_path, pd.DataFrame({"x": [1]}), "对照组 プラセボ 위약")
    pdf = (tmp_path / "figures/a.b.pdf").read_bytes()
    assert texts == ["SIMULATED DATA"] and b"NotoSansCJK" in pdf and b"LastResort" not in pdf
    assert b"/FontFile2" not in pdf  # which would pass an OpenType font off as TrueType


def test_a_character_that_no_font_has_is_named_with_the_remedy(tmp_path):
    with pytest.warns(UserWarning, match=r"U\+10FF00.*Install a font") as given:
        _, [stamp] = draw(tmp_path, pd.DataFrame({"x": [1]}), "arm \U0010ff00")
    assert len(given) == 1 and "Install a font" in stamp.replace("\n", " ")


@pytest.mark.parametrize("delta", [-3, 0, 3])
def test_the_skew_laws_are_the_closed_forms_shifted_to_mean_zero(delta):
    table, scale = skew_densities().query(f"delta == {delta}"), np.hypot(1, delta)
    normal, heavy = (table[table["law"] == law] for law in ("skew_normal", "skew_t"))
    law = stats.skewnorm(delta, scale=scale)
    np.testing.assert_allclose(normal["density"], law.pdf(normal["error"] + law.mean()), atol=1e-8)
    z = (heavy["error"] + delta) / scale  # with 4 degrees of freedom, J is 1
    exact = 2 / scale * stats.t.pdf(z, 4) * stats.t.cdf(delta * z * np.sqrt(5 / (4 + z**2)), 5)
    np.testing.assert_allclose(heavy["density"], exact, atol=1e-5)
