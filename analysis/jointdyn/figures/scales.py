"""Axes that hold a marker's transformed values, and are read in its recorded units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Locator, MaxNLocator

from jointdyn.data.markers import TRANSFORMS, untransformed
from jointdyn.figures.sheet import wrapped
from jointdyn.study.labels import capital
from jointdyn.study.parts import Marker
from jointdyn.study.schema import Study

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SPACING = {"log": "log", "log10": "log", "sqrt": "square-root"}


def marker_axis(axis: Axis, study: Study, marker: Marker, lead: str = "", width: int = 36) -> None:
    """Tick and name an axis. `lead` is a word such as "Observed"."""
    recorded_ticks(axis, marker)
    axis.set_label_text(wrapped(axis_label(study, marker, lead), width))


def axis_label(study: Study, marker: Marker, lead: str = "") -> str:
    named = f"{lead} {study.labels.with_unit(marker.name)}".lstrip()
    spacing = _SPACING.get(marker.transform)
    return capital(named) + (f", {spacing}\N{NO-BREAK SPACE}scale" if spacing else "")


def recorded_ticks(axis: Axis, marker: Marker) -> None:
    if marker.transform != "identity":
        axis.set_major_locator(_RoundValues(marker))
        axis.set_major_formatter(lambda at, _: _short(float(untransformed(marker, np.array(at)))))


def _short(value: float) -> str:
    if value == 0 or 1e-4 <= value < 999_999:
        return f"{value:,.6g}"
    digits, _, power = f"{value:.3e}".partition("e")
    factor = "" if float(digits) == 1 else f"{float(digits):g}\N{MULTIPLICATION SIGN}"
    return f"{factor}10{str(int(power)).translate(_SUPERSCRIPTS)}"


class _RoundValues(Locator):
    def __init__(self, marker: Marker) -> None:
        self.marker = marker

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        most = int(np.clip(axis.get_tick_space() * (0.8 if axis.axis_name == "x" else 1), 3, 8))
        is_log = self.marker.transform != "sqrt"
        ends = np.sort(axis.get_view_interval())
        low, high = untransformed(self.marker, ends.clip(-300, 300) if is_log else ends)
        values = np.array(MaxNLocator(most - 1, steps=[1, 2, 5, 10]).tick_values(low, high))
        if is_log and high > 6 * low:
            powers = np.arange(np.floor(np.log10(low)), np.log10(high))
            for steps in ([1, 2, 5], [1, 3], [1]):
                values = np.outer(10**powers, steps).ravel()
                if len(values := values[(low <= values) & (values <= high)]) <= most:
                    break
            values = values[:: -(-len(values) // most) or 1]
        return list(TRANSFORMS[self.marker.transform](values[(low <= values) & (values <= high)]))
