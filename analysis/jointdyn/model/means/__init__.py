"""The means that a marker's `mean` can name. Any other text is an expression."""

from jointdyn.model.means.base import Curve
from jointdyn.model.means.biexponential import Biexponential
from jointdyn.model.means.expression import Expression
from jointdyn.model.means.linear import Linear
from jointdyn.model.means.named import SHAPES

MEANS: dict[str, type[Curve]] = {
    "linear": Linear,
    "biexponential": Biexponential,
    **dict.fromkeys(SHAPES, Expression),
}
TYPED = Expression
