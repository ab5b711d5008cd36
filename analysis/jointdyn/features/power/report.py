"""What the power template needs besides its table."""

from functools import partial

from jointdyn.features.power.validation import better
from jointdyn.features.treatment.validation import primary_quantity
from jointdyn.features.treatment.wording import arm_label, quantity_label, when
from jointdyn.report.page import Report
from jointdyn.report.templates import Macros


def power_sections(report: Report) -> Macros:
    return report.template(
        "features/power/report",
        arm_label=partial(arm_label, report.model),
        when=partial(when, report.model),
        better=better,
        label=partial(quantity_label, report.model),
        primary_quantity=primary_quantity,
    )
