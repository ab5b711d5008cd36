"""The running record of a preparation: its problems, and what was kept or left out."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from jointdyn.data.trial import Count

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass
class Ledger:
    problems: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    counts: list[Count] = field(default_factory=list)

    def count(self, part: str, what: str, unit: str, number: int, always: bool = False) -> None:
        if number or always:
            self.counts.append(Count(part, what, unit, int(number)))
