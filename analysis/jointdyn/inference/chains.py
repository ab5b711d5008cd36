"""Markov chains on a compiled density: their warm-up, their draws and their threads."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Event

import numpy as np

from jointdyn.inference.backend.nuts import STATISTICS, transition
from jointdyn.inference.target import Density
from jointdyn.model.tensors import Array

type Start = Callable[[np.random.Generator], Array]

_PROGRESS_SECONDS = 5
_MOST_STARTS, _STEEPEST = 100, 1000
# The centres and scales are learnt afresh from the draws between these shares of the warm-up.
_WINDOWS = (0.05, 0.15, 0.3, 0.5, 0.8)
_HALVINGS = 10


@dataclass(frozen=True)
class Settings:
    warmup: int
    draws: int
    target_accept: float
    # z is kept for every `thin`-th draw alone, so that memory does not go as draws by subjects.
    thin: int
    max_depth: int = 10
    max_step: float = 1.3


@dataclass(frozen=True)
class Chains:
    """Every array starts with the axes (chain, draw). `z` goes with `x[:, thin - 1 :: thin]`."""

    x: Array
    z: Array
    statistics: dict[str, Array]


class _Chain:
    def __init__(self, density: Density, start: Start, seed: int, settings: Settings) -> None:
        self.settings, self.rng = settings, np.random.default_rng(seed)
        # Far up a wall of the density, no warm-up would be long enough to come down.
        for attempt in range(_MOST_STARTS):
            self.point = start(self.rng) * 0.9**attempt
            value, *gradients = density(*density.split(self.point))
            steepest = max(abs(x).max(initial=0) for x in gradients)
            if value > -np.inf and steepest < _STEEPEST * 1.5**attempt:
                break
        else:
            raise FloatingPointError("the log density is not finite at any starting point")
        size, program = len(self.point), density.program
        self.centre, self.scale, self.step = np.zeros(size), np.ones(size), 0.3
        self.statistics, self.state = np.zeros(len(STATISTICS)), np.zeros((3, size))
        # Single precision is enough to see a U-turn.
        orbit = np.empty((2**settings.max_depth, 2, size), np.float32)
        space = (program.call, program.inputs, program.outputs, self.centre, self.scale)
        self._memory = np.empty((5, 3, size)), orbit, (*space, self.statistics)

    def move(self, *, is_exact: bool = True) -> None:
        self.state[0] = (self.point - self.centre) / self.scale
        self.rng.standard_normal(out=self.state[1])
        self.state[2] = self.statistics[:] = 0
        uniforms = self.rng.random(2**self.settings.max_depth + 2 * self.settings.max_depth)
        # A fixed step can keep time with the posterior, and return to where it began.
        step = self.step * self.rng.uniform(0.8, 1.2)
        transition(
            self.state, uniforms, step, is_exact, _HALVINGS if is_exact else 1, *self._memory
        )
        self.point = self.centre + self.scale * self.state[0]

    @np.errstate(over="ignore", invalid="ignore")
    def warm_up(self, tick: Callable[[], None]) -> None:
        settings, steps = self.settings, []
        ends = [round(share * settings.warmup) for share in _WINDOWS]
        sums, count = np.zeros((2, 2, len(self.point))), 0
        for draw in range(1, settings.warmup + 1):
            self.move(is_exact=draw > ends[2])
            miss = self.statistics[0] - settings.target_accept
            gain = 1 / (1 - settings.target_accept) / math.sqrt(draw + 10)
            change = np.clip(gain * miss, -1, 0.3)
            self.step = min(self.step * math.exp(change), settings.max_step)
            steps.append(self.step)
            if ends[0] < draw <= ends[-1]:
                y_and_gradient = np.stack([self.state[0], self.state[2] - self.state[0]])
                sums, count = sums + np.stack([y_and_gradient, y_and_gradient**2]), count + 1
            if draw in ends[1:] and count:
                self._rescale(sums, count)
                sums, count = 0 * sums, 0
            tick()
        self.step = math.exp(np.log(steps[ends[-1] :]).mean())

    def _rescale(self, sums: Array, count: int) -> None:
        """A coordinate's normal law is the one whose gradient is nearest to the posterior's."""
        mean, mean_gradient = means = np.nan_to_num(sums[0] / count)
        of_y, of_gradient = 2 + (sums[1] - count * means**2).clip(0)
        sd = np.nan_to_num(of_y / of_gradient).clip(1e-8, 1e8) ** 0.25
        # A chain that is still on its way in would put the centre far beyond the mode.
        self.centre += self.scale * (mean + (sd**2 * mean_gradient).clip(-sd, sd))
        self.scale *= sd


def run_chains(
    density: Density,
    starts: list[Start],
    seeds: list[int],
    settings: Settings,
    cores: int,
    progress: Callable[[float], None],
) -> Chains:
    """A chain has its own seed and source of starting points, so cores change nothing."""
    x = np.empty((len(seeds), settings.draws, density.size))
    z = np.empty((len(seeds), settings.draws // settings.thin, *density.shape))
    rows = np.empty((len(seeds), settings.draws, len(STATISTICS) + 1))
    stop, done = Event(), np.zeros(len(seeds))

    def run(at: int) -> None:
        def tick() -> None:
            done[at] += 1
            if stop.is_set():
                raise InterruptedError

        chain = _Chain(density.copy(), starts[at], seeds[at], settings)
        chain.warm_up(tick)
        rows[at, :, -1] = chain.step
        for draw in range(settings.draws):
            chain.move()
            x[at, draw], own_z = density.split(chain.point)
            rows[at, draw, :-1] = chain.statistics
            if (draw + 1) % settings.thin == 0:
                z[at, draw // settings.thin] = own_z
            tick()

    pool = ThreadPoolExecutor(cores)
    try:
        runs = [pool.submit(run, at) for at in range(len(seeds))]
        while wait(runs, timeout=_PROGRESS_SECONDS).not_done:
            progress(float(done.mean() / (settings.warmup + settings.draws)))
        for finished in runs:
            finished.result()
    finally:
        stop.set()  # After Ctrl-C no chain may go on.
        pool.shutdown(cancel_futures=True)
    statistics = dict(zip((*STATISTICS, "step_size"), np.moveaxis(rows, -1, 0), strict=True))
    counts = {name: statistics[name].astype(int) for name in ("n_steps", "halvings")}
    return Chains(x, z, statistics | counts | {"diverging": statistics["diverging"] > 0})
