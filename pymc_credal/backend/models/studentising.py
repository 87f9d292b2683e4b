"""Views in units of each data set's own scores, where the fit is undone.

A fitted scale fixes the size of the data's scores, while that of the replicates' varies, and how
far the fit shrank them is only bounded. In each data set's own units, as in an F test, neither
matters.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pymc_credal.backend.features import Support
from pymc_credal.backend.models.design import Design
from pymc_credal.backend.models.regimes import Regime
from pymc_credal.backend.models.sums import Sums
from pymc_credal.backend.records import Array

DEGREES = {"score": 1, "size": 1, "square": 2, "skew": 3}  # the power of the score in a feature
LEAST_VARIANCE = 0.01  # of a data set's scores, which are all zero if it ties with every draw


def studentised(sums: Sums, design: Design, regime: Regime, supports: Sequence[Support]) -> Sums:
    if regime.rule != "undone" or regime.whole or regime.censored:
        return sums
    totals = dict(sums.totals)
    for series, support in enumerate(supports):
        if support.has_zeros or support.binary:  # such outcomes seldom have a scale of their own
            continue
        own = {term.source: term.kind for term in design.terms if term.source.series == series}
        spread = next(one for one in own if (one.feature, own[one].along) == ("square", "all"))
        units = _units(sums.totals[spread][0, :, 0], len(design.blocks[0]))
        for source, kind in own.items():
            if source.feature in DEGREES and (kind.along != "all" or source.feature == "skew"):
                factors = units ** -DEGREES[source.feature]
                if source.feature == "score":
                    # Fitted residuals span 1 - h of the directions, so each holds more of them.
                    factors[sums.replicates] /= np.sqrt(1 - regime.leverage)
                totals[source] = totals[source] * factors[:, None].astype(np.float32)
    return replace(sums, totals=totals)


def _units(squares: Array, n_rows: int) -> Array:
    """Each data set's root mean square score, from its sum of (z² - 1) / √2."""
    return np.asarray(np.sqrt(np.maximum(1 + np.sqrt(2) * squares / n_rows, LEAST_VARIANCE)))
