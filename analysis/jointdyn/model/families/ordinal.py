"""A marker that is one of several ordered levels: the cumulative logit model."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from jointdyn.errors import InputError
from jointdyn.model.families.base import LINKS, Family
from jointdyn.model.lazy import pt
from jointdyn.model.part import Maths, Named, PartKeys
from jointdyn.study.priors import law

if TYPE_CHECKING:
    import pandas as pd

    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors
    from jointdyn.study.parts import Marker

_FEWEST_LEVELS, _MOST_LEVELS = 3, 30
# On the latent scale: about the SD of the logistic law, and a usual span of the cut points.
_SCALE, _SPAN = 2.0, 6.0
_logit, _expit = LINKS["logit"]


class Ordinal(Family):
    """The level is where the mean plus a logistic error falls among the cut points.

    The first cut point is 0, so the mean is the log odds of being over the lowest level.
    """

    class Keys(PartKeys):
        levels: list[str] | None = None

    title, link = "cumulative logit for an ordinal outcome", "logit"
    is_whole = True
    is_averaged = has_percentiles = False
    reading_keys: ClassVar = ("levels",)

    def __init__(self, marker: Marker) -> None:
        super().__init__(marker)
        texts = [text.strip() for text in marker.levels or []]
        self._levels = dict(zip(texts, _scores(texts), strict=True))
        self.scores = np.array([*self.levels.values()])
        self.cuts = f"{self.name}.cut"
        self.cut_names = [f"{self.cuts}[{text}]" for text in texts[1:-1]]

    @property
    def levels(self) -> dict[str, float]:
        return self._levels

    @property
    def share_words(self) -> dict[str, str]:
        return {f"level_{score:g}": f"at level {text}" for text, score in self.levels.items()}

    def problems(self) -> Iterator[str]:
        if self.marker.levels is None:
            yield "levels: list them from the lowest, as in [none, mild, severe] or [0, 1, 2]."
        elif len(self.levels) < len(self.marker.levels):
            yield "levels: one is listed twice. Remove it."
        elif len(self.levels) < _FEWEST_LEVELS:
            yield "levels: list three or more. For two, use `outcome: bernoulli`."
        elif len(self.levels) > _MOST_LEVELS:
            yield f"levels: list at most {_MOST_LEVELS}, or use `outcome: continuous`."

    def observation(self, maths: Maths) -> str:
        return r"P(y_{ij} \le k) = 1 / (1 + \exp(m_i(t_{ij}) - c_k))"

    def write(self, maths: Maths) -> None:
        places = (f"c_{{{score:g}}}" for score in self.scores)
        first = next(places)
        others = [
            maths.name(symbol, name) for name, symbol in zip(self.cut_names, places, strict=False)
        ]
        maths.line(f"0 = {first}" + "".join(rf" \lt {symbol}" for symbol in others))
        coded = [f"{score:g} for {text}" for text, score in self.levels.items()]
        if any(f"{score:g}" != text for text, score in self.levels.items()):
            maths.note("In figures and means, the levels count as {}.", coded)

    def moments(self, rows: pd.DataFrame) -> list[float]:
        """Random effects stretch the latent scale, so the margin's log odds are only a guide."""
        over = (rows["value"] > self.scores[0]).sum()
        return [float(_logit((over + 0.5) / (len(rows) + 1))), _SCALE]

    def declare(self, context: Context, curve: Curve) -> None:
        gap = _SPAN / (len(self.levels) - 1)
        priors = [law("lognormal", math.log(gap), 1)] * len(self.cut_names)
        cuts = context.vector(self.cuts, self.cut_names, priors, "other", gap / 2)
        cuts.prior_on.update(dict.fromkeys(self.cut_names, "its distance from the cut before"))

    def settle(self, p: Tensors) -> None:
        p[self.cuts] = pt.dot(p[self.cuts], np.tri(len(self.cut_names)).T)

    def take_stated(self, stated: dict[str, float]) -> Named:
        cuts = [stated[name] for name in self.cut_names if name in stated]
        if any(low >= high for low, high in pairwise(cuts)):
            raise InputError(f"the cut points {', '.join(self.cut_names)} must rise in that order.")
        return {}

    def log_density(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        """expit(a) - expit(b) is expit(a) expit(-b) (1 - exp(b - a)), which holds in the tails."""
        level = pt.add(*(pt.ge(value, score).astype("int32") for score in self.scores[1:]))
        cuts = pt.concatenate([np.zeros(2), p[self.cuts], np.zeros(1)])
        gaps = pt.log1mexp(cuts[1:-2] - cuts[2:-1])
        return (
            pt.concatenate([np.zeros(1), gaps, np.zeros(1)])[level]
            - pt.gt(value, self.scores[0]) * pt.softplus(cuts[level] - mean)
            - pt.lt(value, self.scores[-1]) * pt.softplus(mean - cuts[1:][level])
        )

    def _cuts(self, p: Arrays) -> list[Array | float]:
        return [0.0, *(p[self.cuts][..., at, None] for at in range(len(self.cut_names)))]

    def shares(self, mean: Array, p: Arrays) -> Arrays:
        over: list[Any] = [1.0, *(_expit(mean - cut) for cut in self._cuts(p)), 0.0]
        return dict(zip(self.share_words, (a - b for a, b in pairwise(over)), strict=True))

    def expected(self, mean: Array, p: Arrays) -> Array:
        return np.tensordot(self.scores, [*self.shares(mean, p).values()], 1)

    def draw(self, rng: np.random.Generator, p: Arrays, mean: Array, log_u: Array) -> Array:
        latent = mean + rng.logistic(size=mean.shape)
        return self.scores[np.sum([latent > cut for cut in self._cuts(p)], axis=0)]

    def kinds(self, values: Array) -> Arrays:
        return dict(zip(self.share_words.values(), values == self.scores[:, None], strict=True))

    def recorded(self, values: Array, columns: Arrays) -> Array:
        texts = np.array([*self.levels, None], object)
        return texts[np.searchsorted(self.scores, values)]


def _scores(texts: list[str]) -> list[float]:
    """Rising whole numbers stand for themselves, and any other levels count from 1."""
    numbers = [
        float(text) for text in texts if text.removeprefix("-").isdecimal() and len(text) < 6
    ]
    is_rising = len(numbers) == len(texts) and all(low < high for low, high in pairwise(numbers))
    return numbers if is_rising else [float(at + 1) for at in range(len(texts))]
