"""Processor time to fit a cut trial, and then to forecast it with and without markers.

python benchmarks/forecast.py [SUBJECTS ...]

A small forecast comes first, so that neither timing compiles anything. The fit is with and without
leave-one-out. The forecast includes reading the data and the fit without markers.
"""

import sys

from prediction import CURRENT_VALUE, timed

import jointdyn


def study_of(size: int) -> dict:
    """A fifth of the subjects are yet to enrol."""
    design = CURRENT_VALUE["simulation"]
    covariates = design["covariates"] | {"randomised": "uniform(0, 7.5)"}
    return CURRENT_VALUE | {
        "simulation": design | {"subjects": size, "covariates": covariates, "dropout_rate": 0.02},
        "forecast": {"entered": "randomised", "cutoff": 6, "times": [7, 8, 9]}
        | {"enrol": {"subjects": size}, "success": {"events": size * 3 // 10}},
    }


def main(sizes: list[int]) -> None:
    jointdyn.forecast(study_of(150))
    for size in sizes:
        fit, fitting = timed(jointdyn.fit, study_of(size), cores=1, compare=False)
        _, forecasting = timed(jointdyn.forecast, study_of(size), fit=fit)
        _, whole = timed(jointdyn.fit, study_of(size), cores=1)
        print(f"{size} subjects: fit {whole:.1f} s, or {fitting:.1f} s without leave-one-out")
        print(f"  forecast {forecasting:.1f} s")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1000])
