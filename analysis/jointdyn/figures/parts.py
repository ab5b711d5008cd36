"""Figures that one mean or family calls for: decay rates, and the skew error laws."""

import numpy as np
import pandas as pd

from jointdyn.assessment.tables import stack
from jointdyn.figures.sheet import BLUE, GREY, INK, RED, Sheet, band, legend, time_label, wrapped
from jointdyn.model.tensors import numeric
from jointdyn.study.labels import capital
from jointdyn.study.parts import Marker

_KINDS = {"average": ("average since time 0", BLUE), "instantaneous": ("instantaneous", RED)}
_TITLES = {"skew_t": "Skew-t, 4 degrees of freedom", "skew_normal": "Skew-normal"}
_DELTAS = {-3: (BLUE, "--"), 0: (INK, "-"), 3: (RED, "-.")}


def decay_rates(sheet: Sheet, name: str, markers: list[Marker], table: pd.DataFrame) -> None:
    labels = {
        marker.name: wrapped(capital(sheet.study.labels.modelled(marker))) for marker in markers
    }
    labels["time"] = time_label(sheet.study)
    ordered = table.sort_values("against", key=lambda against: against == "time", kind="stable")
    groups = ordered.groupby(["against", "phase"], sort=False)
    figure, panels = sheet.panels(len(groups), 3, 2.7)
    for axes, ((against, phase), rows) in zip(panels, groups, strict=True):
        for kind, curve in rows.groupby("kind", sort=False):
            label, colour = _KINDS[str(kind)]
            band(axes, curve["at"], curve, colour, label)
        if against != "time" and 0 < 20 * rows["q2.5"].min() < rows["q97.5"].max():
            axes.set_yscale("log")
            axes.locator_params(axis="y", subs=(1, 2, 5))
            axes.yaxis.set_major_formatter("{x:g}")
        else:
            axes.axhline(0, color=GREY, linewidth=0.8)
        title = f"{'First' if phase == 1 else 'Second'} phase"
        axes.set(title=title, xlabel=labels[str(against)], ylabel="Decay rate (per day)")
    legend(figure)
    sheet.save(f"decay_rates-{name}", figure, table)


def skew_densities() -> pd.DataFrame:
    """With sigma 1 and mean zero."""
    errors, tables = np.arange(-200, 201) / 20, []
    for name in _TITLES:
        marker = Marker.model_validate({"name": "e", "value": "e", "error": name, "tails": "visit"})
        log_density = numeric(marker.family.log_density)
        for delta in _DELTAS:
            p = {"e.sigma": 1.0, "e.delta": float(delta), "e.nu": 4.0}
            density = np.exp(log_density(p, errors, 0.0, 0.0))
            tables.append(
                pd.DataFrame({"law": name, "delta": delta, "error": errors, "density": density})
            )
    return stack(tables)


def skew_laws(sheet: Sheet) -> None:
    table = skew_densities()
    figure, panels = sheet.panels(2, 2, 2.6, sharey=True)
    for axes, (name, title) in zip(panels, _TITLES.items(), strict=True):
        for delta, (colour, dashes) in _DELTAS.items():
            rows = table[(table["law"] == name) & (table["delta"] == delta)]
            label = f"δ = {delta}".replace("-", "\N{MINUS SIGN}")
            axes.plot(rows["error"], rows["density"], dashes, color=colour, label=label)
        axes.set(title=title, xlabel="Error", ylim=(0, 0.42))
    panels[0].set_ylabel("Density")
    legend(figure)
    sheet.save("skew_laws", figure, table)
