"""Processor seconds of treatment contrasts, beside those of their fit with leave-one-out.

python benchmarks/contrasts.py
"""

from typing import Any

from prediction import CURRENT_VALUE, hiv_study, timed

import jointdyn


def current_value(subjects: int, **marker: Any) -> dict[str, Any]:
    design = CURRENT_VALUE["simulation"] | {"subjects": subjects}
    return CURRENT_VALUE | {"markers": [CURRENT_VALUE["markers"][0] | marker], "simulation": design}


CASES = {
    "300 subjects, a limit that none is under": (current_value(300, lower_limit=-4.5), [2, 5, 8]),
    "25 subjects, a limit that some are under": (current_value(25, lower_limit=-0.2), [2, 5, 8]),
    "the HIV model, 44 subjects": (hiv_study(), [28, 84, 168]),
}

if __name__ == "__main__":
    for name, (study, times) in CASES.items():
        trial = jointdyn.check(study).trial
        fit, fitting = timed(jointdyn.fit, study, cores=1)
        section = {"column": "arm", "reference": "control", "times": times}
        found, contrasting = timed(jointdyn.contrasts, fit, trial, **section)
        tipping = {"shift": study["markers"][0]["name"], "by": [-2, -1, 1, 2]}
        _, more = timed(jointdyn.contrasts, fit, trial, **section, mediation=True, tipping=tipping)
        print(
            f"{name}: fit {fitting:.1f} s, contrasts {contrasting:.1f} s, "
            f"with mediation and four shifts {more:.1f} s",
            flush=True,
        )
        if len(noisy := found.table.query("integration_noise > 0.25")):
            print(noisy.filter(regex="^(quantity|time|mean|sd|integration)").to_string())
