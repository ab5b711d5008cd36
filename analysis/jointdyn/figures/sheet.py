"""How every figure looks, and saving it as PNG and PDF with its table and its marks."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, Self

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font, get_font_names
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from numpy.typing import ArrayLike

from jointdyn.assessment.tables import write_table
from jointdyn.study.schema import Study

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN = COLOURS[:3]
INK, GREY = "#222222", "#8A8A8A"
WIDTH = 8.0

# matplotlib takes each character from the first of these that has it.
_FONTS = (
    "DejaVu Sans",
    *(f"Noto Sans {script}" for script in ("CJK JP", "Thai", "Devanagari", "Bengali", "Tamil")),
    *("WenQuanYi Zen Hei", "Droid Sans Fallback", "Arial Unicode MS", "Hiragino Sans"),
    *("Microsoft YaHei", "Malgun Gothic"),
)
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a "$" in a user's label is a dollar
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "figure.labelsize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.4,
    "savefig.dpi": 150,
}
_LINE_INCHES = 0.16


def styled() -> AbstractContextManager[None]:
    """Make and save figures inside this."""
    installed = get_font_names()
    fonts = dict.fromkeys([*_FONTS, *mpl.rcParams["font.family"]])
    return mpl.rc_context(_STYLE | {"font.family": [font for font in fonts if font in installed]})


def undrawable(figure: Figure, families: list[str]) -> list[str]:
    """The characters in the figure's text that none of these fonts has."""
    missing = set("".join(text.get_text() for text in figure.findobj(Text))) - {"\n"}
    for family in families:
        font = get_font(findfont(FontProperties(family=[family])))
        missing = {character for character in missing if not font.get_char_index(ord(character))}
    return sorted(missing)


class StyledFigure(Figure):
    """It keeps its look wherever it is drawn later, and shows itself in a notebook."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png", dpi=110)
        return picture.getvalue()


def panels(
    count: int = 1, columns: int = 3, height: float = 2.6, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`height` is one row's, in inches. `shared` may hold `sharex` and `sharey`."""
    columns = min(columns, count)
    rows = -(-count // columns)
    width = WIDTH if columns > 1 else 0.8 * WIDTH
    figure = StyledFigure(figsize=(width, rows * height + 0.6), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for panel in axes:
        panel.locator_params(steps=[1, 2, 5, 10])
    for at in range(count, len(axes)):
        axes[at].remove()
        axes[at - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def band(
    axes: Axes, x: ArrayLike, table: pd.DataFrame, colour: str = BLUE, label: str | None = None
) -> None:
    """A median with its 95% interval."""
    axes.fill_between(x, table["q2.5"], table["q97.5"], color=colour, alpha=0.2, linewidth=0)
    axes.plot(x, table["q50"], color=colour, label=label)


def legend(figure: Figure, columns: int = 4) -> None:
    """One key, above the panels, for everything that has a label."""
    found = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(found.values(), found.keys(), loc="outside upper center", ncols=columns)


def wrapped(text: str, width: int = 34) -> str:
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())


def fit_label(rows: pd.DataFrame) -> str:
    """The name of the fit that these rows come from, marked if it did not converge."""
    return rows["fit"].iloc[0] + ("" if rows["converged"].all() else " †")


def time_label(study: Study) -> str:
    return f"Time ({study.data.time_unit}s)"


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


class Gallery(Sheet):
    """A sheet that keeps its figures, with their marks, and writes nothing."""

    def __init__(self, study: Study) -> None:
        super().__init__(Path(), study)
        self.figures: dict[str, Figure] = {}

    def save(
        self, name: str, figure: Figure, table: pd.DataFrame, *, patient_level: bool = False
    ) -> None:
        _stamp(figure, marks(self.study, table))
        self.figures[name] = figure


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
                names = ", ".join(rows.get("fit", rows.get("scenario", pd.Series())).unique())
                found.append(f"{words}: {names}" if names else words)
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
