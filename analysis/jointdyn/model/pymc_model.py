"""The PyMC model: the one definition of the posterior."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from jointdyn.data.trial import Trial
from jointdyn.inference.backend.jit import DRAWING
from jointdyn.inference.stored import variable_name
from jointdyn.model.events.entry import EntryRule
from jointdyn.model.parameters import Parameter
from jointdyn.model.population import Population
from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree, as_array, map_tree

# Each family of study.priors: its distribution, and that distribution's names for its arguments.
_DISTRIBUTIONS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "normal": (pm.Normal, ("mu", "sigma")),
    "student_t": (pm.StudentT, ("nu", "mu", "sigma")),
    "half_normal": (pm.HalfNormal, ("sigma",)),
    "half_cauchy": (pm.HalfCauchy, ("beta",)),
    "lognormal": (pm.LogNormal, ("mu", "sigma")),
    "exponential": (pm.Exponential, ("lam",)),
    "gamma": (pm.Gamma, ("alpha", "beta")),
    "inverse_gamma_variance": (pm.InverseGamma, ("alpha", "beta")),
    "lkj": (pm.Beta, ("alpha", "beta")),
}


@dataclass(frozen=True)
class _Run:
    """Neighbouring entries of one parameter whose priors are of one family: one PyMC variable."""

    parameter: Parameter
    entries: slice
    family: str
    arguments: list[Array]

    @property
    def name(self) -> str:
        return f"{self.parameter.key}:{self.entries.start}"

    @property
    def labels(self) -> tuple[str, ...]:
        return self.parameter.labels[self.entries]

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.parameter.is_scalar else (self.entries.stop - self.entries.start,)

    @property
    def is_variance(self) -> bool:
        return self.family == "inverse_gamma_variance"

    def title(self, *, is_reported: bool) -> str:
        """For users. Only the reported value itself may have a name of summary.csv."""
        key, labels = self.parameter.key, self.parameter.labels
        if self.labels != labels:
            key += f"[{self.entries.start}:{self.entries.stop}]"
        is_plain = is_reported and (self.parameter.is_scalar or key not in labels)
        return key if is_plain else f"{key} ({'variance' if self.is_variance else 'raw'})"

    def distribution(self, arguments: list[Tensor], shape: tuple[int, ...]) -> Tensor:
        distribution, names = _DISTRIBUTIONS[self.family]
        return distribution.dist(**dict(zip(names, arguments, strict=True)), shape=shape)

    def own(self, variables: Tensors) -> Tensor:
        x = variables[self.parameter.key]
        return x[self.entries] if self.shape and self.shape[0] < len(self.parameter.labels) else x

    def variable(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """This run's PyMC variable from its entries, and the log |Jacobian|."""
        return (x * x, pt.log(2 * x).sum()) if self.is_variance else (x, 0.0)

    def log_density(self, x: Tensor, arguments: list[Tensor]) -> Tensor:
        value, log_jacobian = self.variable(x)
        return pm.logp(self.distribution(arguments, self.shape), value).sum() + log_jacobian


def _runs(population: Population) -> Iterator[_Run]:
    for parameter in population.model.parameters:
        for family, group in groupby(enumerate(parameter.priors), lambda pair: pair[1].family):
            places, priors = zip(*group, strict=True)
            entries = slice(places[0], places[-1] + 1)
            arguments = np.array([prior.arguments for prior in priors]).T
            if family == "lkj":
                shape = arguments[0] + population.model.effects.extra_shape[entries]
                arguments = np.stack([shape, shape])
            columns = arguments[:, 0] if parameter.is_scalar else arguments
            yield _Run(parameter, entries, family, list(columns))


def _assemble(
    runs: list[_Run], draws: list[Tensor], join: Callable[..., Tensor], sqrt: Callable[..., Tensor]
) -> Tensors:
    pieces: dict[str, list[Tensor]] = {}
    for run, draw in zip(runs, draws, strict=True):
        pieces.setdefault(run.parameter.key, []).append(sqrt(draw) if run.is_variance else draw)
    return {key: join(parts, axis=-1) if parts[1:] else parts[0] for key, parts in pieces.items()}


def model_inputs(population: Population, data: Tree, prior_powers: dict[str, float]) -> Tree:
    """All the numbers of a model. `weights` has one for each factor, then one for all the rest."""
    inputs = {
        "data": data,
        "constants": population.constants,
        "priors": {run.name: run.arguments for run in _runs(population)},
        "prior_powers": prior_powers,
        "weights": np.ones(len(population.model.factors) + 1),
    }
    return map_tree(lambda _, value: as_array(value), inputs)


@dataclass(frozen=True)
class PymcModel:
    model: pm.Model
    inputs: Tree  # `model_inputs` as pm.Data
    effects: Tensor
    _runs: list[_Run]

    def substitutes(self, variables: Tensors) -> tuple[dict[Tensor, Tensor], Tensor]:
        """For each population value variable, its value given `variables`; and log |Jacobian|."""
        values, log_jacobians = zip(
            *(run.variable(run.own(variables)) for run in self._runs), strict=True
        )
        keys = [self.model.rvs_to_values[rv] for rv in self.model.free_RVs[:-1]]
        return dict(zip(keys, values, strict=True)), sum(log_jacobians, pt.zeros(()))


def compilable_model(population: Population, numbers: Tree) -> PymcModel:
    """From `model_inputs`. Each is `pm.Data`, and the sampler brings its own transforms."""
    joint = population.model
    with pm.Model(check_bounds=False) as model:
        inputs = map_tree(lambda _, array: pm.Data(f"data {len(model.data_vars)}", array), numbers)
        runs, p = _add_priors(population, inputs, default_transform=None)
        effects = pm.Flat("effects", shape=(len(joint.effect_labels), pm.Data("subjects", 1)))
        for run, draw in zip(runs, model.free_RVs, strict=False):
            if (power := inputs["prior_powers"].get(run.parameter.key)) is not None:
                x = pt.sqrt(draw) if run.is_variance else draw
                log_prior = run.log_density(x, inputs["priors"][run.name])
                pm.Potential(f"power of {draw.name}", (power - 1) * log_prior)
        weights = inputs["weights"]
        rest = [term.values.sum() for term in joint.entry_terms(p, inputs["data"])]
        group = inputs["data"].get("group")
        law = pt.add(joint.effects_log_density(p, effects, group).sum(), *rest)
        pm.Potential("law", weights[-1] * law)
        for at, terms in enumerate(joint.terms(p, effects, inputs["data"]).values()):
            pm.Potential(f"factor {at}", weights[at] * _total(terms))
    return PymcModel(model, inputs, effects, runs)


def readable_model(population: Population, trial: Trial) -> pm.Model:
    """The same posterior, for PyMC's own tools. It has a variable for each row of summary.csv."""
    joint = population.model
    # A fit's model has the quadrature that it settled on.
    arrays = joint.data(trial, joint.facts.get("resolution", 1), with_entry=False)
    arrays |= joint.entry_data(trial, EntryRule(**joint.facts.get("entry_rule", {})))
    numbers = model_inputs(population, arrays, {})
    # As `pm.Data`, the design arrays would crowd the parameters out of a drawing of the model.
    inputs = map_tree(lambda _, array: pt.constant(array, dtype=array.dtype), numbers)
    with pm.Model(coords={"subject": trial.ids, "effect": joint.effect_labels}) as model:
        data, p = inputs["data"], _add_priors(population, inputs)[1]
        effects = unit = np.eye(len(joint.effect_labels))
        if joint.effect_labels:
            root = pt.linalg.solve_triangular(joint.inverse_root(p), pt.constant(unit), lower=True)
            if "group" in data:
                root = joint.sd_ratios(p).T[data["group"], :, None] * root
            effects = pm.MvNormal("effects", 0 * unit[0], chol=root, dims=("subject", "effect"))
        for factor, terms in joint.terms(p, effects.T, data).items():
            pm.Potential(variable_name(f"log likelihood of {factor}"), _total(terms))
        if terms := joint.entry_terms(p, data):
            pm.Potential("correction for delayed entry", _total(terms))

        reported = population.quantities(p)
        for item in joint.parameters:
            if item.is_scalar or item.exchangeable:
                reported[item.key] = p[item.key]
            else:
                reported |= {label: p[item.key][at] for at, label in enumerate(item.labels)}
        for label, value in reported.items():
            if variable_name(label) not in model.named_vars:
                pm.Deterministic(variable_name(label), value)
    return model


def _add_priors(population: Population, inputs: Tree, **options: Any) -> tuple[list[_Run], Tensors]:
    """To the open model, a variable for each run. Also gives the values that follow from them."""
    model, runs = pm.Model.get_context(), list(_runs(population))
    draws = [run.distribution(inputs["priors"][run.name], run.shape) for run in runs]
    p = population.values(_assemble(runs, draws, pt.concatenate, pt.sqrt), inputs["constants"])
    for run, draw in zip(runs, draws, strict=True):
        name = variable_name(run.title(is_reported=p[run.parameter.key] is draw))
        dims = (f"{name} entry",) if run.shape else None
        if dims:
            model.add_coord(dims[0], run.labels)
        model.register_rv(draw, name, dims=dims, **options)
    return runs, p


def _total(terms: list[Any]) -> Tensor:
    return pt.add(*(term.values.sum() for term in terms))


def log_priors(population: Population, variables: Tensors) -> Tensors:
    """The log prior density of each parameter's variables, by key."""
    totals: Tensors = {}
    for run in _runs(population):
        density = run.log_density(run.own(variables), run.arguments)
        totals[run.parameter.key] = totals.get(run.parameter.key, 0.0) + density
    return totals


def draw_priors(population: Population, draws: int, rng: np.random.Generator) -> Arrays:
    """Values by key, with a leading draw axis."""
    runs = list(_runs(population))
    variables = [run.distribution(run.arguments, (draws, *run.shape)) for run in runs]
    with np.errstate(all="ignore"):  # a vague inverse gamma overflows
        drawn = pm.draw(variables, random_seed=rng, mode=DRAWING)
    return population.values_of(_assemble(runs, drawn, np.concatenate, np.sqrt))
