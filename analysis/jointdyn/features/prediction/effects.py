"""Draws of new subjects' effects given their histories, by importance resampling.

A subject's likelihood is approximated once, by a normal at its mode. Under each population draw
that normal meets the draw's own law of the effects, and is moved by Newton steps. Subjects whose
weights stay uneven get a proposal fitted to their weighted points, and more points. Every subject
uses the same quasi-random numbers, so equal histories get equal predictions.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pytensor
from scipy import special
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.model.effects import ROOT
from jointdyn.model.joint import JointModel
from jointdyn.model.population import one_draw
from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree, as_arrays, numeric
from jointdyn.seeds import generator
from jointdyn.study.messages import listing

# The points tried under each population draw, and the effective number that lets a subject stop.
# Few points serve only where weights are nearly even: they miss the tail of a curved posterior.
ROUNDS = ((8, 6.5), (32, 20.0), (128, 48.0), (512, 8.0))
KEPT = 4
_LOGISTIC_SCALE, _RARITY = 0.62, 1e-6
_COLUMNS_AT_ONCE = 4096
_NEWTON_STEPS, _STEPS_A_DRAW, _HALVINGS = 30, 2, 12


@dataclass(frozen=True)
class SubjectDraws:
    """`effects` is by population draw, effect, subject and the `KEPT` draws of each.

    `unusual` subjects have effects that hardly anyone in the fitted population has.
    """

    effects: Array
    effective_size: Array
    reliable: Array
    unusual: Array


class EffectSampler:
    def __init__(self, model: JointModel, values: Arrays, seed: int) -> None:
        self.model, self.seed = model, seed
        self.draws = [one_draw(values, at) for at in range(len(values[ROOT]))]
        self.typical = {key: value.mean(axis=0) for key, value in values.items()}
        self.typical[ROOT] = np.linalg.cholesky((values[ROOT] @ values[ROOT].mT).mean(axis=0))
        self.size = len(model.effect_labels)
        self._inverse_roots = numeric(model.inverse_roots)
        self._precisions = [(x := self._inverse_roots(p)).mT @ x for p in self.draws if self.size]
        self._log_density = numeric(self._joint)
        self._with_gradient = numeric(self._joint_and_gradient)

    def _joint(self, p: Tensors, effects: Tensor, data: Tree) -> Tensor:
        total = self.model.effects_log_density(p, effects, data.get("group"))
        for terms in self.model.terms(p, effects, data).values():
            for term in terms:
                total = total[term.subject].inc(term.values)
        return total

    def _joint_and_gradient(self, p: Tensors, effects: Tensor, data: Tree) -> Tree:
        total = self._joint(p, effects, data)
        return total, pytensor.grad(total.sum(), effects)

    def _data(self, histories: Trial) -> Tree:
        resolution = self.model.facts.get("resolution", 1)
        return as_arrays(self.model.data(histories, resolution, with_entry=False))

    def _slope(self, p: Arrays, effects: Array, data: Tree) -> tuple[Array, Array]:
        """With a row a subject. Where the arithmetic fails, the density is 0."""
        value, gradient = self._with_gradient(p, effects.T, data)
        sound = np.isfinite(value) & np.isfinite(gradient).all(axis=0)
        return np.where(sound, value, -np.inf), np.where(sound, gradient, 0).T

    def _modes(self, data: Tree, group: Array) -> tuple[Array, Array]:
        """Each subject's mode, and the curvature that their likelihood adds there."""
        inverse_root, subjects = self._inverse_roots(self.typical)[group], len(group)
        root = np.linalg.inv(inverse_root)

        def slope(z: Array) -> tuple[Array, Array]:
            value, gradient = self._slope(self.typical, np.matvec(root, z), data)
            return value, np.vecmat(gradient, root)

        z, moving = np.zeros((subjects, self.size)), np.ones(subjects, bool)
        value, gradient = slope(z)
        for _ in range(_NEWTON_STEPS):
            hessian = np.stack([gradient - slope(z + h)[1] for h in 1e-5 * np.eye(self.size)], -1)
            curvature, axes = np.linalg.eigh((hessian + hessian.mT) / 2e-5)
            step = np.matvec(axes, np.vecmat(gradient, axes) / np.abs(curvature).clip(1))
            moving &= np.vecdot(step, gradient) > 0.01
            if not moving.any():
                break
            waiting = moving.copy()
            for halvings in range(_HALVINGS):
                there = z + step / 2**halvings
                new_value, new_gradient = slope(there)
                up = waiting & (new_value > value)
                z[up], value[up], gradient[up] = there[up], new_value[up], new_gradient[up]
                if not (waiting := waiting & ~up).any():
                    break
            moving &= ~waiting
        added = (axes * (curvature - 1).clip(0, 1e12)[:, None]) @ axes.mT
        return np.matvec(root, z), inverse_root.mT @ added @ inverse_root

    def _normals(self, histories: Trial) -> Iterator[tuple[Array, Array]]:
        """Under each population draw: every subject's approximate mean and covariance root."""
        data, group = self._data(histories), self.model.effects.groups(histories.covariates)
        modes, information = self._modes(data, group)
        for p, precision in zip(self.draws, self._precisions, strict=True):
            root = np.linalg.inv(np.linalg.cholesky(information + precision[group])).mT
            mean, reach = modes.copy(), np.ones((len(modes), 1))
            value, gradient = self._slope(p, mean, data)
            for _ in range(_STEPS_A_DRAW):
                there = mean + reach * np.matvec(root, np.vecmat(gradient, root))
                new_value, new_gradient = self._slope(p, there, data)
                up = new_value > value
                mean[up], value[up], gradient[up] = there[up], new_value[up], new_gradient[up]
                reach[~up] /= 3
            yield mean, root

    @threadpool_limits.wrap(1)  # On a busy machine, threads make each tiny solve take 10 ms.
    def sample(self, histories: Trial) -> SubjectDraws:
        count, size = len(histories), self.size
        if not size:
            none, every = np.empty((len(self.draws), 0, count, KEPT)), np.ones(count, bool)
            return SubjectDraws(none, every * float(len(self.draws)), every, ~every)
        means, roots = (np.array(part) for part in zip(*self._normals(histories), strict=True))
        shift, scale = np.zeros((count, size)), np.tile(np.eye(size), (count, 1, 1))
        effects = np.empty((len(self.draws), size, count, KEPT))
        effective, waiting = np.zeros(count), np.arange(count)
        for points, enough in ROUNDS:
            for chunk in np.array_split(waiting, -(-len(waiting) * points // _COLUMNS_AT_ONCE)):
                data = self._data(histories.take(np.repeat(chunk, points)))
                mean = means[:, chunk] + np.matvec(roots[:, chunk], shift[chunk])
                found = self._resample(data, mean, roots[:, chunk] @ scale[chunk], points)
                effects[:, :, chunk], effective[chunk], centre, covariance = found
                shift[chunk] += np.matvec(scale[chunk], centre)
                scale[chunk] = scale[chunk] @ np.linalg.cholesky(covariance + 0.01 * np.eye(size))
            if not len(waiting := waiting[~(effective[waiting] >= enough)]):
                break
        if (impossible := np.flatnonzero(effective == 0)).size:
            raise InputError(
                f"The fitted model gives no probability to the histories of subjects "
                f"{listing(histories.ids[impossible].tolist())}. Check their values and units."
            )
        normal = len(self.model.effects.labels)
        group = self.model.effects.groups(histories.covariates)
        white = np.matvec(self._inverse_roots(self.typical)[group], effects.mean(axis=(0, 3)).T)
        unusual = special.chdtrc(normal, (white[:, :normal] ** 2).sum(axis=1)) < _RARITY
        reliable = ~np.isin(np.arange(count), waiting)
        return SubjectDraws(effects, effective * len(self.draws), reliable, unusual)

    def _resample(self, data: Tree, mean: Array, root: Array, points: int) -> tuple[Array, ...]:
        """The kept effects, the effective points a draw, and the standardised points' moments."""
        draws, count, size = mean.shape
        rng = generator(self.seed, "new subjects", points)
        u = qmc.Sobol(size, rng=rng).random_base2((draws * points - 1).bit_length())
        # In this order, evenly spaced picks are a run of the sequence, and so are evenly spread.
        u = u[: draws * points].reshape(draws, -1, KEPT, size).swapaxes(1, 2)
        u = u.reshape(draws, points, size).mT + 2.0**-31
        standard, log_proposal = _LOGISTIC_SCALE * special.logit(u), np.log(u * (1 - u)).sum(axis=1)
        marks = (np.arange(KEPT) + rng.random((draws, 1))) / KEPT

        kept, weights = np.empty((draws, size, count, KEPT)), np.empty((draws, count, points))
        for at, p in enumerate(self.draws):
            effects = (mean[at][..., None] + root[at] @ standard[at]).swapaxes(0, 1)
            joint = self._log_density(p, effects.reshape(size, -1), data).reshape(count, points)
            joint = np.where(joint < np.inf, joint - log_proposal[at], -np.inf)
            with np.errstate(invalid="ignore"):
                weights[at] = special.softmax(joint, axis=1)
            chosen = (weights[at].cumsum(axis=1)[:, None, :-1] < marks[at][:, None]).sum(axis=2)
            kept[at] = np.take_along_axis(effects, chosen[None], axis=2)
        effective = np.nan_to_num(1 / (weights**2).sum(axis=2).mean(axis=0))
        pooled = np.nan_to_num(weights, nan=1 / points).swapaxes(0, 1).reshape(count, -1) / draws
        flat = standard.mT.reshape(-1, size)
        centre = pooled @ flat
        second = pooled @ (flat[:, :, None] * flat[:, None]).reshape(len(flat), -1)
        covariance = second.reshape(count, size, size) - centre[:, :, None] * centre[:, None]
        return kept, effective, centre, covariance
