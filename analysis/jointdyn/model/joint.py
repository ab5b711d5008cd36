"""The composer: a study's parts, joined through the subjects' effects."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from jointdyn.data.prepare import kinds_of
from jointdyn.data.ranges import last_seen, shareable_facts
from jointdyn.data.trial import Scaling, Trial
from jointdyn.model.effects import ROOT, SD, Effects, normal_log_density
from jointdyn.model.events.entry import EntryRule, entry_data, entry_term
from jointdyn.model.events.frailty import FRAILTY
from jointdyn.model.events.likelihood import EventModel
from jointdyn.model.groups import NEW_CENTRES
from jointdyn.model.known import EstimatedCurve, KnownCurve, ObservedCurve, is_known
from jointdyn.model.means.base import Curve
from jointdyn.model.parameters import Context
from jointdyn.model.part import Part, Term
from jointdyn.model.regression import Rows
from jointdyn.model.special import log_normal_density
from jointdyn.model.tensors import Tensor, Tensors, Tree
from jointdyn.study.approach import known_markers, modelled_event, modelled_markers, users_of
from jointdyn.study.parts import Marker
from jointdyn.study.schema import Study
from jointdyn.study.source import DAYS_IN


class MarkerModel:
    def __init__(self, context: Context, marker: Marker, earlier: dict[str, Curve]) -> None:
        self.name, self.curve, self.family = marker.name, marker.curve, marker.family
        self.curve.declare(context, earlier)
        self.family.declare(context, self.curve)
        context.effects += [*self.curve.effects, *self.family.effects]
        # The label of the subject's log u, which is handled as one more effect.
        self.tail_effect = f"{self.name}.log_u" if self.family.has_subject_tails else None

    def visits(self, trial: Trial) -> Rows:
        return self.rows_of(trial.covariates, trial.valued(self.name))

    def rows_of(self, covariates: pd.DataFrame, table: pd.DataFrame) -> Rows:
        rows = Rows.of(covariates, table["subject"].to_numpy(), table["time"].to_numpy())
        return replace(rows, covariates=rows.covariates.assign(**self.family.at_visits(table)))

    def design(self, rows: Rows) -> Tree:
        """All that the law of a measurement at these rows needs."""
        return {"design": self.curve.design(rows), "family": self.family.design(rows)}

    def data(self, trial: Trial) -> Tree:
        rows = self.visits(trial)
        return self.design(rows) | {
            "outcome": self.family.data(trial.valued(self.name)) | {"subject": rows.subject},
            "further": self.family.further_data(trial),
            "all": np.arange(len(trial)),
        }

    def log_u(self, b: Tensors, design: Tree) -> Tensor:
        return b[self.tail_effect][design["subject"]] if self.tail_effect else 0.0

    def terms(self, p: Tensors, b: Tensors, data: Tree) -> list[Term]:
        mean = self.curve.value(p, b, data["design"])
        given = p | self.family.by_row(p, b, data["family"])
        terms = self.family.terms(given, mean, self.log_u(b, data["design"]), data["outcome"])
        terms += self.family.further_terms(p, b, data["further"])
        if self.tail_effect:
            # This ratio turns the stand-in into the true law of log u.
            log_u, sd = b[self.tail_effect], self.family.tail_sd(p)
            stand_in = log_normal_density(log_u / sd) - pt.log(sd)
            terms.append(Term(data["all"], self.family.log_u_density(p, log_u) - stand_in))
        return terms


class JointModel:
    """`p` holds population values by key, and `effects` has a row for each of `effect_labels`."""

    def __init__(self, study: Study, facts: dict[str, Any], trial: Trial | None = None) -> None:
        self.study, self.facts = study, facts
        days = DAYS_IN[study.data.time_unit]
        if trial is not None:
            facts["time_scale"] = (
                study.fixed_time_scale or float(2 * last_seen(trial).mean()) or 1.0
            )
            facts.setdefault("is_simulated", study.data.is_simulated)
            facts["kinds"] = {k: kind for k, kind in kinds_of(trial).items() if not is_known(k)}
            facts["scalings"] = {name: vars(scaling) for name, scaling in trial.scalings.items()}
            facts |= shareable_facts(trial, list(facts["kinds"]))
        self.time_scale: float = facts["time_scale"]
        self.scalings = {name: Scaling(**kept) for name, kept in facts["scalings"].items()}
        context = Context(
            study.priors, self.time_scale, bool(study.fixed_time_scale), days, facts, trial
        )

        self.markers: dict[str, MarkerModel] = {}
        curves: dict[str, Curve] = {}
        self.known: dict[str, KnownCurve] = {
            marker.name: ObservedCurve(context, marker, users_of(study, marker.name))
            if study.approach == "naive"
            else EstimatedCurve(context, marker)
            for marker in known_markers(study)
        }
        curves |= self.known
        for marker in modelled_markers(study):
            self.markers[marker.name] = MarkerModel(context, marker, curves)
            curves[marker.name] = self.markers[marker.name].curve
        event = modelled_event(study)
        if event and any(cause.transition.frailty_loading for cause in event.parts):
            context.effects.append(FRAILTY)
        self.effects = Effects(
            context,
            context.effects,
            modelled_markers(study),
            correlated=study.effects == "correlated",
        )
        own = {x.name: x for m in self.markers.values() for x in m.family.curves.values()}
        self.event = EventModel(context, event, curves | own) if event else None

        self.causes = self.event.causes if self.event else []
        self.needs_quadrature = bool(self.event and self.event.needs_quadrature)
        self.tailed = [marker for marker in self.markers.values() if marker.tail_effect]
        self.effect_labels = self.effects.labels + [str(m.tail_effect) for m in self.tailed]
        self.centres = context.centres
        self.effect_labels += [x.own_effect for x in self.centres if x.own_effect]
        families = [marker.family for marker in self.markers.values()]
        self.parts: list[Part] = [
            *curves.values(),
            *families,
            self.effects,
            *self.causes,
            *self.centres,
        ]
        self.every_part = [each for part in self.parts for each in (part, *part.inner)]
        # The likelihood's factors: each marker, then each cause.
        self.factors = [*self.markers, *(cause.name for cause in self.causes)]
        self.parameters, self.constants = context.parameters, context.constants

    @classmethod
    def for_trial(cls, study: Study, trial: Trial) -> "JointModel":
        """Scalings, codings and knots are learnt from `trial`, and then fixed."""
        return cls(study, {}, trial)

    def meeting(self, trial: Trial) -> "JointModel":
        """For prediction: if a subject is of a new centre, its effect is one of their own."""
        if all(centres.numbers(trial.covariates).all() for centres in self.centres):
            return self
        return JointModel(self.study, self.facts | {NEW_CENTRES: True})

    def with_observed(self, trial: Trial) -> Trial:
        """The trial whose covariates the curves of a naive fit can be evaluated on."""
        for curve in self.known.values():
            trial = curve.attach(trial) if isinstance(curve, ObservedCurve) else trial
        return trial

    def data(self, trial: Trial, resolution: int = 1, *, with_entry: bool = True) -> Tree:
        """`resolution` multiplies the nodes of every cumulative hazard."""
        trial = self.with_observed(trial)
        data: Tree = {"markers": {name: m.data(trial) for name, m in self.markers.items()}}
        group = self.effects.groups(trial.covariates)
        if self.effects.factors:
            data["group"] = group
        if carried := [x for x in self.centres if x.carrier]:
            data["centres"] = [x.design(trial.covariates, np.arange(len(trial))) for x in carried]
        if self.event and trial.episodes is not None:
            data["event"] = self.event.data(trial, resolution)
        return data | self.entry_data(trial) if with_entry else data

    def entry_data(self, trial: Trial, rule: EntryRule | None = None) -> Tree:
        """What `entry_terms` needs, if anyone entered late."""
        if not self.event or trial.episodes is None:
            return {}
        if not (entry := self.event.entries(trial)).any():
            return {}
        covariates = self.with_observed(trial).covariates
        late = Rows.of(covariates, np.flatnonzero(entry), entry[entry > 0])
        group = self.effects.groups(late.covariates)
        return {"entry": entry_data(self.event, late, len(self.shared), group, rule or EntryRule())}

    @property
    def shared(self) -> list[str]:
        """The labels of the effects that lasting until entry depends on."""
        causes = self.event.first_exits if self.event else []
        return [x for x in self.effects.labels if any(x in part.depends_on for part in causes)]

    def by_label(self, effects: Tensor) -> Tensors:
        return {label: effects[row] for row, label in enumerate(self.effect_labels)}

    def less_centres(self, p: Tensors, sums: Tensor, data: Tree) -> Tensor:
        """The effects, from their sums with their centres' departures, which measurements fix."""
        carried = (x for x in self.centres if x.carrier)
        for centres, design in zip(carried, data.get("centres", ()), strict=True):
            sums = sums[self.effect_labels.index(str(centres.carrier))].inc(
                -centres.departures(p, design)
            )
        return sums

    def inverse_root(self, p: Tensors) -> Tensor:
        """The inverse of the Cholesky factor of the effects' covariance."""
        normal, size = len(self.effects.labels), len(self.effect_labels)
        if not normal:
            return pt.constant(np.eye(size))
        inverse = pt.linalg.solve_triangular(
            p[ROOT], pt.constant(np.eye(normal)), lower=True, check_finite=False
        )
        if size == normal:
            return inverse / p[SD]
        tails = [marker.family.tail_sd(p)[None] for marker in self.tailed]
        sd = pt.concatenate([p[SD], *tails, *[np.ones(1)] * (size - normal - len(tails))])
        return pt.constant(np.eye(size))[:normal, :normal].set(inverse) / sd

    def sd_ratios(self, p: Tensors) -> Tensor:
        """By effect and group, its SD there over the one in `inverse_root`."""
        others = len(self.effect_labels) - len(self.effects.labels)
        tails = np.ones((others, self.effects.group_count))
        return pt.concatenate([self.effects.sds(p) / p[SD][:, None], tails])

    def inverse_roots(self, p: Tensors) -> Tensor:
        """`inverse_root` in each group."""
        return self.inverse_root(p) / self.sd_ratios(p).T[:, None]

    def effects_log_density(self, p: Tensors, effects: Tensor, group: Tensor = None) -> Tensor:
        """`group` is that of `data`, which has one wherever SDs differ between groups."""
        if not self.effect_labels:
            return pt.zeros((effects.shape[1],))
        if not self.effects.factors:
            return normal_log_density(self.inverse_root(p), effects)
        assert group is not None
        ratios = self.sd_ratios(p)
        pooled = effects / pt.stack([ratios[row][group] for row in range(len(self.effect_labels))])
        return normal_log_density(self.inverse_root(p), pooled) - pt.log(ratios).sum(axis=0)[group]

    def quantities(self, p: Tensors) -> Tensors:
        """What is reported besides the parameters, by name."""
        of_causes = {name: x for cause in self.causes for name, x in cause.quantities(p).items()}
        return self.effects.quantities(p) | of_causes

    def terms(self, p: Tensors, effects: Tensor, data: Tree) -> dict[str, list[Term]]:
        """The log likelihood given the effects, for each factor that has data."""
        b = self.by_label(effects)
        terms = {
            name: marker.terms(p, b, data["markers"][name])
            for name, marker in self.markers.items()
            if name in data["markers"]
        }
        if self.event and "event" in data:
            for at, cause in enumerate(self.causes):
                terms[cause.name] = self.event.cause_terms(at, p, b, data["event"])
        return terms

    def entry_terms(self, p: Tensors, data: Tree) -> list[Term]:
        """The correction for delayed entry, which no subject's own effects enter."""
        if not self.event or "entry" not in data:
            return []
        entry, shared = data["entry"], self.shared
        if not shared:
            return [Term(entry["subject"], -self.event.log_survival(p, {}, entry["designs"]))]
        root = pt.dot(p[ROOT], self.effects.axes(p, shared))
        sds = self.effects.sds(p)[:, entry["group"]]
        loadings = {x: root[at][:, None] * sds[at] for at, x in enumerate(self.effects.labels)}
        return [entry_term(self.event, p, loadings, len(shared), entry)]

    def loadings(self, p: Tensors) -> Tensor:
        """By factor and effect: the factor is nearly a fixed function of loading times effect."""
        rows = [
            dict.fromkeys(marker.curve.depends_on, 1 / marker.family.spread(p))
            | {effect.label: 1.0 for effect in marker.family.effects}
            | {str(marker.tail_effect): 1.0}
            for marker in self.markers.values()
        ]
        rows += self.event.loadings(p) if self.event else []
        flat = [row.get(label, 0.0) for row in rows for label in self.effect_labels]
        entries = pt.stack([pt.as_tensor(entry, dtype="float64") for entry in flat])
        return entries.reshape((len(rows), len(self.effect_labels)))
