"""The skew error laws themselves, drawn by the functions that the fits use."""

import numpy as np
import pandas as pd

from jointdyn.assessment.tables import stack
from jointdyn.figures.sheet import Sheet
from jointdyn.figures.style import BLUE, INK, RED, legend
from jointdyn.model.tensors import numeric
from jointdyn.study.parts import Marker

_TITLES = {"skew_t": "Skew-t, 4 degrees of freedom", "skew_normal": "Skew-normal"}
_DELTAS = {-3: (BLUE, "--"), 0: (INK, "-"), 3: (RED, "-.")}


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
