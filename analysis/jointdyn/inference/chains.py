"""Markov chains on a compiled density: their warm-up, their draws and their threads."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from threading import Event

import numpy as np

from jointdyn.inference.backend.hamiltonian import STATISTICS, travel
from jointdyn.inference.target import Density
from jointdyn.model.tensors import Array

type Start = Callable[[np.random.Generator], Array]

_PROGRESS_SECONDS = 5
_MOST_STARTS, _STEEPEST = 100, 1000
# The centres and scales are learnt afresh from the draws between these shares of the warm-up.
_WINDOWS = (0.05, 0.15, 0.3, 0.5, 0.8)
_LONG, _LONG_SHARE = 5, 0.04  # A few longer paths carry a chain across a wide tail.
_HALVINGS = 10
_BLOCK = 20_000  # numbers drawn at a time
_DURATION = 1.8  # of a path. A standard normal is drawn afresh in pi / 2.


@dataclass(frozen=True)
class Settings:
    warmup: int
    draws: int
    target_accept: float
    # z is kept for every `thin`-th draw alone, so that memory does not go as draws by subjects.
    thin: int
    most_steps: int = 1000
    max_step: float = 0.8  # Longer ones would hold a chain back from a wide tail.


@dataclass
class Place:
    """Where a chain is, and what its warm-up learnt. Its point is centre + scale y."""

    y: Array
    centre: Array
    scale: Array
    step: float = 0.3
    duration: float = _DURATION


@dataclass(frozen=True)
class Chains:
    """Every array starts with the axes (chain, draw). `z` goes with `x[:, thin - 1 :: thin]`."""

    x: Array
    z: Array
    statistics: dict[str, Array]
    ends: list[Place]


def _first_place(density: Density, start: Start, rng: np.random.Generator) -> Place:
    # Far up a wall of the density, no warm-up would be long enough to come down.
    for attempt in range(_MOST_STARTS):
        point = start(rng) * 0.9**attempt
        value, *gradients = density(*density.split(point))
        steepest = max(abs(x).max(initial=0) for x in gradients)
        if value > -np.inf and steepest < _STEEPEST * 1.5**attempt:
            return Place(point, np.zeros_like(point), np.ones_like(point))
    raise FloatingPointError("the log density is not finite at any starting point")


class _Chain:
    def __init__(
        self, density: Density, start: Start | Place, seed: int, settings: Settings
    ) -> None:
        self.density, self.settings, self.rng = density, settings, np.random.default_rng(seed)
        self.at = (
            replace(start) if isinstance(start, Place) else _first_place(density, start, self.rng)
        )
        self._states = np.zeros((3, 3, len(self.at.y)))

    def move(self, count: int = 1, *, is_exact: bool = True) -> tuple[Array, Array]:
        """Each draw's y, and its statistics."""
        at, program, rng = self.at, self.density.program, self.rng
        halvings, most_steps = _HALVINGS if is_exact else 1, self.settings.most_steps
        # A fixed step or duration can keep time with the posterior, and return to where it began.
        step = at.step * rng.uniform(0.8, 1.2, count)
        stretch = np.where(rng.random(count) < _LONG_SHARE, _LONG, 1)
        steps = np.rint(at.duration * stretch * rng.uniform(0.6, 1.4, count) / step)
        paths = np.c_[step, steps.clip(1, most_steps), -rng.exponential(size=count)]
        y, statistics = rng.standard_normal((count, len(at.y))), np.zeros((count, len(STATISTICS)))
        self._states[0, 0], self._states[0, 1:] = at.y, 0
        space = (program.call, program.inputs, program.outputs, at.centre, at.scale)
        travel(self._states, paths, y, statistics, is_exact, halvings, most_steps, space)
        at.y = y[-1]
        return y, statistics

    @np.errstate(over="ignore", invalid="ignore")
    def warm_up(self, tick: Callable[[int], None]) -> None:
        at, settings, steps = self.at, self.settings, []
        ends = [round(share * settings.warmup) for share in _WINDOWS]
        sums, count = np.zeros((2, 2, len(at.y))), 0
        for draw in range(1, settings.warmup + 1):
            miss = self.move(is_exact=draw > ends[2])[1][0, 0] - settings.target_accept
            gain = 1 / (1 - settings.target_accept) / math.sqrt(draw + 10)
            at.step = min(at.step * math.exp(min(max(gain * miss, -1), 0.3)), settings.max_step)
            steps.append(at.step)
            if ends[0] < draw <= ends[-1]:
                y_and_gradient = np.array([at.y, self._states[0, 2] - at.y])
                sums[0] += y_and_gradient
                sums[1] += y_and_gradient**2
                count += 1
            if draw in ends[1:] and count:
                self._rescale(sums, count)
                sums, count = np.zeros_like(sums), 0
            tick(1)
        at.step = math.exp(np.log(steps[ends[-1] :]).mean())

    def _rescale(self, sums: Array, count: int) -> None:
        """A coordinate's normal law is the one whose gradient is nearest to the posterior's."""
        at = self.at
        mean, mean_gradient = means = np.nan_to_num(sums[0] / count)
        of_y, of_gradient = 2 + (sums[1] - count * means**2).clip(0)
        sd = np.nan_to_num(of_y / of_gradient).clip(1e-8, 1e8) ** 0.25
        # A chain that is still on its way in would put the centre far beyond the mode.
        shift = mean + (sd**2 * mean_gradient).clip(-sd, sd)
        at.y, at.centre, at.scale = (at.y - shift) / sd, at.centre + at.scale * shift, at.scale * sd
        # What no scale could mend shows as spread in y, which a longer path crosses sooner.
        spreads = np.nan_to_num(np.sqrt(of_y / (count + 2)) / sd)[: self.density.size]
        at.duration = _DURATION * math.sqrt(spreads.clip(1, 25).max())


def run_chains(
    density: Density,
    starts: list[Start] | list[Place],
    seeds: list[int],
    settings: Settings,
    cores: int,
    progress: Callable[[float], None],
) -> Chains:
    """A chain has its own seed, so cores change nothing. From a `Place` it needs no warm-up."""
    size, thin = density.size, settings.thin
    x = np.empty((len(seeds), settings.draws, size))
    z = np.empty((len(seeds), settings.draws // thin, *density.shape))
    rows = np.empty((len(seeds), settings.draws, len(STATISTICS) + 1))
    stop, done = Event(), np.zeros(len(seeds))

    def run(at: int) -> Place:
        def tick(count: int) -> None:
            done[at] += count
            if stop.is_set():
                raise InterruptedError

        chain = _Chain(density.copy(), starts[at], seeds[at], settings)
        if settings.warmup:
            chain.warm_up(tick)
        place = chain.at
        rows[at, :, -1] = place.step
        block = min(-(-_BLOCK // len(place.y)), 50)
        for first in range(0, settings.draws, block):
            end = min(first + block, settings.draws)
            y, rows[at, first:end, :-1] = chain.move(end - first)
            points = place.centre + place.scale * y
            x[at, first:end] = points[:, :size]
            kept = z[at, first // thin : end // thin]
            kept[:] = points[(-first - 1) % thin :: thin, size:].reshape(kept.shape)
            tick(end - first)
        return place

    pool = ThreadPoolExecutor(cores)
    try:
        runs = [pool.submit(run, at) for at in range(len(seeds))]
        while wait(runs, timeout=_PROGRESS_SECONDS).not_done:
            progress(float(done.mean() / (settings.warmup + settings.draws)))
        ends = [finished.result() for finished in runs]
    finally:
        stop.set()  # After Ctrl-C no chain may go on.
        pool.shutdown(cancel_futures=True)
    statistics = dict(zip((*STATISTICS, "step_size"), np.moveaxis(rows, -1, 0), strict=True))
    counts = {name: statistics[name].astype(int) for name in ("n_steps", "halvings")}
    return Chains(x, z, statistics | counts | {"diverging": statistics["diverging"] > 0}, ends)
