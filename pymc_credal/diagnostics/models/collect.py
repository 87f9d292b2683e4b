"""From the faults of a model or of nodes to their findings and pictures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri, ndtri_exp

from pymc_credal.backend.faults import Fault
from pymc_credal.backend.records import Variables, Weighed
from pymc_credal.diagnostics.findings import Finding, finding_variables
from pymc_credal.diagnostics.models import along, overall
from pymc_credal.diagnostics.models.residuals import Residuals, Size
from pymc_credal.diagnostics.models.wording import Description
from pymc_credal.diagnostics.pictures import Picture, stack_pictures

#: By the aspect of a view that sums over all rows.
OVERALL: dict[str, Callable[[Residuals], Description]] = {
    "location": overall.location,
    "raw values": partial(overall.shape, raw=True),
    "spread": overall.spread,
    "dispersion": overall.spread,
    "skew": overall.skew,
    "tails": overall.tails,
    "outliers": overall.tails,
    "shape": overall.shape,
    "zeros": overall.zeros,
    "shares": overall.shares,
}
#: By what another view runs along, and whether it is of the mean.
ALONG: dict[tuple[str, bool], Callable[[Residuals, Weighed], Description]] = {
    ("line", True): along.trend,
    ("parabola", True): along.bend,
    ("curve", True): along.curve,
    ("levels", True): along.levels,
    ("product", True): along.product,
    ("slopes", True): along.slopes,
    ("cells", True): along.cells,
    ("pairs", True): along.neighbours,
    ("line", False): along.spread_trend,
    ("slow", False): along.spread_curve,
    ("levels", False): along.spread_levels,
}


def measure(residuals: Residuals, tested: Weighed) -> Description:
    """Describe the fault in one of the catalogue's views."""
    if tested.along == "furthest":
        return overall.furthest(residuals)
    if tested.along == "all":
        return OVERALL[tested.view.aspect](residuals)
    return ALONG[tested.along, tested.view.aspect not in ("spread", "shape")](residuals, tested)


def fault_variables(
    found: Sequence[tuple[Fault, Description]], always: Sequence[Picture], alpha: float
) -> Variables:
    """`always` are pictures to keep even if no finding needs them."""
    findings: list[Finding] = []
    pictures: dict[str, Picture] = {}
    for number, (fault, described) in enumerate(_distinct(found), 1):
        finding = _finding(fault, described, alpha)
        if fault.p_value <= alpha:
            picture = _owned(described.picture(), fault.clue)
            title = picture.title or f"{number}. {_title(fault, described)}"
            pictures.setdefault(picture.name, replace(picture, title=title))
            finding = replace(finding, picture=picture.name)
        findings.append(finding)
    for picture in always:
        pictures.setdefault(picture.name, picture)
    first = next((finding.label for finding in findings if finding.p_value <= alpha), "")
    variables = finding_variables(findings) | stack_pictures(list(pictures.values()))
    return variables | {"likely_fault": ((), first)}


def _distinct(found: Sequence[tuple[Fault, Description]]) -> list[tuple[Fault, Description]]:
    """Of views that are measured alike, only the first."""
    first: dict[tuple[str, float], tuple[Fault, Description]] = {}
    for fault, described in found:
        key = _title(fault, described), float(described.size.observed)
        first.setdefault(key, (fault, described))
    return list(first.values())


def _finding(fault: Fault, described: Description, alpha: float) -> Finding:
    title, size = _title(fault, described), described.size
    if fault.p_value <= alpha:
        # The views weigh scores, and a size is in the outcome's units, so they can disagree.
        caveat = " That size alone is not unusual; the pattern is." * size.is_usual
        text = f"{title}: {described.measure}.{caveat} {described.mend}".strip()
    else:
        text = f"Not shown: {title[0].lower()}{title[1:]}; {described.measure}."
    unseen = described.unseen(_reach(fault, size, alpha)) if described.unseen else ""
    return Finding(
        label=fault.clue.view.name,
        text=text,
        observed=float(size.observed),
        lower=float(size.lower),
        upper=float(size.upper),
        direction=1 if size.is_high else -1,
        p_value=fault.p_value,
        unseen=unseen and unseen + _in_outcome(fault, described),
    )


def _title(fault: Fault, described: Description) -> str:
    return described.title + _in_outcome(fault, described)


def _in_outcome(fault: Fault, described: Description) -> str:
    """Words for the outcome or node at fault, unless it is the only one or is named already."""
    owner = fault.clue.view.outcome
    is_named = not owner or f"cases of {owner}" in described.title or fault.clue.family == "prior"
    return "" if is_named else f' in "{owner}"'


def _owned(picture: Picture, tested: Weighed) -> Picture:
    """Named as the witness that it stands in for. One along a covariate bears that one's name."""
    owner = tested.view.outcome
    is_named = not owner or (not tested.about and picture.name.startswith(owner))
    return picture if is_named else replace(picture, name=f"{owner}: {picture.name}")


def _reach(fault: Fault, size: Size, alpha: float) -> float:
    """The size at which the view would just reject: a fault that large is missed half the time."""
    sides = 1 if fault.clue.along in ("all", "pairs", "levels", "slopes") else 2
    needed = -ndtri_exp(-max(fault.needed, 1) - np.log(sides))
    return float(size.middle + (size.upper - size.middle) * needed / ndtri(1 - alpha / 2))
