"""Whether a model is the one that `findings.published` is about."""

from collections.abc import Iterator

from jointdyn.study.messages import nearest
from jointdyn.study.schema import Study


def published_problems(primary: Study) -> Iterator[str]:
    """Why the primary model cannot test the published findings."""
    if (published := primary.findings.published) is None:
        return
    markers = {marker.name: marker for marker in primary.markers}
    if unknown := [key for key in ("cd4", "viral") if getattr(published, key) not in markers]:
        for key in unknown:
            name = getattr(published, key)
            yield f"findings.published.{key}: there is no marker {name!r}. {nearest(name, markers)}"
        return
    event, needs = primary.event, []
    if published.cd4 not in markers[published.viral].inputs:
        needs.append(f"{published.cd4} in the `first_rate` of a biexponential {published.viral}")
    stated = event.associations.values() if event else []
    terms = {"".join(term.split()) for listed in stated for term in listed}
    needs += [
        f"{' or '.join(options)} in event.association"
        for options in published.associations
        if terms.isdisjoint(options)
    ]
    if event and event.causes:
        needs.append("one event, with no competing causes")
    if primary.approach != "joint":
        needs.append("`approach: joint`")
    judged = [term for options in published.associations for term in options]
    endings = (*(f".{term}" for term in judged), f"rate1:{published.cd4}")
    needs += [
        f"{name} judged per SD, not under findings.parameters"
        for name in primary.findings.parameters
        if name.endswith(endings)
    ]
    if needs:
        yield (
            f"findings.published: to test these findings, the primary model needs "
            f"{'; '.join(needs)}. Change the model, or remove the key."
        )
