"""Recurrences and states: the fitted curves beside the nonparametric ones."""

import pandas as pd

from jointdyn.assessment.curve_words import curve_words, with_ending
from jointdyn.figures.checks import nonparametric_curve
from jointdyn.figures.sheet import Sheet, band, legend, time_label, wrapped
from jointdyn.study.labels import capital


def histories(sheet: Sheet, table: pd.DataFrame) -> None:
    study, groups = (
        with_ending(sheet.study, table["quantity"]),
        table.groupby("quantity", sort=False),
    )
    figure, panels = sheet.panels(len(groups), 2 if len(groups) == 4 else 3, 2.3)
    for axes, (quantity, rows) in zip(panels, groups, strict=True):
        band(axes, rows["time"], rows, label="model, 95% band")
        nonparametric_curve(axes, rows.assign(estimator="nonparametric estimate"))
        clock = " since the last event" * bool(rows["gap_clock"].iloc[0])
        axes.set(xlabel=time_label(study) + clock, ylim=(0, None))
        axes.set_title(wrapped(capital(curve_words(study, str(quantity))), 26))
    legend(figure)
    sheet.save("histories", figure, table)
