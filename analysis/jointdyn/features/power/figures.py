"""Power and assurance against the trial's size."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from jointdyn.assessment.tables import read_table
from jointdyn.features.power.section import JOINT, LOG_RANK, POWER
from jointdyn.features.treatment.wording import against
from jointdyn.figures.sheet import BLUE, GREY, RED, Sheet, legend, panels
from jointdyn.study.schema import Study

_TESTS = {LOG_RANK: ("log-rank test", RED), JOINT: ("joint model", BLUE)}


def write_figures(study: Study, power: Path, out: Path) -> dict[str, str]:
    table = read_table(power / "tables" / "power.csv")
    with Sheet(out, study) as sheet:
        sheet.save("power", power_figure(study, table), table.assign(fit="the fit planned from"))
    return sheet.levels


def power_figure(study: Study, table: pd.DataFrame) -> Figure:
    arms = table.groupby("arm", sort=False)
    figure, every = panels(len(arms), 2, height=3.2, sharey=True)
    for axes, (arm, own) in zip(every, arms, strict=True):
        for (measure, test), rows in own.groupby(["measure", "test"], sort=False):
            name, colour = _TESTS[str(test)]
            axes.errorbar(
                rows["subjects"],
                rows["share"],
                (rows[["share_lower", "share_upper"]].sub(rows["share"], axis=0)).abs().T,
                fmt="o-" if measure == POWER else "o--",
                color=colour,
                markersize=4,
                markerfacecolor=colour if measure == POWER else "white",
                elinewidth=0.8,
                label=f"{str(measure).capitalize()}, {name}",
            )
        for level in (0.8, 0.9):
            axes.axhline(level, color=GREY, linewidth=0.6, linestyle=":")
        axes.set(title=against(study, arm), xlabel="Subjects in the trial", ylim=(0, 1.02))
        axes.set_xticks(own["subjects"].unique()[:: 1 + own["subjects"].nunique() // 9])
        axes.yaxis.set_major_formatter("{x:.0%}")
    every[0].set_ylabel("Trials that succeed")
    legend(figure, 2)
    return figure
