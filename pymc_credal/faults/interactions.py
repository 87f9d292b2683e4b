"""Faults in the mean that take two covariates: products, slopes by level, and cells."""

from collections.abc import Iterator

import numpy as np

from pymc_credal.backend.records import Covariate, Family, ViewKind
from pymc_credal.faults import columns
from pymc_credal.faults.columns import N_FEW, as_levels, place, step_of
from pymc_credal.faults.fitting import Fit, Mend
from pymc_credal.faults.mean import among_levels, higher
from pymc_credal.faults.record import Description, Fault, Mended, Show, Site
from pymc_credal.wording import rounded

INTERACTIONS = Family("interaction", 1.3)


def _product(site: Site, _: Fit) -> Iterator[Mend]:
    (first, unit), (second, other) = (columns.line(one.values) for one in site.along)
    yield Mend("link", (first * second - np.mean(first * second))[:, None], detail=(unit, other))


def _describe_product(found: Mended) -> Description:
    site, (x, other) = found.site, found.site.along
    (per, step), (other_per, other_step) = step_of(x), step_of(other)
    unit, other_unit = found.mend.detail
    size = found.coefficients[0] * found.unit * (step / unit) * (other_step / other_unit)
    measure = (
        f"the slope per {per} {'grows' if size > 0 else 'falls'} by "
        f"{rounded(abs(size))}{site.subject.unit} per {other_per}"
    )
    cuts = np.unique(np.quantile(other.values, [0.25, 0.5, 0.75], method="lower"))
    cuts = cuts[cuts < other.values.max()]
    names = [*(f"up to {place(other, cut)}" for cut in cuts), "above that"]
    parts = Covariate(other.name, np.searchsorted(cuts, other.values), tuple(names))
    title = f"Missed interaction of {x.name} and {other.name}"
    return Description(title, measure, "their product", size, Show("slopes", [x, parts]))


PRODUCT = Fault(
    (ViewKind("interaction", INTERACTIONS, "product"),), "mean", _product, _describe_product
)


def _slopes(site: Site, _: Fit) -> Iterator[Mend]:
    (x, unit), group = columns.line(site.x.values), site.along[1]
    masks, names = columns.indicators(group)
    within = masks * (x[:, None] - x @ masks / masks.sum(axis=0))
    used = np.flatnonzero(np.square(within).sum(axis=0) > 1e-9)
    if len(used) > 1:
        names = [f"{group.name}={names[level]}" for level in used]
        yield Mend("link", within[:, used] * unit, detail=(masks[:, used], names))


def _describe_slopes(found: Mended) -> Description:
    (x, group), (per, step) = found.site.along, step_of(found.site.x)
    size, measure = among_levels(found, found.unit * step, f"the slope per {per}")
    mend = f"a slope for each {group.name}"
    if len(found.coefficients) <= N_FEW:
        mend = f"the interaction of {x.name} and {group.name}"
    show = Show("slopes", [x, as_levels(group)])
    return Description(f"Slopes along {x.name} differ by {group.name}", measure, mend, size, show)


SLOPES = Fault(
    (ViewKind("interaction", INTERACTIONS, "slopes"),), "mean", _slopes, _describe_slopes
)


def _combinations(site: Site) -> Covariate:
    first, second = map(as_levels, site.along)
    assert first.levels is not None
    assert second.levels is not None
    cells, codes = np.unique(np.c_[first.values, second.values], axis=0, return_inverse=True)
    names = tuple(f"{first.levels[a]}, {second.levels[b]}" for a, b in cells)
    return Covariate(f"{first.name} and {second.name}", codes.ravel(), names)


def _cells(site: Site, _: Fit) -> Iterator[Mend]:
    assert site.views[0].basis is not None
    yield Mend("link", site.views[0].basis[site.subject.rows].astype(float))


def _describe_cells(found: Mended) -> Description:
    site, cells = found.site, _combinations(found.site)
    masks, names = columns.indicators(cells)
    effects = found.term @ masks / masks.sum(axis=0) * found.unit
    level = int((np.abs(effects) * np.sqrt(masks.sum(axis=0))).argmax())
    where = f"({', '.join(site.about)}) = ({names[level]})"
    measure = f"for {where}, the {site.subject.noun} are {higher(effects[level], site)}"
    measure += " than each of the two would make them"
    mend, show = "an effect for each combination", Show("mean", [cells])
    return Description(f"Missed interaction of {cells.name}", measure, mend, effects[level], show)


CELLS = Fault((ViewKind("interaction", INTERACTIONS, "cells"),), "mean", _cells, _describe_cells)
