"""The separate faults among the views that reject, each with those that it explains folded in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pymc_credal.backend.causes import OF_THE_MEAN, OVERALL, likely_fault
from pymc_credal.backend.records import FITTED, Verdict, Weighed

MAX_FAULTS = 6
OF_THE_SPREAD = ("spread along", "spread by level")
#: The families that a pass reports on, the most asked about first.
ASKED = ("spread", "values", "neighbours", "levels", "bend", "link", "interaction")
ASKED_NEXT = ("spread along", "trend", "location", "tails", "statistics")


@dataclass(frozen=True)
class Fault:
    clue: Weighed
    p_value: float  # adjusted; the smallest among the views that it explains
    needed: float  # the evidence at which its view alone would reject


class Errors(Protocol):
    """What the residuals behind a view say, beyond its evidence."""

    @property
    def inflation(self) -> float:
        """Their variance, over what the model expects."""

    @property
    def is_overdispersed_beyond_zeros(self) -> bool: ...


def find_faults(verdict: Verdict, alpha: float, errors: Callable[[Weighed], Errors]) -> list[Fault]:
    """The most specific first. After a pass, the views that came nearest to rejecting."""
    p_values = dict(zip((view.name for view in verdict.views), verdict.view_p_values, strict=True))
    critical = float(np.quantile(verdict.null, 1 - alpha))

    def needed(one: Weighed) -> float:
        return critical - float(np.log(one.view.share))

    strongest_first = sorted(verdict.weighed, key=lambda one: -one.strength)
    left = [one for one in _one_of_each_name(strongest_first) if p_values[one.view.name] <= alpha]
    if not left:
        return [Fault(one, p_values[one.view.name], needed(one)) for one in _nearest(verdict)]

    faults: list[Fault] = []
    while left and len(faults) < MAX_FAULTS:
        # The first may be a view that does not reject by itself, but explains one that does.
        cause = likely_fault(left if faults else verdict.weighed)
        if cause.view.aspect == "zeros" and errors(cause).is_overdispersed_beyond_zeros:
            own = [one for one in left if one.view.outcome == cause.view.outcome]
            cause = next((one for one in own if one.view.aspect == "dispersion"), cause)
        explained = [one for one in left if _explains(cause, one)] + left[:1] * (not faults)
        p_value = min(p_values[one.view.name] for one in explained)
        faults.append(Fault(cause, p_value, needed(cause)))
        # Residuals that are too large, for whatever reason, make every sum of them too large.
        left = [
            one
            for one in left
            if not _explains(cause, one)
            and (
                one.family not in (*OF_THE_MEAN, *OF_THE_SPREAD, "location")
                or one.evidence[0] >= needed(one) * max(errors(one).inflation, 1)
            )
        ]
    return faults


def _one_of_each_name(weighed: list[Weighed]) -> Iterator[Weighed]:
    names = set()
    for one in weighed:
        if one.view.name not in names:
            names.add(one.view.name)
            yield one


def _nearest(verdict: Verdict) -> list[Weighed]:
    """For each of a few families, its strongest view among those that the fit has not matched."""
    open_views = [one for one in verdict.weighed if not (one.absorbed or one.downward)]
    families = ([one for one in open_views if one.family == name] for name in (*ASKED, *ASKED_NEXT))
    return [max(own, key=lambda one: one.strength) for own in families if own][:MAX_FAULTS]


def _explains(cause: Weighed, symptom: Weighed) -> bool:
    """Whether mending the cause may well clear the symptom."""
    if cause.view.name == symptom.view.name:
        return True
    if cause.family == "prior":
        return symptom.family in ("location", *OVERALL)
    if symptom.family in ("statistics", "prior"):
        return False
    if "dependence" in (cause.family, symptom.family):
        return symptom.family == "dependence"
    if cause.view.outcome != symptom.view.outcome:
        return False
    if symptom.along in ("all", "furthest"):
        # A count of zeros is worth its own line, even beside overdispersion.
        return symptom.view.aspect != "zeros" or cause.family not in OVERALL
    if symptom.about == (FITTED,) or cause.about == (FITTED,):
        return _is_as_deep(cause, symptom) or symptom.about == (FITTED,)
    if cause.family == "location":
        return symptom.family in ("neighbours", *OF_THE_SPREAD)
    return bool(set(cause.about) & set(symptom.about)) and _is_as_deep(cause, symptom)


def _is_as_deep(cause: Weighed, symptom: Weighed) -> bool:
    """A wrong mean also shows in the spread and in neighbours, but not the other way round."""
    if cause.family in OF_THE_SPREAD:
        return symptom.family in OF_THE_SPREAD
    if symptom.family == "interaction" and cause.family != "link":
        return set(symptom.about) <= set(cause.about)
    return cause.family in (*OF_THE_MEAN, "neighbours")
