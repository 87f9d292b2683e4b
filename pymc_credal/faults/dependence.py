"""Faults in how rows relate: neighbours that are alike or unlike, and cycles in time."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import logsumexp

from pymc_credal.backend.records import Array, Covariate, Family, ViewKind
from pymc_credal.backend.scans import candidate_periods, waves
from pymc_credal.faults import columns
from pymc_credal.faults.columns import step_of
from pymc_credal.faults.fitting import Fit, Mend
from pymc_credal.faults.mean import IN_TIME, WITH_LINE, explained
from pymc_credal.faults.record import Description, Fault, Mended, Show, Site, Unseen
from pymc_credal.wording import rounded

MAX_WAVES = 2**22  # values, in the search for a period
N_HARMONICS = 4
N_EARLIER = 8  # neighbours that predict a row in a plane
NUGGET = 0.5  # the variance of the noise, over that of the field


def _pairs(site: Site) -> Array:
    assert site.views[0].pairs is not None
    return np.asarray(site.subject.near_rows[site.views[0].pairs])


def _in_plane(site: Site) -> bool:
    return len(site.about) == 2 and site.views[0].view.context == " and ".join(site.about)


def _neighbours(site: Site, _: Fit) -> Iterator[Mend]:
    """Each row given the one before it; or in a plane, given near ones in any order (Vecchia)."""
    count = len(site.scores)
    if _in_plane(site):
        points = np.column_stack([columns.line(one.values)[0] for one in site.along])
        weights, near = _kriging(points)
        later, earlier = np.repeat(np.arange(count), near.shape[1]), near.ravel()
    else:
        (earlier, later), weights = _pairs(site), np.ones(_pairs(site).shape[1])
    carry = sparse.csr_array((weights.ravel(), (later, earlier)), (count, count))
    # Along anything but time, a lag mostly stands in for a curve, or for the levels' own effects.
    odds = IN_TIME if site.x.is_time else WITH_LINE * len(site.about)
    yield Mend("lag", np.ones((count, 1)), 0 if _in_plane(site) else odds, carry)


def _kriging(points: Array) -> tuple[Array, Array]:
    """(row, neighbour) weights of earlier rows, under an exponential kernel; and those rows."""
    count, order = len(points), np.random.default_rng(0).permutation(len(points))
    distances, near = KDTree(points).query(points, min(3 * N_EARLIER, count))
    is_earlier = order[near] < order[:, None]
    first = np.argsort(~is_earlier, axis=1, kind="stable")[:, :N_EARLIER]
    reach = np.median(distances[:, min(N_EARLIER, count - 1)]) or 1
    distances, near, used = (
        np.take_along_axis(one, first, 1) for one in (distances, near, is_earlier)
    )
    apart = np.linalg.norm(points[near][:, :, None] - points[near][:, None], axis=3)
    kernel = np.exp(-apart / reach) * used[:, :, None] * used[:, None]
    kernel += NUGGET * np.eye(near.shape[1])
    return np.linalg.solve(kernel, (np.exp(-distances / reach) * used)[..., None])[..., 0], near


def _describe_neighbours(found: Mended) -> Description | None:
    site, (first, second) = found.site, _pairs(found.site)
    context, x = site.views[0].view.context, site.x
    left = found.fit.without([found.mend]).residuals
    size = float(left[first] @ left[second] / len(first) / (np.square(left).mean() + 1e-300))
    if size * found.coefficients[0] <= 0 or (size < 0 and not any(v.downward for v in site.views)):
        return None
    measure = f"neighbouring {site.subject.noun} have a correlation of {size:.2f}"
    show = Show("lags", site.along, (context, _pairs(site)))
    if _in_plane(site):
        is_map = all(one.is_place for one in site.along)
        title = f"{'spatial correlation' if is_map else 'missed surface'} in {context}"
        mend, show = "a Gaussian process in both", Show("map", site.along)
    elif x.is_time:
        title = f"autocorrelation along {context}"
        mend = "an autoregressive term" if size > 0 else "a moving-average term"
    else:
        title, mend = f"missed fine curve along {context}", f"a Gaussian process in {x.name}"
    title = "negative " * (size < 0) + title
    return Description(title[0].upper() + title[1:], measure, mend, size, show)


def _unseen_neighbours(site: Site) -> Unseen | None:
    """A smooth term would absorb the fault. Such a model has no view of unlike neighbours."""
    is_plain = not (site.scores.lower < site.scores.upper).any() and len(site.views) > 1
    if not (is_plain and site.x.is_time):
        return None
    context = site.views[0].view.context
    return Unseen(
        _pairs(site).shape[1], lambda size: f"autocorrelation of {size:.2f} along {context}"
    )


NEIGHBOURS = Fault(
    (ViewKind("neighbours", Family("neighbours", 0.7), "pairs", downward=0.25),),
    "neighbours",
    _neighbours,
    _describe_neighbours,
    _unseen_neighbours,
)


def _season(site: Site, fit: Fit) -> Iterator[Mend]:
    time, left = site.x.values, fit.residuals - fit.residuals.mean()

    def gains(periods: Array) -> Array:
        sums = np.square(left @ waves(time, periods)).reshape(-1, 2).sum(axis=1)
        return explained(sums, np.array(len(time) / 2), left)

    periods, odds = candidate_periods(site.x, MAX_WAVES // len(time))
    if not len(periods):
        return
    odds = (found := gains(periods)) + odds - logsumexp(odds)
    period, total = periods[odds.argmax()], float(logsumexp(odds) - found[odds.argmax()])
    # Between two candidates, a strong cycle would drift out of step.
    near = 1 / (1 / period + np.linspace(-0.25, 0.25, 21) / np.ptp(time))
    if (finer := gains(near)).max() - np.log(len(near)) > found[odds.argmax()]:
        period, total = near[finer.argmax()], total - np.log(len(near))
    orders = np.arange(1, N_HARMONICS + 1)
    orders = orders[period / orders >= 2 * np.median(np.diff(np.unique(time)))]
    harmonics = waves(time, period / orders) / np.repeat(orders, 2) ** 2.0
    yield Mend("link", harmonics - harmonics.mean(axis=0), total, period)


def _describe_season(found: Mended) -> Description:
    site, period = found.site, found.mend.detail
    unit, step = step_of(Covariate("", np.array([0, period]), in_seconds=site.x.in_seconds))
    length = f"{period / step:.3g}" + f" {unit}s" * site.x.in_seconds
    size = float(np.ptp(found.term)) * found.unit
    measure = (
        f"with a period of {length}, the {site.subject.noun} swing by "
        f"{rounded(size)}{site.subject.unit} from trough to peak"
    )
    phases = ((site.x.values - site.x.values.min()) % period / step).round(6)
    show = Show("mean", [Covariate(f"{site.x.name} within a cycle of {length}", phases)])
    return Description(f"Missed cycle along {site.x.name}", measure, "a seasonal term", size, show)


SEASON = Fault(
    (ViewKind("season", Family("season", 0.6), "cycle"),), "season", _season, _describe_season
)
