"""Running nutpie's chains on a compiled density."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from threading import Event
from typing import Any

import numba
import numpy as np
import nutpie
import pyarrow as pa
from nutpie.compile_pymc import CompiledPyMCModel, address_as_void_pointer

from jointdyn.inference.backend.compiled import DRAW, HEADER, LAST, STORE, THIN, Bound
from jointdyn.model.tensors import Array

_PROGRESS_SECONDS = 5
_FEWEST_DRAWS = 200  # to learn the next whitening from
_STATISTICS = ("diverging", "n_steps", "step_size", "energy", "logp")


@dataclass(frozen=True)
class Settings:
    warmup: int
    draws: int
    target_accept: float
    # z is kept for every `thin`-th draw alone, so that memory does not go as draws by subjects.
    thin: int
    max_depth: int = 10
    max_step: float = math.pi
    # For draws that a divergence would condemn: all chains then end soon after the earliest one.
    ends_at_divergence: bool = False

    def length(self, divergent: Iterable[int]) -> int:
        """The draws a chain, given which draws after the warm-up diverged in any chain."""
        if not self.ends_at_divergence:
            return self.draws
        first = min((draw for draw in divergent if draw >= 0), default=self.draws)
        return min(self.draws, self.thin * math.ceil(max(first + 1, _FEWEST_DRAWS) / self.thin))


@dataclass(frozen=True)
class Chains:
    """Every array starts with the axes (chain, draw). `z` goes with `x[:, thin - 1 :: thin]`."""

    x: Array
    z: Array
    statistics: dict[str, Array]


def _record(size: int, x_size: int, point: Any, out: Any, addresses: Any) -> int:
    """Called by nutpie with each draw, to say what it should store: x. Some z go to our store."""
    notes = numba.carray(addresses, HEADER, np.int64)
    notes[DRAW] += 1
    x_end, z_size = np.int64(x_size), np.int64(size) - np.int64(x_size)
    for i in range(x_end):
        out[i] = point[i]
    draw, thin = notes[DRAW], notes[THIN]
    if 0 < draw <= notes[LAST] and draw % thin == 0:
        store = numba.carray(
            address_as_void_pointer(notes[STORE]), (draw // thin, int(z_size)), np.float64
        )
        for i in range(z_size):
            store[-1, i] = point[x_end + i]
    return 0


@cache
def _recorder() -> Any:
    doubles = numba.types.CPointer(numba.float64)
    signature = numba.int64(numba.uint64, numba.uint64, doubles, doubles, numba.types.voidptr)
    return numba.cfunc(signature, cache=True)(_record)


def run_chains(
    density: Bound,
    starts: list[Callable[[], Array]],
    seeds: list[int],
    settings: Settings,
    cores: int,
    progress: Callable[[float], None],
) -> Chains:
    """A chain has its own sampler, seed and source of starting points, so cores change nothing."""
    z = np.empty((len(seeds), settings.draws // settings.thin, *density.shape))
    tables = [density.table.copy() for _ in seeds]
    for table, store in zip(tables, z, strict=True):
        table[[DRAW, LAST]] = -settings.warmup, settings.draws
        table[[THIN, STORE]] = settings.thin, store.ctypes.data
    models = [_nutpie_model(density, *pair) for pair in zip(tables, starts, strict=True)]
    stop, divergent = Event(), set[int]()

    def note(chains: list[Any]) -> None:
        divergent.update(draw - settings.warmup for draw in chains[0].divergent_draws)

    def run(model: CompiledPyMCModel, seed: int) -> Any:
        sampler = nutpie.sample(
            model,
            draws=settings.draws,
            tune=settings.warmup,
            chains=1,
            cores=1,
            seed=seed,
            target_accept=settings.target_accept,
            maxdepth=settings.max_depth,
            progress_bar=False,
            progress_callback=note,
            return_raw_trace=True,
            blocking=False,
            max_step_size=settings.max_step,
            # Steps are then limited by what is left of the posterior beyond a normal law.
            exact_normal_trajectory=True,
        )
        while not stop.is_set():
            with suppress(TimeoutError):
                return sampler.wait(timeout=0.2).get_arrow_trace()
            if model.user_data[DRAW] > settings.length(divergent.copy()):
                return sampler.abort().get_arrow_trace()
        sampler.cancel()
        return None

    pool = ThreadPoolExecutor(cores)
    try:
        runs = [pool.submit(run, *pair) for pair in zip(models, seeds, strict=True)]
        while wait(runs, timeout=_PROGRESS_SECONDS).not_done:
            done = np.mean([table[DRAW] for table in tables]) + settings.warmup
            progress(float(done / (settings.warmup + settings.draws)))
        traces = [run.result() for run in runs]
    finally:
        stop.set()  # After Ctrl-C no chain may go on, or be taken for a finished one.
        pool.shutdown(cancel_futures=True)

    def column(trace: Any, batch: int, name: str) -> Array:
        kept = pa.record_batch(trace[batch][0])[name][settings.warmup :]
        flat = (kept.flatten() if name == "x" else kept).to_numpy(zero_copy_only=False)
        return flat.reshape(-1, density.size) if name == "x" else flat

    # Where each chain happened to stop depends on the clock. This length does not.
    diverging = [np.flatnonzero(column(trace, 1, "diverging")) for trace in traces]
    length = settings.length(np.concatenate(diverging).tolist())

    def stack(batch: int, name: str) -> Array:
        return np.stack([column(trace, batch, name)[:length] for trace in traces])

    statistics = {name: stack(1, name) for name in _STATISTICS}
    return Chains(stack(0, "x"), z[:, : length // settings.thin], statistics)


def _nutpie_model(density: Bound, table: Array, start: Callable[[], Array]) -> CompiledPyMCModel:
    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=density.function,
        compiled_expand_func=_recorder(),
        initial_point_func=lambda _: start(),
        shared_data={},
        shared_var_keys={},
        user_data=table,
        n_expanded=density.size,
        shape_info=(["x"], [slice(density.size)], [(density.size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=density.size + math.prod(density.shape),
        _shapes={"x": (density.size,)},
        _coords={},
    )
