"""The families that a marker's `outcome` can name."""

from jointdyn.model.families.base import Family
from jointdyn.model.families.bernoulli import Bernoulli
from jointdyn.model.families.beta import Beta
from jointdyn.model.families.binomial import Binomial
from jointdyn.model.families.continuous import Continuous
from jointdyn.model.families.counts import NegativeBinomial, Poisson
from jointdyn.model.families.ordinal import Ordinal
from jointdyn.model.families.two_part import TwoPart

FAMILIES: dict[str, type[Family]] = {
    "continuous": Continuous,
    "bernoulli": Bernoulli,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "beta": Beta,
    "binomial": Binomial,
    "ordinal": Ordinal,
    "two_part": TwoPart,
}
