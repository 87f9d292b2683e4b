"""From the mends of some outcomes or nodes to a result's findings and pictures."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
from scipy.special import ndtri

from pymc_credal.backend.lattice import Rounding
from pymc_credal.backend.records import Variables, Verdict, ViewEvidence
from pymc_credal.diagnostics.findings import Finding, finding_variables
from pymc_credal.diagnostics.models.pictures import of_pair, of_ranks
from pymc_credal.diagnostics.models.residuals import Residuals
from pymc_credal.diagnostics.pictures import Picture, stack_pictures
from pymc_credal.faults.mending import Named
from pymc_credal.faults.symptoms import Symptom, coarse_rounding, dependence
from pymc_credal.faults.unseen import Missable
from pymc_credal.wording import rounded

Key = TypeVar("Key")
MAX_FINDINGS = 4
MAX_SUBJECTS = 4  # outcomes or nodes whose mends are looked for
N_MENDED = 41  # data sets from the mended model, behind its curve in a picture


@dataclass(frozen=True)
class Candidate:
    """A finding, and what decides whether and where it is listed."""

    finding: Finding
    title: str
    picture: Callable[[], Picture]
    weight: float  # what is lost in log likelihood without its mend; infinite for a root cause
    support: float = 0.0  # as in `Named`
    same: Hashable = None  # of findings that share this, only the first is listed
    named: Named | None = None


def view_p_values(verdict: Verdict) -> dict[str, float]:
    return dict(zip((view.name for view in verdict.views), verdict.view_p_values, strict=True))


def strongest(views: Sequence[ViewEvidence], p_values: Mapping[str, float]) -> tuple[float, float]:
    """The strength and the p-value of the strongest view."""
    best = max(views, key=lambda one: one.strength)
    return best.strength, p_values[best.view.name]


def suspects(strengths: Mapping[Key, tuple[float, float]], alpha: float) -> list[Key]:
    """Of subjects with their `strongest` view: those at fault, or the two nearest."""
    order = sorted(strengths, key=lambda key: -strengths[key][0])
    return [key for key in order if strengths[key][1] <= alpha][:MAX_SUBJECTS] or order[:2]


def of_mend(
    named: Named, picture: Callable[[], Picture], alpha: float, same: Hashable
) -> Candidate:
    site, described = named.found.site, named.description
    view = site.views[0].view
    title = described.title + _in_outcome(view.outcome, described.title)
    # A size is as many standard errors from the usual one as its mend's likelihood says.
    reach = ndtri(1 - alpha / 2) / np.sqrt(2 * max(named.loss, 0.5))
    if described.usual == 1 and described.size > 0:
        ends = np.exp(min(reach * abs(np.log(described.size)), 50) * np.array([-1, 1]))
    else:
        ends = described.usual + reach * abs(described.size - described.usual) * np.array([-1, 1])
    # The odds for a mend bound its p-value, if a grosser fault has hidden it from its own views.
    p_value = min(site.p_value, alpha * np.exp(-max(named.support, 0)))
    finding = Finding(
        view.name,
        _text(title, described.measure, described.mend, named.gain),
        described.size,
        ends[0],
        ends[1],
        direction=1 if described.size > described.usual else -1,
        p_value=p_value,
        gain=named.gain,
    )
    is_doubtful = not site.subject.is_sound and site.p_value > alpha
    support = min(named.support, -1) if is_doubtful else named.support
    return Candidate(finding, title, picture, named.loss, support, same, named)


def of_symptom(
    symptom: Symptom, label: str, p_value: float, picture: Callable[[], Picture], weight: float
) -> Candidate:
    observed, lower, middle, upper = symptom.numbers
    text = _text(symptom.title, symptom.measure, symptom.mend, symptom.gain)
    direction = 1 if observed > middle else -1
    finding = Finding(label, text, observed, lower, upper, direction, p_value, gain=symptom.gain)
    return Candidate(finding, symptom.title, picture, weight, same=label)


def of_rounding(name: str, rounding: Rounding, residuals: Residuals) -> Candidate:
    picture = partial(of_ranks, residuals)
    return of_symptom(coarse_rounding(name, rounding), f"rounding of {name}", 0, picture, np.inf)


def of_dependence(outcomes: Sequence[Residuals], label: str, p_value: float) -> Iterator[Candidate]:
    """The pair of outcomes whose correlation is furthest out, if any is outside its range."""
    errors = np.stack([one.bounded for one in outcomes], axis=1)
    errors -= errors.mean(axis=2, keepdims=True)
    errors /= np.linalg.norm(errors, axis=2, keepdims=True) + 1e-300
    pairs = np.triu_indices(len(outcomes), 1)
    band = outcomes[0].band((errors @ errors.swapaxes(1, 2))[:, *pairs])
    if abs(band.excess[worst := band.worst]) > 1 and p_value <= outcomes[0].alpha:
        first, second = (outcomes[side[worst]] for side in pairs)
        symptom = dependence(first.name, second.name, band[worst].numbers, errors.shape[2])
        yield of_symptom(symptom, label, p_value, partial(of_pair, first, second), symptom.gain)


def listed(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The supported ones, or else the best one: the test has shown that something is wrong."""
    supported = [one for one in candidates if one.support >= 0]
    supported = supported or sorted(candidates, key=lambda one: -one.support)[:1]
    first: dict[Hashable, Candidate] = {}
    for one in sorted(supported, key=lambda one: -one.weight):
        first.setdefault(one.same, one)
    by_label = {one.finding.label: one for one in reversed(first.values())}
    return [one for one in first.values() if by_label[one.finding.label] is one][:MAX_FINDINGS]


def fault_variables(
    shown: Sequence[Candidate], always: Sequence[Picture], p_value: float
) -> Variables:
    """`always` are pictures to keep even if no finding needs them, and `p_value` is the test's."""
    findings: list[Finding] = []
    pictures: dict[str, Picture] = {}
    for number, one in enumerate(shown, 1):
        picture = one.picture()
        pictures.setdefault(picture.name, replace(picture, title=f"{number}. {one.title}"))
        own = p_value if number == 1 else max(one.finding.p_value, p_value)
        findings.append(replace(one.finding, picture=picture.name, p_value=own))
    for picture in always:
        pictures.setdefault(picture.name, picture)
    variables = finding_variables(findings) | stack_pictures(list(pictures.values()))
    return variables | {"likely_fault": ((), findings[0].label if findings else "")}


def unseen_variables(
    missable: Sequence[Missable], always: Sequence[Picture], alpha: float
) -> Variables:
    findings = []
    for one in missable:
        view, reach = one.site.views[0].view, ndtri(1 - alpha / 2) * one.error
        words = one.words + _in_outcome(view.outcome, "")
        text, direction = f"Not shown, but could have gone unseen: {words}.", np.sign(one.estimate)
        findings.append(
            Finding(
                view.name, text, one.estimate, -reach, reach, direction, one.site.p_value, words
            )
        )
    return fault_variables([], always, 1) | finding_variables(findings)


def owned(picture: Picture, owner: str) -> Picture:
    """Named as the witness that it stands in for. One along a covariate bears that one's name."""
    is_named = not owner or picture.name.partition(" (")[0] == owner
    return picture if is_named else replace(picture, name=f"{owner}: {picture.name}")


def _text(title: str, measure: str, mend: str, gain: float) -> str:
    if not mend:
        return f"{title}: {measure}."
    if not gain >= 1:
        return f"{title}: {measure}. Try {mend.rstrip(',')}."
    mend = mend[0].upper() + mend[1:]
    return f"{title}: {measure}. {mend} would gain about {rounded(gain, max(gain, 10))} in elpd."


def _in_outcome(owner: str, title: str) -> str:
    """Words for the outcome or node at fault, unless it is the only one or is named already."""
    return f' in "{owner}"' if owner and f" of {owner}=" not in title else ""
