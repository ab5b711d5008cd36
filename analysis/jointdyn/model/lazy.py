"""The slow imports that parts need, each made when it is first used.

Planning reads every part's keys and checks, and must not wait for PyTensor or pandas. These are
plain `import` statements, so the workflow still finds all the code that a fit depends on.
"""

from functools import cache
from typing import TYPE_CHECKING, Any

__all__ = [
    "association",
    "groups",
    "observed",
    "paths",
    "pd",
    "predictor",
    "pt",
    "regression",
    "scipy",
    "special",
    "splines",
    "tensors",
]

if TYPE_CHECKING:
    import pandas as pd
    import pytensor.tensor as pt
    import scipy

    from jointdyn.data import observed, paths, splines
    from jointdyn.model import association, groups, predictor, regression, special, tensors


@cache
def _modules() -> dict[str, Any]:
    import pandas as pd
    import pytensor.tensor as pt
    import scipy

    from jointdyn.data import observed, paths, splines
    from jointdyn.model import association, groups, predictor, regression, special, tensors

    own = (association, groups, observed, paths, predictor, regression, special, splines, tensors)
    return {"pd": pd, "pt": pt, "scipy": scipy} | {x.__name__.split(".")[-1]: x for x in own}


class _Deferred:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(_modules()[self._name], attribute)


globals().update({name: _Deferred(name) for name in __all__})
