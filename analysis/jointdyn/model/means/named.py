"""The curves that have a name. Each is an expression, as a user could have typed it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Unknown:
    """A curve's parameter.

    link: `level` is the identity, or the log where the marker must be positive.
    guess: an expression of the marker's average `level`, of the `span` of its visits and their
        `middle`, and of the average of the curve's input. So it has the parameter's units.
    """

    words: str
    link: str
    guess: str


@dataclass(frozen=True)
class Shape:
    title: str
    mean: str
    parameters: dict[str, Unknown]
    # What the report derives, by name. `turn` is the curve's value at the time that comes first.
    derived: dict[str, str] = field(default_factory=dict)
    # A name in `mean` that is also a key of the marker, which says what it stands for.
    input: str | None = None
    caveat: str = ""


_TUMOUR = {
    "size0": Unknown("size at time 0", "log", "level"),
    "shrink": Unknown("shrinkage rate", "log", "1 / span"),
    "growth": Unknown("growth rate", "log", "0.5 / span"),
}


def _nadir(time: str) -> dict[str, str]:
    """A tumour that never shrinks has its nadir at time 0."""
    return {"time of nadir": f"max({time}, 0)", "nadir": "turn", "doubling time": "log(2) / growth"}


SHAPES = {
    "stein_fojo": Shape(
        "Stein-Fojo",
        "size0 * (exp(-shrink * max(time, 0)) + exp(growth * time) - 1)",
        _TUMOUR,
        _nadir("log(shrink / growth) / (shrink + growth)"),
    ),
    "generalised_stein_fojo": Shape(
        "generalised Stein-Fojo",
        "size0 * (sensitive * exp(-shrink * max(time, 0)) + (1 - sensitive) * exp(growth * time))",
        _TUMOUR
        | {
            "shrink": Unknown("shrinkage rate", "log", "4 / span"),
            "sensitive": Unknown("sensitive fraction", "logit", "0.5"),
        },
        _nadir("(logit(sensitive) + log(shrink / growth)) / (shrink + growth)"),
    ),
    "claret": Shape(
        "Claret",
        "size0 * exp(growth * time - shrink / resistance * (1 - exp(-resistance * max(time, 0))))",
        _TUMOUR | {"resistance": Unknown("rate of resistance", "log", "3 / span")},
        _nadir("log(shrink / growth) / resistance"),
    ),
    "exponential_decay": Shape(
        "exponential decay",
        "plateau + (start - plateau) * exp(-rate * max(time, 0))",
        {
            "start": Unknown("value at time 0", "level", "level"),
            "plateau": Unknown("plateau", "level", "level"),
            "rate": Unknown("decay rate", "log", "5 / span"),
        },
        {"half-life": "log(2) / rate"},
    ),
    "logistic": Shape(
        "logistic",
        "plateau * expit(rate * (time - midpoint))",
        {
            "plateau": Unknown("plateau", "log", "2 * level"),
            "rate": Unknown("growth rate", "log", "10 / span"),
            "midpoint": Unknown("time of half the plateau", "identity", "middle"),
        },
    ),
    "emax": Shape(
        "Emax",
        "e0 + emax * max(exposure, 0) / (e50 + max(exposure, 0))",
        {
            "e0": Unknown("value with no exposure", "level", "level"),
            "emax": Unknown("largest effect", "identity", "0"),
            "e50": Unknown("exposure of half the effect", "log", "exposure / 2"),
        },
        input="exposure",
    ),
    # With exprel, nothing divides by zero where absorption and elimination are equally fast.
    "one_compartment": Shape(
        "one-compartment",
        "dose / volume * absorption * max(time, 0)"
        " * exp(-min(absorption, clearance / volume) * max(time, 0))"
        " * exprel(-abs(absorption - clearance / volume) * max(time, 0))",
        {
            "absorption": Unknown("absorption rate", "log", "40 / span"),
            "clearance": Unknown("clearance", "log", "2 * dose / level / span"),
            "volume": Unknown("volume", "log", "dose / level / 2"),
        },
        {
            "time of peak": "1 / absorption / exprel(log(clearance / volume / absorption))",
            "peak": "turn",
            "elimination half-life": "log(2) * volume / clearance",
            "absorption over elimination rate": "absorption * volume / clearance",
        },
        input="dose",
        caveat="Swapping the rates of absorption and elimination, with another volume, gives the "
        "same curve. Only the priors and the start say which of the two is the faster.",
    ),
}
