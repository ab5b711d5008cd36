"""Saving figures: each as PNG and PDF, with its table and with the marks that it must bear."""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from jointdyn.assessment.tables import write_table
from jointdyn.figures.style import RED, panels, styled, undrawable, wrapped
from jointdyn.study.schema import Study

_LINE_INCHES = 0.16


class Sheet(ExitStack):
    """A context in which figures are drawn. `levels` tells the workflow what was written."""

    panels = staticmethod(panels)

    def __init__(self, out: Path, study: Study) -> None:
        super().__init__()
        self.out, self.study = out, study
        self.levels: dict[str, str] = {}

    def __enter__(self) -> Self:
        self.enter_context(styled())
        return self

    def save(
        self, name: str, figure: Figure, table: pd.DataFrame, *, patient_level: bool = False
    ) -> None:
        stem = self.out / "figures" / name
        write_table(table, Path(f"{stem}.csv"), self.study)
        save_pictures(figure, stem, marks(self.study, table))
        level = "patient_level" if patient_level else "aggregate"
        self.levels |= {f"figures/{name}.{suffix}": level for suffix in ("csv", "png", "pdf")}


def save_pictures(figure: Figure, stem: Path, notes: Sequence[str] = ()) -> None:
    """As PNG and PDF, with `notes` at the foot. Call it inside `styled`."""
    fonts = mpl.rcParams["font.family"]
    # A PDF embeds only TrueType fonts as type 42, and the usual CJK fonts are not.
    font_type = 3 if undrawable(figure, fonts[:1]) else 42
    if font_type == 3 and (missing := undrawable(figure, fonts)):
        note = (
            f"No font here has {len(missing)} of these labels' characters, such as "
            f"U+{ord(missing[0]):04X}, so they are boxes. Install a font that has (Noto Sans CJK "
            "for Chinese, Japanese or Korean; name any other in matplotlibrc's font.family), "
            "delete matplotlib's fontlist cache, and draw the figure again"
        )
        warnings.warn(f"{stem.name}: {note}.", stacklevel=2)
        notes = [*notes, note]
    _stamp(figure, notes)
    with warnings.catch_warnings(), mpl.rc_context({"pdf.fonttype": font_type}):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(f"{stem}.png", metadata={"Software": None})
        figure.set_layout_engine("none")  # laying out is half the cost, and once is enough
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


def marks(study: Study, table: pd.DataFrame) -> list[str]:
    found = ["SIMULATED DATA"] if study.data.is_simulated else []
    if "converged" in table:
        missed = table[table["converged"].eq(False)]
        failed = missed.get("status", pd.Series("", missed.index)) == "failed"
        for words, rows in (("† NOT CONVERGED", missed[~failed]), ("FAILED", missed[failed])):
            if len(rows):
                names = rows["fit" if "fit" in rows else "scenario"].unique()
                found.append(f"{words}: {', '.join(names)}")
    return found


def _stamp(figure: Figure, notes: Sequence[str]) -> None:
    if not notes:
        return
    text = wrapped(".  ".join(notes), int(12 * figure.get_figwidth()))
    strip = _LINE_INCHES * (text.count("\n") + 1.3)
    figure.set_figheight(figure.get_figheight() + strip)
    share = strip / figure.get_figheight()
    bottom = share
    if label := figure.get_supxlabel():
        # The layout would put a shared label at the very foot, whatever room it is told to leave.
        figure.supxlabel(label, y=share)
        bottom += 1.3 * _LINE_INCHES / figure.get_figheight()
    engine: Any = figure.get_layout_engine()
    engine.set(rect=(0, bottom, 1, 1 - bottom))
    figure.text(0.008, 0.1 * share, text, color=RED, fontsize=8, weight="bold", va="bottom")
