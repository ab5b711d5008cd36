"""What a calibration's template needs besides its tables."""

from jointdyn.features.calibration import section
from jointdyn.report.page import Report
from jointdyn.report.templates import Macros
from jointdyn.study.generating import design_of


def calibration_sections(report: Report) -> Macros:
    return report.template("features/calibration/report", rules=section, design_of=design_of)
