"""A strong field over a map is first seen as slopes and bends along its two axes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pymc_credal.backend.causes import OF_THE_MEAN
from pymc_credal.backend.faults import Fault
from pymc_credal.backend.records import Array, Verdict, Weighed
from pymc_credal.diagnostics.models import along, pictures
from pymc_credal.diagnostics.models.residuals import PLAINLY_OUT, Residuals, Size
from pymc_credal.diagnostics.models.wording import Description, stated

SMOOTH = ("line", "parabola", "curve", "product")  # what the views that a field mimics run along
ROWS_PER_KNOT = 10  # with fewer knots, what is left of sharp curves passes for a field
MIN_KNOTS, MAX_KNOTS = 4, 16  # the fewest make a cubic


def with_field(
    found: Sequence[tuple[Fault, Description]],
    verdict: Verdict,
    errors: Callable[[Weighed], Residuals],
    alpha: float,
) -> list[tuple[Fault, Description]]:
    """Add a field after the first of its symptoms, if mending them all would not clear it.

    Bends along two covariates make neighbours in their plane alike whether or not there is a
    field, so the plane's own p-value cannot tell.
    """
    p_values = dict(zip((view.name for view in verdict.views), verdict.view_p_values, strict=True))
    planes = [one for one in verdict.weighed if one.in_plane and p_values[one.view.name] <= alpha]
    listed = [fault.clue for fault, _ in found]
    for plane in sorted(planes, key=lambda one: -one.strength):
        places = [place for place, tested in enumerate(listed) if _is_symptom(tested, plane)]
        axes = {name for place in places for name in listed[place].about}
        if len(axes) < 2 or any(tested.view == plane.view for tested in listed):
            continue
        left = _correlation_beyond_curves(errors(plane), plane)
        if left.excess > PLAINLY_OUT:
            value, expected = stated(left)
            described = along.neighbours(errors(plane), plane)
            mend = f"A curve along each and their product would leave {value} {expected}."
            described = replace(described, mend=f"{mend} {described.mend}", unseen=None)
            fault, after = Fault(plane, p_values[plane.view.name], needed=np.nan), places[0] + 1
            return [*found[:after], (fault, described), *found[after:]]
    return list(found)


def _is_symptom(tested: Weighed, plane: Weighed) -> bool:
    return (
        tested.view.outcome == plane.view.outcome
        and tested.family in OF_THE_MEAN
        and tested.along in SMOOTH
        and set(tested.about) <= set(plane.about)
    )


def _correlation_beyond_curves(residuals: Residuals, plane: Weighed) -> Size:
    """Of neighbours, once each data set has had a spline along each axis, and their product."""
    assert plane.pairs is not None
    axes = (residuals.along(name)[0].values for name in plane.about)
    east, north = ((x - x.mean()) / np.ptp(x) for x in axes)
    terms = np.c_[_spline(east), _spline(north), east * north]  # (row, term)
    weighted = terms * residuals.weights[:, None]
    coefficients = np.linalg.lstsq(weighted, residuals.standardised.T)[0]
    left = replace(residuals, errors=residuals.errors - (terms @ coefficients).T)
    return left.size(pictures.correlation(left, residuals.near_rows[plane.pairs]))


def _spline(x: Array) -> Array:
    """(row, knot): a basis of the cubic splines with knots at quantiles."""
    from scipy.interpolate import CubicSpline  # slow to import

    count = np.clip(len(x) // ROWS_PER_KNOT, MIN_KNOTS, MAX_KNOTS)
    knots = np.unique(np.quantile(x, np.linspace(0, 1, count), method="nearest"))
    return np.asarray(CubicSpline(knots, np.eye(len(knots)))(x))
