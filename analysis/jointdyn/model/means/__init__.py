"""The means that a marker's `mean` can name."""

from jointdyn.model.means.base import Curve
from jointdyn.model.means.biexponential import Biexponential
from jointdyn.model.means.linear import Linear

MEANS: dict[str, type[Curve]] = {
    "linear": Linear,
    "biexponential": Biexponential,
}
