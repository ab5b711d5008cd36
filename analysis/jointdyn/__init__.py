"""Bayesian joint models of longitudinal markers and event times."""

from importlib import import_module

# Imported on first use, so that planning a run loads neither pandas nor PyMC.
# __init__.pyi repeats these names for type checkers.
_PUBLIC = {
    "InputError": "errors",
    "load_study": "study.load",
    "check": "api",
    "fit": "api",
    "run": "api",
    "load_fit": "api",
    "pymc_model": "api",
    "simulate": "api",
    "predict": "features.prediction.api",
    "accuracy": "features.prediction.api",
    "contrasts": "features.treatment.api",
    "forecast": "features.forecast.api",
    "power": "features.power.api",
}


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'jointdyn' has no attribute {name!r}")
    if name not in ("InputError", "load_study"):
        import_module("jointdyn.caches").require_caches()
    return getattr(import_module(f"jointdyn.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_PUBLIC)
