"""From a target to draws that pass the gate, or to the end of the budget."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.inference import pilot, quadrature, splitting
from jointdyn.inference.chains import Chains, Settings, run_chains
from jointdyn.inference.diagnostics import Gate, summarise
from jointdyn.inference.target import Target
from jointdyn.inference.whitening import Whitening
from jointdyn.model.tensors import Array, Arrays
from jointdyn.seeds import derive_seed, generator
from jointdyn.study.schema import Sampler

_PILOT = Settings(warmup=60, draws=100, target_accept=0.8, thin=1, most_steps=30)
_PILOT_CHAINS = 2
# Starts are uniform over this many posterior SDs either side of the pilot's centre.
_DISPERSION = 2.5
_SLOW = "restart with a new whitening"
_SLOW_SHARE = 0.04  # effective draws a draw
_SPLITTING_NUMBERS = 5_000_000  # draws by effects by subjects
_APART = 1.1  # an R-hat that more draws alone would hardly mend


@dataclass(frozen=True)
class Draws:
    chains: Chains
    thin: int
    whitening: Whitening

    @property
    def w(self) -> Array:
        """By chain and draw."""
        return self.whitening.coordinates(self.chains.x)

    def kept(self, count: int | None = None) -> tuple[Array, Array]:
        """x and z of the draws whose z was kept, chain after chain; at most `count` of them."""
        x = self.chains.x[:, self.thin - 1 :: self.thin]
        x, z = (np.concatenate(array) for array in (x, self.chains.z))
        chosen = slice(None, None, -(-len(x) // count) if count else 1)
        return x[chosen], z[chosen]

    def later_half(self) -> "Draws":
        x, z = (array[:, array.shape[1] // 2 :] for array in (self.chains.x, self.chains.z))
        return replace(self, chains=replace(self.chains, x=x, z=z))

    def extended(self, more: Chains) -> "Draws":
        """By draws whose z were thinned twice as much."""
        join = partial(np.concatenate, axis=1)
        statistics = {
            name: join([values, more.statistics[name]])
            for name, values in self.chains.statistics.items()
        }
        z = join([self.chains.z[:, 1::2], more.z])
        chains = Chains(join([self.chains.x, more.x]), z, statistics, more.ends)
        return Draws(chains, 2 * self.thin, self.whitening)


@dataclass
class Run:
    """One fit's sampling. Every random stream is named, so each attempt can be repeated alone."""

    target: Target
    sampler: Sampler
    seed: int
    cores: int
    say: Callable[[str], None]
    attempts: list[dict[str, Any]] = field(default_factory=list)
    quadrature_error: float = 0.0

    def chains(
        self, name: str, whitening: Whitening, settings: Settings, count: int, spread: float
    ) -> Draws:

        def start(rng: np.random.Generator) -> Array:
            x = rng.uniform(-spread, spread, self.target.population.size)
            return np.concatenate([x, rng.standard_normal(self.target.shape).ravel()])

        return Draws(
            self._run(name, whitening, settings, [start] * count), settings.thin, whitening
        )

    def _run(
        self, name: str, whitening: Whitening, settings: Settings, starts: list[Any]
    ) -> Chains:
        seeds = [derive_seed(self.seed, name, chain) for chain in range(len(starts))]
        return run_chains(
            self.target.whitened(whitening),
            starts,
            seeds,
            settings,
            self.cores,
            lambda share: self.say(f"{name}: {share:.0%}"),
        )

    def _pilot(self) -> Draws:
        """It begins again whenever it has climbed the error of the rule for delayed entry."""
        rng = generator(self.seed, "approximation")
        while True:
            whitening = pilot.approximate(self.target, rng)
            if not (finer := quadrature.for_pilot(self.target, whitening.centre[None])):
                draws = self.chains("pilot", whitening, _PILOT, _PILOT_CHAINS, 1.0)
                if not (finer := quadrature.for_pilot(self.target, np.vstack([*draws.w]))):
                    return draws
            self.target = finer

    def _refine(self, draws: Draws) -> Whitening:
        density = self.target.whitened(draws.whitening)
        x, z = draws.kept()
        gradients = np.array([density(*point)[1] for point in zip(x, z, strict=True)])
        # Larger trials have steadier curvatures, and dearer ones.
        few_x, few_z = draws.kept(int(np.clip(4000 / self.target.shape[1], 6, 70)))
        w = draws.whitening.coordinates(few_x)
        effects = self.target.effects(draws.whitening, w, few_z)
        self.target, self.quadrature_error = quadrature.settle(self.target, w, effects)
        return pilot.refine(self.target, draws.whitening, x, gradients, w, effects)

    def sample(self, keep: int) -> tuple[Draws, pd.DataFrame, Gate]:
        """`keep` is about how many draws of the subjects' effects to keep."""
        sampler = self.sampler
        self.say("pilot fit")
        whitening = self._refine(self._pilot())

        thin = _even_thinning(sampler.draws, keep / sampler.chains)
        settings = Settings(sampler.warmup, sampler.draws, sampler.target_accept, thin)
        action, restarts = "first run", sampler.restarts
        attempt = partial(
            self.chains, whitening=whitening, count=sampler.chains, spread=_DISPERSION
        )
        while True:
            name, started = f"attempt {len(self.attempts) + 1}", perf_counter()
            draws = attempt(name, settings=settings)
            summary = summarise(named_draws(self.target, draws.w))
            gate = self._judge(name, action, draws, settings, summary, perf_counter() - started)
            length = draws.chains.x.shape[1]
            can_double = 2 * length <= sampler.max_draws
            if gate.divergences and restarts:
                action = "restart with a smaller step"
                settings = replace(settings, max_step=self.attempts[-1]["step"] / 2)
            elif gate.inexact and restarts and self.quadrature_error <= quadrature.TOLERANCE:
                action = "restart with a new rule for delayed entry"
            elif not (gate.failing and can_double):
                return draws, summary, gate
            elif restarts and self._has_not_settled(gate, length):
                action = _SLOW
                if self._slow_restarts:
                    settings = replace(settings, draws=2 * length, thin=2 * draws.thin)
            else:
                action, attempt = "double the draws", partial(self.extend, draws=draws)
                continue
            attempt, restarts = partial(self._restart, draws, action == _SLOW), restarts - 1

    @property
    def _slow_restarts(self) -> int:
        return sum(attempt["action"] == _SLOW for attempt in self.attempts)

    def _has_not_settled(self, gate: Gate, length: int) -> bool:
        """The short pilot saw only a part of the posterior, or some chains have left that part."""
        share = gate.min_ess_bulk / self.sampler.chains / length
        return gate.max_r_hat > _APART or share < _SLOW_SHARE / 3**self._slow_restarts

    def _restart(self, draws: Draws, may_split: bool, name: str, settings: Settings) -> Draws:
        """The draws so far teach a new whitening and are dropped. No chain leaves its place."""
        x, z = draws.kept(max(_SPLITTING_NUMBERS // max(draws.chains.z[0, 0].size, 1), 200))
        w = np.vstack([draws.whitening.coordinates(x), draws.w[:, -1]])
        effects = self.target.effects(draws.whitening, w, np.vstack([z, draws.chains.z[:, -1]]))
        whitening = self._refine(draws.later_half())
        if may_split:
            whitening = splitting.split(self.target, whitening, w, effects)
        ends = [
            np.append(
                np.linalg.solve(whitening.axes, at - whitening.centre),
                self.target.whiten(whitening, at, own),
            )
            for at, own in zip(w[len(x) :], effects[len(x) :], strict=True)
        ]
        starts = [lambda _, end=end: end for end in ends]
        return Draws(self._run(name, whitening, settings, starts), settings.thin, whitening)

    def extend(self, name: str, draws: Draws, settings: Settings) -> Draws:
        """Each chain goes on from where it stopped."""
        more = replace(settings, warmup=0, draws=draws.chains.x.shape[1], thin=2 * draws.thin)
        return draws.extended(self._run(name, draws.whitening, more, draws.chains.ends))

    def _judge(
        self,
        name: str,
        action: str,
        draws: Draws,
        settings: Settings,
        summary: pd.DataFrame,
        seconds: float,
    ) -> Gate:
        statistics = draws.chains.statistics
        gate = Gate.of(summary, int(statistics["diverging"].sum()))
        is_settled = self.quadrature_error <= quadrature.TOLERANCE
        if not (is_settled and quadrature.still_holds(self.target, np.vstack([*draws.w]))):
            gate = replace(gate, inexact=True)
        record = {"action": action, "seed": derive_seed(self.seed, name, 0), "seconds": seconds}
        record |= {"warmup": settings.warmup, "draws": draws.chains.x.shape[1]}
        record |= {"target_accept": settings.target_accept, **asdict(gate)}
        record |= {
            "mean_steps": statistics["n_steps"].mean(),
            "step": statistics["step_size"].mean(),
        }
        self.attempts.append(record)
        self.say(
            f"{name} ({action}): {record['draws']} draws a chain, R-hat {gate.max_r_hat:.3f}, "
            f"ESS {min(gate.min_ess_bulk, gate.min_ess_tail):.0f}, {gate.divergences} divergences"
        )
        return gate


def named_draws(target: Target, w: Array) -> Arrays:
    population = target.population
    named = population.named(population.values_at(w.reshape(-1, w.shape[-1])))
    return {name: values.reshape(w.shape[:2]) for name, values in named.items()}


def _even_thinning(draws: int, wanted: float) -> int:
    """The largest step that keeps `wanted` draws and an even number, so that it can be doubled."""
    steps = range(max(int(draws / wanted), 1), 0, -1)
    return next(step for step in steps if draws % (2 * step) == 0)
