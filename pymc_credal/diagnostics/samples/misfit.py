"""A lower confidence bound on the share of a sample that fits no mixture.

For any region, that share is at least the sample's mass in it less the most that any vertex has
there. A third of the blocks choose the region, and the others bound the masses.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from pymc_credal.backend.alignment import align
from pymc_credal.backend.records import Array
from pymc_credal.backend.samples.blocks import is_plain
from pymc_credal.backend.samples.full import HullPair
from pymc_credal.backend.samples.nulls import Resampler, effective_count
from pymc_credal.diagnostics.samples.subsample import Subsample

N_CUTS = 32


@dataclass(frozen=True)
class Rows:
    """Some rows of one sample, by their height on the witness."""

    heights: Array
    masses: Array
    blocks: Array
    independent: bool

    def only(self, kept: Array) -> "Rows":
        masses = self.masses[kept] / self.masses[kept].sum()
        return Rows(self.heights[kept], masses, self.blocks[kept], self.independent)

    def mass_above(self, cuts: Array) -> Array:
        masses: Array = ((self.heights > cuts[:, None]) @ self.masses).clip(0, 1)
        return masses

    def bounded(self, cut: float, alpha: float) -> tuple[float, float, float]:
        """The mass above a cut, between its Clopper-Pearson limits at the effective size."""
        mass, count = self.mass_above(np.array([cut]))[0], effective_count(self.masses)
        if not self.independent:
            n_blocks = effective_count(np.bincount(self.blocks, self.masses))
            errors = np.bincount(self.blocks, self.masses * ((self.heights > cut) - mass))
            variance = errors @ errors * n_blocks / max(n_blocks - 3, 1e-3)  # that of Student's t
            count = np.clip(mass * (1 - mass) / (variance + 1e-12), n_blocks, count)
        hits, misses = count * mass, count * (1 - mass)
        lower = betaincinv(hits, misses + 1, alpha) if hits > 0 else 0
        return lower, mass, betaincinv(hits + 1, misses, 1 - alpha) if misses > 0 else 1


def misfit_share(resampler: Resampler, shown: Subsample, pair: HullPair, alpha: float) -> float:
    """A bound on the total variation distance of two hulls, like the lower end of an interval."""
    chooses = {index: resampler.slots(index) % 3 == 0 for index in np.concatenate(pair)}
    if not all(0 < shown.masses[i] @ own[shown.blocks[i]] < 0.999 for i, own in chooses.items()):
        return 0.0
    witness = _learn_witness(resampler, pair, chooses)
    choosing, bounding = {}, {}
    for index, own in chooses.items():
        heights = resampler.embedding.embedder.features.heights(shown.values[index], witness)
        plain = is_plain(resampler.samples[index].sample)
        rows = Rows(heights, shown.masses[index], shown.blocks[index], plain)
        choosing[index], bounding[index] = rows.only(own[rows.blocks]), rows.only(~own[rows.blocks])
    cut = _best_cut(*([choosing[index] for index in side] for side in pair))
    left, right = (np.array([bounding[i].bounded(cut, alpha / 2) for i in side]) for side in pair)
    # Newcombe's (1998) limit for each difference. The least is wanted, so none needs adjusting.
    margins = np.hypot.outer(left[:, 1] - left[:, 0], right[:, 2] - right[:, 1])
    return max(float((np.subtract.outer(left[:, 1], right[:, 1]) - margins).min()), 0.0)


def _learn_witness(resampler: Resampler, pair: HullPair, chooses: dict[int, Array]) -> list[Array]:
    """The gap between the hulls of the chosen blocks, at the bandwidth where it is clearest."""
    embedding, means, errors = resampler.embedding, [], []
    for index, own in chooses.items():
        one = resampler.samples[index]
        offset, shares = one.deviations[own].sum(axis=0) / one.shares[own].sum(), one.shares[own]
        means.append(one.mean + offset)
        errors.append(np.square(one.deviations[own] - np.outer(shares, offset)).sum(axis=0))
    left, right = np.split(np.array(means), [len(pair[0])])
    gaps, ratios = [], []
    for view in embedding.views.slices[: len(embedding.embedder.features.bandwidths)]:
        aligned = align(left[:, view], right[:, view])
        noise = np.square(np.r_[aligned.left, aligned.right]) @ [one[view].sum() for one in errors]
        gaps.append(aligned.gap)
        ratios.append(aligned.squared_distance / (noise + 1e-300))
    return [gap * (rung == np.argmax(ratios)) for rung, gap in enumerate(gaps)]


def _best_cut(left: list[Rows], right: list[Rows]) -> float:
    heights = np.concatenate([rows.heights for rows in left])
    lowest = min(rows.heights.min() for rows in right)
    spread = np.quantile(heights, np.linspace(0, 1, N_CUTS))
    cuts = np.sort(np.r_[spread, np.linspace(lowest, heights.max(), N_CUTS)])

    def cautious(rows: Rows, sign: int) -> Array:
        # A standard error against each mass favours a small, clean region over a lucky one.
        mass = rows.mass_above(cuts)
        moved: Array = mass + sign * np.sqrt(mass * (1 - mass) / effective_count(rows.masses))
        return moved

    gains: Array = np.min([cautious(rows, -1) for rows in left], axis=0)
    gains -= np.max([cautious(rows, 1) for rows in right], axis=0)
    best = cuts[gains >= gains.max() - 1e-9]
    return float(best[len(best) // 2])
