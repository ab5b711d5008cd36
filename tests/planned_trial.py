"""A planned trial with proportional hazards between its arms, whose power has a closed form."""

import numpy as np
from scipy import stats


def exponential_study(log_ratio, allocation=1, **power):
    return {
        "name": "planned",
        "data": {"visits": "simulated", "id": "id", "time_unit": "month"},
        "event": {"time": "end", "status": "died", "model": "proportional_hazards"}
        | {"covariates": "arm"},
        "treatment": {"column": "arm", "reference": "control", "times": [18]},
        "power": {"accrual": 12} | power,
        "simulation": {
            "subjects": 100,
            "covariates": {"arm": {"levels": {"control": 1, "new": allocation}}},
            "follow_up": 100,
            "dropout_rate": 0.01,
            "parameters": {"event.Intercept": np.log(0.05), "event.baseline.log_shape": 0}
            | {"event.arm[new]": log_ratio},
        },
    }


def schoenfeld(log_ratio, events, allocation=1, sd=0):
    """At the one-sided level 0.025. With `sd`, it is averaged over a normal log ratio."""
    root = np.sqrt(events * allocation) / (1 + allocation)
    return stats.norm.cdf((-log_ratio * root - stats.norm.isf(0.025)) / np.hypot(1, sd * root))
