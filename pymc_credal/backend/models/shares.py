"""Divide the level among the views, and test by the strongest of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pymc_credal.backend import pvalues
from pymc_credal.backend.records import (
    FITTED,
    GIVEN,
    Array,
    Covariate,
    Family,
    Verdict,
    ViewEvidence,
)

ABSORBED = 0.1  # of its share, for a view that the fit has matched


def strongest(weighed: list[ViewEvidence], shares: Array, weights: Array) -> Verdict:
    """`shares` are the views' parts of the level."""
    shared = tuple(
        replace(one, view=replace(one.view, share=share))
        for one, share in zip(weighed, shares, strict=True)
    )
    views, statistics = [one.view for one in shared], np.array([one.strength for one in shared])
    evidence = np.stack([one.evidence for one in shared])
    return replace(pvalues.combine(views, statistics, evidence, weights), weighed=shared)


def share_out(weighed: Sequence[ViewEvidence], covariates: Sequence[Covariate]) -> Array:
    """Each view's share of the level: its family's, split by the views' own weights.

    Views along covariates that were only found take at most half of it from those that were given.
    """
    found = {one.name for one in covariates if one.source != GIVEN}
    is_found = np.array([bool(found.intersection(one.about)) for one in weighed])
    is_given = ~is_found & [one.about not in ((), (FITTED,)) for one in weighed]
    claims = claims_of(weighed)
    shares = claims * [one.view.share for one in weighed]
    families: dict[Family, list[int]] = {}
    for place, one in enumerate(weighed):
        families.setdefault(one.kind.family, []).append(place)
    for family, places in families.items():
        own = np.array(places)
        if is_given[own].any() and (theirs := shares[own[is_found[own]]].sum()):
            shares[own[is_found[own]]] *= min(shares[own[~is_found[own]]].sum() / theirs, 1)
        shares[own] *= family.share * claims[own].max() / shares[own].sum()
    return np.asarray(shares / shares.sum())


def claims_of(weighed: Sequence[ViewEvidence]) -> Array:
    return np.array([one.claim * (ABSORBED if one.absorbed else 1) for one in weighed])
