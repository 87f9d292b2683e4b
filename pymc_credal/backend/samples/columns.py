"""A view of each column alone, for thousands of columns at once, and views of their dependence.

Each view is aligned on its own, but its replicates are not refitted, which errs on the safe side.
"""

from dataclasses import dataclass

import numpy as np

from pymc_credal.backend import pvalues
from pymc_credal.backend.alignment import align
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.records import Array, View
from pymc_credal.backend.samples.blocks import is_plain
from pymc_credal.backend.samples.nulls import THIN_BLOCKS, Resampler, studentise

COLUMNS, DEPENDENCE = View("single columns"), View("dependence")
RESOLUTION = 2e-5  # of float32 sums of rank features
AT_ONCE = 512  # columns whose replicates are ranked together


@dataclass(frozen=True)
class ColumnEvidence:
    """What one comparison shows in the view `COLUMNS`, and in those of their dependence."""

    views: tuple[View, ...]
    statistics: Array  # (view,)
    evidence: Array  # (view, 1 + replicate); for the columns, the strongest of them
    by_column: Array  # (column,): the data's evidence


@dataclass(frozen=True)
class ColumnViews:
    """The rank features of a test. Here the pairs, and each link, count as one more column."""

    resampler: Resampler

    @cached_property
    def _starts(self) -> Array:
        return np.array([part.start for part in self.resampler.embedding.columns])

    def _sizes(self, features: Array) -> Array:
        """(..., column) squared norms."""
        first = self._starts[0]
        return np.add.reduceat(np.square(features[..., first:]), self._starts - first, axis=-1)

    def weigh(
        self, sides: tuple[Array, Array], signed: Array, noise: Array, freedom: float
    ) -> ColumnEvidence:
        """Set each column's distance against the `noise` of the gap at the weights `signed`."""
        embedding = self.resampler.embedding
        sizes = np.ascontiguousarray(self._sizes(noise).T)
        statistics = self._sizes(signed @ embedding.means)
        if sum(map(len, sides)) > 2:
            # The common weights bound a column's distance. Within the noise, that will do.
            for column in np.flatnonzero(statistics > sizes.mean(axis=1)).tolist():
                means = embedding.means[:, embedding.columns[column]]
                own = align(means[sides[0]], means[sides[1]])
                statistics[column] = own.squared_distance
                # The mixture that explains this column may rest on smaller vertices.
                variances = self._spreads[0][:, column] + 1e-30
                at_own = np.square(np.r_[own.left, own.right]) @ variances[np.concatenate(sides)]
                sizes[column] *= np.clip(at_own / (np.square(signed) @ variances), 1, 1e12)
        if not self.resampler.exact:
            self._allow_for_rare_values(sizes, signed)

        def evidence(part: slice) -> Array:
            replicates = sizes[part] * studentise(sizes[part].astype(np.float64), freedom)
            return pvalues.to_evidence(statistics[part], replicates, RESOLUTION)

        count = embedding.samples[0].sample.values.shape[1]
        strongest, by_column = np.zeros((1, 1 + len(noise))), []
        for start in range(0, count, AT_ONCE):
            found = evidence(slice(start, min(start + AT_ONCE, count)))
            strongest = np.maximum(strongest, found.max(axis=0))
            by_column += found[:, 0].tolist()
        links = [View(DEPENDENCE.aspect, one.column.name) for one in embedding.embedder.links]
        has_pairs = len(statistics) > count + len(links)
        return ColumnEvidence(
            (COLUMNS, *[DEPENDENCE] * has_pairs, *links),
            np.r_[statistics[:count].max(), statistics[count:]],
            np.vstack([strongest, evidence(slice(count, None))]),
            np.array(by_column),
        )

    @cached_property
    def _spreads(self) -> tuple[Array, Array, Array]:
        """(sample, column) variances, whether few blocks carry them, and (sample, 1) counts."""
        variances, thin, counts = [], [], []
        for one in self.resampler.samples:
            by_block = self._sizes(one.errors).astype(np.float64)
            total = by_block.sum(axis=0)
            effective = np.square(total) / (np.square(by_block).sum(axis=0) + 1e-30 / len(by_block))
            variances.append(total)
            thin.append(effective < min(THIN_BLOCKS, len(by_block) / 3))
            counts.append([len(one.sample) if is_plain(one.sample) else len(by_block)])
        return np.array(variances), np.array(thin), np.array(counts)

    def _allow_for_rare_values(self, sizes: Array, signed: Array) -> None:
        # A sample that has missed a column's rare value shows no variance there, however well
        # its other columns vary. It gets the most that both sides, pooled, would allow it.
        active = np.flatnonzero(signed)
        variances, thin, counts = (part[active] for part in self._spreads)
        if not thin.any():
            return
        weights, left = np.abs(signed[active])[:, None], signed[active] > 0
        precisions = [1 / np.sum((weights**2 / counts)[side]) for side in (left, ~left)]
        shares = weights[:, 0] * np.where(left, *precisions) / sum(precisions)
        means = self.resampler.embedding.means[active]
        pooled = shares @ (variances * counts + self._sizes(means - shares @ means))
        wanted = np.maximum(weights**2 * variances, thin * weights * pooled / counts).sum(axis=0)
        lacking = np.flatnonzero(thin.any(axis=0) & (wanted > sizes.mean(axis=1)))
        rng = self.resampler.options.rng("rare values")
        extra = rng.standard_normal((len(lacking), sizes.shape[1]), np.float32)
        extra *= np.sqrt(wanted[lacking] - sizes[lacking].mean(axis=1)).clip(0)[:, None]
        sizes[lacking] = np.square(np.sqrt(sizes[lacking]) + extra)
