"""The views of a model check. Each sums one feature of the observations against one basis.

Every feature must have mean zero under any true model. Each family gets a fixed share of the
level, and splits it among its views, so that many covariates do not drown the other faults.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ViewKind:
    aspect: str  # the first part of the view's name
    family: str
    #: A kind of basis in `bases.py`; "all" for a plain sum, "pairs" for products of neighbours.
    along: str
    feature: str  # as `features.py` names it
    #: What stands in for it where the fit cannot be taken out of the data, if anything.
    limited: str | None
    weight: float = 1.0  # within its family
    #: Its family when it runs along the fitted value, if that means another fault.
    fitted_family: str | None = None
    downward: float = 0.5  # the part of a plain sum's weight that looks for too little of it


CATALOGUE = (
    ViewKind("location", "location", "all", "score", "share"),
    ViewKind("raw values", "shape", "all", "raw whole", "raw whole", 0.3),
    ViewKind("spread", "spread", "all", "square", "square", 0.3),
    ViewKind("dispersion", "spread", "all", "pearson", None),
    ViewKind("skew", "skew", "all", "skew", "raw skew"),
    ViewKind("tails", "tails", "all", "tails", "raw tails", 0.5, downward=0.25),
    ViewKind("outliers", "tails", "all", "geary", "excess", downward=0.25),
    ViewKind("shape", "shape", "all", "shape", "raw shape"),
    ViewKind("zeros", "values", "all", "zero", "zero", downward=0.25),
    ViewKind("shares", "values", "all", "each value", "each value"),
    ViewKind("trend", "trend", "line", "score", "share"),
    ViewKind("bend", "bend", "parabola", "score", "share", fitted_family="link"),
    ViewKind("mean", "curve", "curve", "score", "share"),
    ViewKind("spread", "spread along", "line", "square", "raw square"),
    ViewKind("spread", "spread along", "slow", "square", "raw square", 0.2),
    ViewKind("shape", "spread along", "slow", "coarse", "raw coarse", 0.05),
    ViewKind("mean", "levels", "levels", "score", "share"),
    ViewKind("spread", "spread by level", "levels", "size", "raw size"),
    ViewKind("shape", "spread by level", "levels", "coarse", "raw coarse", 0.2),
    ViewKind("interaction", "interaction", "product", "score", "share"),
    ViewKind("interaction", "interaction", "slopes", "score", "share"),
    ViewKind("interaction", "interaction", "cells", "score", "share"),
    ViewKind("neighbours", "neighbours", "pairs", "score", "share"),
)
#: Families have a share of 1, but for these. They were balanced on the faults in the evidence, and
#: move only power. The catch-all for shape mostly repeats the sharper views.
FAMILY_SHARES = {
    "shape": 0.5,
    "spread along": 1.3,
    "interaction": 1.3,
    "bend": 1.1,
    "levels": 0.8,
    "neighbours": 0.6,
}
#: For each projection of several outcomes' scores.
BETWEEN_OUTCOMES = (
    ViewKind("dependence", "dependence", "all", "square", None, 2),
    ViewKind("dependence", "dependence", "all", "score", None),
    ViewKind("dependence", "dependence", "all", "skew", None, 0.5),
    ViewKind("dependence", "dependence", "all", "tails", None, 0.5),
    ViewKind("dependence", "dependence", "all", "shape", None, 0.5),
)
