"""From faults to findings, and from findings to a result's variables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri, ndtri_exp

from pymc_credal.backend.faults import Fault
from pymc_credal.backend.records import Variables, Weighed
from pymc_credal.diagnostics.models import along, overall
from pymc_credal.diagnostics.models.pictures import Picture, stack_pictures
from pymc_credal.diagnostics.models.residuals import Residuals
from pymc_credal.diagnostics.models.wording import Finding

#: By the aspect of a view that sums over all rows.
OVERALL: dict[str, Callable[[Residuals], Finding]] = {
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
ALONG: dict[tuple[str, bool], Callable[[Residuals, Weighed], Finding]] = {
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
COLUMNS = {
    "finding": str,
    **dict.fromkeys(["finding_text", "finding_unseen", "finding_picture"], str),
    **dict.fromkeys(
        ["finding_observed", "finding_lower", "finding_upper", "finding_p_value"], float
    ),
    "finding_direction": int,
}


def measure(residuals: Residuals, clue: Weighed) -> Finding:
    """The finding of one of the catalogue's views."""
    if clue.along == "furthest":
        return overall.furthest(residuals)
    if clue.along == "all":
        return OVERALL[clue.view.aspect](residuals)
    return ALONG[clue.along, clue.view.aspect not in ("spread", "shape")](residuals, clue)


def finding_variables(
    found: Sequence[tuple[Fault, Finding]], always: Sequence[Picture], alpha: float
) -> Variables:
    """`always` are pictures to keep even if no finding needs them."""
    rows: list[dict[str, object]] = []
    pictures, titles = [], set()
    for fault, finding in found:
        owner, size = fault.clue.view.outcome, finding.size
        is_named = not owner or f"cases of {owner}" in finding.title or fault.clue.family == "prior"
        title = finding.title if is_named else f'{finding.title} in "{owner}"'
        if (title, float(size.observed)) in titles:  # two views that are measured alike
            continue
        titles.add((title, float(size.observed)))
        text, picture = f"Not shown: {title[0].lower()}{title[1:]}; {finding.measure}.", ""
        if fault.p_value <= alpha:
            # The views weigh scores, and a size is in the outcome's units, so they can disagree.
            caveat = " That size alone is not unusual; the pattern is." * size.is_usual
            text = f"{title}: {finding.measure}.{caveat} {finding.mend}".strip()
            shown = _owned(finding.picture(), fault.clue)
            pictures.append(replace(shown, title=shown.title or f"{len(rows) + 1}. {title}"))
            picture = pictures[-1].name
        unseen = finding.unseen(_reach(fault, finding, alpha)) if finding.unseen else ""
        rows.append(
            {
                "finding": fault.clue.view.name,
                "finding_text": text,
                "finding_observed": float(size.observed),
                "finding_lower": float(size.lower),
                "finding_upper": float(size.upper),
                "finding_p_value": fault.p_value,
                "finding_direction": 1 if size.is_high else -1,
                "finding_unseen": f'{unseen} in "{owner}"' if unseen and not is_named else unseen,
                "finding_picture": picture,
            }
        )
    distinct: dict[str, Picture] = {}
    for one in (*pictures, *always):
        distinct.setdefault(one.name, one)
    columns: Variables = {
        name: (("finding",), np.array([r[name] for r in rows], kind))
        for name, kind in COLUMNS.items()
    }
    shown_first = next((f.clue.view.name for f, _ in found if f.p_value <= alpha), "")
    return {"likely_fault": ((), shown_first)} | columns | stack_pictures(list(distinct.values()))


def _owned(picture: Picture, clue: Weighed) -> Picture:
    """Named as the witness that it stands in for. One along a covariate bears that one's name."""
    owner = clue.view.outcome
    is_named = not owner or (not clue.about and picture.name.startswith(owner))
    return picture if is_named else replace(picture, name=f"{owner}: {picture.name}")


def _reach(fault: Fault, finding: Finding, alpha: float) -> float:
    """The size at which the view would just reject: a fault that large is missed half the time."""
    sides = 1 if fault.clue.along in ("all", "pairs", "levels", "slopes") else 2
    needed = -ndtri_exp(-max(fault.needed, 1) - np.log(sides))
    size = finding.size
    return float(size.middle + (size.upper - size.middle) * needed / ndtri(1 - alpha / 2))
