"""The model as it was fitted, written out from what the fit stored."""

from jointdyn.files import read_json
from jointdyn.model.events.base import Cause
from jointdyn.model.part import Facts
from jointdyn.report.maths import Maths
from jointdyn.report.page import Report
from jointdyn.report.text import MINUS, Html, join, number, paragraph, series
from jointdyn.study.approach import modelled_event, modelled_markers
from jointdyn.study.labels import capital
from jointdyn.study.parts import Marker
from jointdyn.study.schema import Study


class Block(Maths):
    """What the parts of one marker or cause write."""

    def __init__(self, study: Study, facts: Facts) -> None:
        super().__init__()
        self.study, self.facts = study, facts
        self._lines: list[Html] = []

    def columns(self, key: str) -> list[str]:
        """The names of the columns of the formula that has this key."""
        return self.facts[key]["coding"]["names"]

    def covariates(self, key: str, letter: str, prefix: str) -> list[str]:
        """A term for each of those columns but the intercept."""
        names = [name for name in self.columns(key) if name != "Intercept"]
        return [self.coefficient(letter, prefix + name) + self.column(name) for name in names]

    def line(self, start: str, terms: list[str] | None = None, end: str = "") -> None:
        self._lines.append(self.equation(start, terms, end))

    def note(self, template: str, *values: object) -> None:
        """A sentence. A list among the values is written as a series."""
        texts = (series(value) if isinstance(value, list) else value for value in values)
        self._lines.append(paragraph(template, *texts))

    def html(self) -> Html:
        return join([*self._lines, self.key()])


def equations(report: Report) -> Html:
    path = f"fits/{report.shown}/model.json"
    if not report.has(path):
        return Html()
    model, facts = report.fits[report.shown], read_json(report.results / path)["facts"]
    modelled, event = modelled_markers(model), modelled_event(model)
    blocks = [_marker(model, marker, facts) for marker in modelled]
    if modelled:
        blocks.append(_effects(model, modelled))
    if event:
        blocks += [_event(model, cause, facts) for cause in event.parts_given(facts)]
    return join(blocks)


def _effects(model: Study, markers: list[Marker]) -> Html:
    apart = [marker.name for marker in markers if marker.effects == "independent"]
    law = "are independent and normal, with mean zero"
    if len(apart) < len(markers):
        law = "are normal, with mean zero and a free covariance matrix"
    notes = []
    if markers[1:] and len(apart) < len(markers):
        notes.append(f"Those of different markers are {model.effects}.")
        notes += [f"Each effect of {name} is independent of every other effect." for name in apart]
    for marker in markers:
        by = {"": marker.sd_by} if isinstance(marker.sd_by, str) else marker.sd_by or {}
        for effect, factor in by.items():
            which = f"The effect {effect}" if effect else "Each effect"
            notes.append(f"{which} of {marker.name} has an SD for each level of {factor}.")
    if any(marker.sd_by for marker in markers):
        notes.append("Where no level is named, an SD is the root mean square of the levels' SDs.")
    text = "Each subject's random effects {} {}. {}"
    return paragraph(text, Maths().inline("b_i"), law, " ".join(notes))


def _marker(model: Study, marker: Marker, facts: Facts) -> Html:
    block, name, family = Block(model, facts), marker.name, marker.family
    block.line(family.observation(block))
    marker.curve.write(block)
    family.write(block)
    scaled = marker.label
    if marker.standardise:
        scaling = facts["scalings"][name]
        scaled = (
            f"({scaled} {MINUS} {number(scaling['centre'], 4)}) / {number(scaling['scale'], 4)}"
        )
    lead = "<b>{}</b>: {}. For subject <i>i</i> at visit <i>j</i>, <i>y</i> is {}."
    title = capital(model.labels.with_unit(name)) if name in model.labels.root else name
    return join([paragraph(lead, title, family.model_words, scaled), block.html()])


def _event(model: Study, cause: Cause, facts: Facts) -> Html:
    block = Block(model, facts)
    cause.write(block)
    title = capital(model.labels.event(cause.name))
    return join([paragraph("<b>{}</b>: {}.", title, cause.model_words), block.html()])
