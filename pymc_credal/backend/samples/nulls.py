"""Replicates of the error in the gap between two mixtures of samples."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg.blas import saxpy
from scipy.special import ndtri, stdtrit

from pymc_credal.backend import parallel
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.categories import rows_by_code
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Sample
from pymc_credal.backend.samples.blocks import is_plain
from pymc_credal.backend.samples.embedding import Embedded, Embedding
from pymc_credal.backend.samples.features import distinct_rows, first_distinct

FEW_ROWS = 50
THIN_BLOCKS = 20  # a variance that rests on fewer blocks, as with a rare value, is not trusted
MAX_POOL = 2**17
#: Of the gap's variance. What a sample may have missed is allowed for once it would add this much;
#: below that, it adds under a point to the level.
MISSED_SHARE = 0.25
MAX_PARETO_K = 0.7  # past which importance weights bring a warning of their own
N_CANDIDATES = 256  # pooled rows, among which a missed value is sought
N_FOR_ERRORS = 200  # replicates, enough for standard errors
ALL = slice(None)
CACHE_BYTES = 80 * 2**20  # of replicates, kept for the samples that were used last


class Resampler:
    """Draws each sample's noise once, so that all comparisons see the same replicates."""

    def __init__(self, embedding: Embedding, options: Options) -> None:
        self.embedding, self.options = embedding, options
        self.samples = embedding.samples
        self.exact = all(one.layout.n_swappable for one in self.samples)
        keyed = [one.keys for one in self.samples if one.keys is not None]
        if keyed:
            keys, shared = np.unique(np.vstack(keyed), axis=0, return_inverse=True)
            self._shared_signs = _as_signs(
                self._bits(options.rng("shared signs"), len(keys)), len(keys)
            )
            ends = np.cumsum(list(map(len, keyed)))
            indices = [i for i, one in enumerate(self.samples) if one.keys is not None]
            self._shared = dict(zip(indices, np.split(shared.ravel(), ends[:-1]), strict=True))
        self.thin = np.array([is_thin(one) for one in self.samples])
        # How much each mean varies. A thin sample may hide its variance, so it borrows some.
        joint = (embedding.views.joint(one.errors[:, embedding.core]) for one in self.samples)
        own = np.array([np.square(errors).sum() for errors in joint])
        sizes = np.array([len(one.sample) for one in self.samples])
        plain = [is_plain(one.sample) for one in self.samples]
        borrowed = self.thin * np.mean(own * sizes * plain) / sizes
        self.variances: Array = np.maximum(own, borrowed) + 1e-30
        self._own_bits: dict[int, Array] = {}
        self._cache: dict[int, Array] = {}
        self._room = max(CACHE_BYTES // (4 * options.n_resamples * embedding.means.shape[1]), 2)

    def _bits(self, rng: np.random.Generator, n_blocks: int) -> Array:
        shape = self.options.n_resamples, -(-n_blocks // 8)
        return rng.integers(256, size=shape, dtype=np.uint8)

    def signs(self, index: int, replicates: slice = ALL) -> Array:
        """One sample's (replicate, block) signs."""
        one = self.samples[index]
        if one.keys is not None:
            return self._shared_signs[replicates, self._shared[index]]
        if index not in self._own_bits:
            self._own_bits[index] = self._bits(self.options.rng("signs", index), len(one.errors))
        return _as_signs(self._own_bits[index][replicates], len(one.errors))

    def slots(self, index: int) -> Array:
        """A number for each of a sample's blocks. Blocks that share a sign have the same."""
        one = self.samples[index]
        return np.arange(len(one.errors)) if one.keys is None else self._shared[index]

    def covariances(self, members: Array, errors: Iterable[Array]) -> Array:
        """(part, member, member) products of the members' (block, part, feature) errors."""
        variances, keyed = [], {}
        for place, (index, own) in enumerate(zip(members, errors, strict=True)):
            variances.append(np.einsum("bpf,bpf->p", own, own, dtype=np.float64))
            if self.samples[index].keys is not None:
                keyed[place] = own
        products = np.zeros((len(variances[0]), len(members), len(members)))
        if len(keyed) > 1:
            slots = np.concatenate([self.slots(members[place]) for place in keyed])
            owners = np.repeat(list(keyed), list(map(len, keyed.values())))
            stacked = np.concatenate(list(keyed.values())).swapaxes(0, 1)
            for blocks in rows_by_code(slots, slots.max() + 1):
                shared = stacked[:, blocks].astype(np.float64)
                products[:, owners[blocks, None], owners[blocks]] += shared @ shared.swapaxes(1, 2)
        products[:, *np.diag_indices(len(members))] = np.transpose(variances)
        return products

    def flipped(self, index: int) -> Array:
        """The error of one sample's mean, (replicate, feature), by flipping its blocks' signs.

        Later calls may overwrite it.
        """
        noise = self._cache.pop(index, None)
        if noise is None:
            is_full = len(self._cache) >= self._room
            oldest = self._cache.pop(next(iter(self._cache))) if is_full else None
            noise = np.matmul(self.signs(index), self.samples[index].errors, out=oldest)
        self._cache[index] = noise
        return noise

    def flipped_part(self, index: int, features: slice) -> Array:
        """Some features of `flipped`, at a part of its cost."""
        if index in self._cache:
            return self._cache[index][:, features]
        part: Array = self.signs(index) @ self.samples[index].errors[:, features]
        return part

    def projected(self, signed: Array, directions: Array) -> Array:
        """(replicate, k): a gap's error along the core's (feature, k) directions, balanced."""
        core, balanced = self.embedding.core, self.embedding.views.joint(directions.T).T
        balanced, some = balanced.astype(np.float32), slice(N_FOR_ERRORS)
        parts = (
            signed[i] * self.signs(i, some) @ (self.samples[i].errors[:, core] @ balanced)
            for i in np.flatnonzero(signed).tolist()
        )
        return np.sum(list(parts), axis=0)

    def gap_error(self, signed: Array) -> tuple[Array, float]:
        """The error of the gap with these (sample,) weights, and its degrees of freedom.

        Weights are positive on the left and negative on the right.
        """
        if self.exact:
            return self._permuted(), np.inf
        noise = np.zeros((self.options.n_resamples, self.embedding.means.shape[1]), np.float32)
        variances: list[float] = []
        counts: list[float] = []
        for index in np.flatnonzero(signed).tolist():
            one = self.samples[index]
            if abs(signed[index]) > 1 - 1e-9 and self.thin[index]:
                part = self._redrawn(index, signed)
                counts.append(np.inf)
            else:
                part = self.flipped(index)
                counts.append(freedom(one))
            saxpy(part.ravel(), noise.ravel(), a=signed[index])  # in place
            variances.append(signed[index] ** 2 * one.variances.sum() + 1e-30)
        if (missed := self._missed(signed)) is not None:
            n_missed = self.options.rng("missed").standard_exponential(len(noise), np.float32)
            noise += np.outer(n_missed, missed)
        shares = np.array(variances) / np.sum(variances)
        keyed = np.array([self.samples[i].keys is not None for i in np.flatnonzero(signed)])
        # Welch's formula. Samples that may share signs count as one.
        terms = np.square(shares) / counts
        if keyed.any() and self._share_signs(np.flatnonzero(signed)[keyed]):
            terms[keyed] = shares[keyed].sum() * shares[keyed] / np.array(counts)[keyed]
        return noise, 1 / max(float(terms.sum()), 1e-12)

    def _missed(self, signed: Array) -> Array | None:
        """(feature,): the gap that one missed row would leave, at the worst place and sample.

        A sample shows no variance in a direction that it has never seen. The mass that it lacks
        there is about exponential, with the mass of one row as its mean.
        """
        # An unweighted sample that is alone on its side is redrawn instead, if it is thin.
        is_weighted = np.array([one.sample.weights is not None for one in self.samples])
        indices = np.flatnonzero((signed != 0) & (is_weighted | (np.abs(signed) < 1 - 1e-9)))
        if not len(indices):
            return None
        embedding, core = self.embedding, self.embedding.core
        means = embedding.views.joint(embedding.means[:, core])
        rows, candidates = self._candidates
        heights = candidates @ (signed @ means)
        worst = np.where(signed[indices] < 0, heights.argmax(), heights.argmin())
        masses = -signed[indices] * [_row_mass(self.samples[index].sample) for index in indices]
        sizes = np.square(masses[:, None] * (candidates[worst] - means[indices])).sum(axis=1)
        at = int(sizes.argmax())
        # Much of what the other side varies by is the mix, which refitting takes up.
        beside = signed * signed[indices[at]] > 0
        compared = signed * beside if beside.sum() > 1 else signed
        if 2 * sizes[at] < MISSED_SHARE * np.square(compared) @ self.variances:
            return None
        row = embedding.embedder.of_rows(rows[worst[[at]]])[0]
        return np.asarray(masses[at] * (row - embedding.means[indices[at]]), np.float32)

    @cached_property
    def _candidates(self) -> tuple[Array, Array]:
        """Distinct pooled rows, and their balanced features in the core."""
        rows = first_distinct(self.embedding.pilot, N_CANDIDATES)
        return rows, self.embedding.views.joint(self.embedding.embedder.core_of_rows(rows))

    def _share_signs(self, indices: Array) -> bool:
        used = np.concatenate([self._shared[index] for index in indices])
        return len(np.unique(used)) < len(used)

    def _permuted(self) -> Array:
        first, second = self.samples
        sizes = np.array([len(first.sample), len(second.sample)])
        # Sums of the swappable blocks, centred on the pooled mean to spare float32's digits.
        pooled = sizes @ self.embedding.means / sizes.sum()
        sums, counts = [], []
        for one, size in zip(self.samples, sizes, strict=True):
            count = one.layout.n_swappable
            block_size = np.count_nonzero(one.layout.labels == 0)
            sums.append(size * one.deviations[:count] + block_size * (one.mean - pooled))
            counts.append(count)
        sides = np.repeat(np.array([1 / sizes[0], -1 / sizes[1]], np.float32), counts)
        stacked = np.vstack(sums)
        held = first.mean - second.mean - sides @ stacked
        shuffled = np.tile(sides, (self.options.n_resamples, 1))
        self.options.rng("permutations").permuted(shuffled, axis=1, out=shuffled)
        noise: Array = shuffled @ stacked.astype(np.float32) + held.astype(np.float32)
        return noise

    def _redrawn(self, index: int, signed: Array) -> Array:
        # Alone on its side, this sample has the same law as the other side's mixture. So both,
        # pooled by effective size, stand in for the rare values that it has not seen.
        rng = self.options.rng("redraws", index)
        size = len(self.samples[index].sample)
        others = np.flatnonzero(signed * signed[index] < 0)
        weights = np.abs(signed[others])
        effective = 1 / np.sum(weights**2 / [len(self.samples[i].sample) for i in others])
        shares = np.r_[size, effective * weights] / (size + effective)
        pool = [self.samples[i] for i in (index, *others)]
        rows, chances = _distinct_pool(pool, [one.pilot for one in pool], shares)
        if 2 * len(rows) < sum(len(one.pilot) for one in pool):
            # Repeated values are cheap, so look further for rare ones.
            depth = min(max(32 * size, 2048), MAX_POOL, 2**24 // rows.shape[1])
            deeper = [
                rng.choice(len(o.sample), min(depth, len(o.sample)), replace=False) for o in pool
            ]
            rows, chances = _distinct_pool(pool, deeper, shares)
        if len(rows) > 2048:
            kept, counts = np.unique(rng.choice(len(rows), 2048, p=chances), return_counts=True)
            rows, chances = rows[kept], counts / counts.sum()
        features = self.embedding.embedder.of_rows(rows)
        centred = ((features - chances @ features) / size).astype(np.float32)
        noise: Array = _multinomial(rng, size, chances, self.options.n_resamples) @ centred
        return noise


def _as_signs(bits: Array, n_blocks: int) -> Array:
    signs = np.unpackbits(bits, axis=1, count=n_blocks).view(np.int8)
    return (2 * signs - 1).astype(np.float32)


def _row_mass(sample: Sample) -> float:
    """The mass of the heaviest row; for importance weights, what may lie beyond that row."""
    if sample.weights is None:
        return 1 / len(sample)
    heaviest = np.sort(sample.weights)[-max(len(sample) // 20, 5) :]
    if sample.steps is None:
        return float(heaviest[-1])
    # Beyond any point, a Pareto tail of shape k has a mean of 1 / (1 - k) times that point.
    shape = np.log(heaviest[1:] / max(heaviest[0], 1e-300) + 1e-300).mean()  # Hill's estimate
    return float(heaviest[-1] / (1 - np.clip(shape, 0, MAX_PARETO_K)))


def is_thin(one: Embedded) -> bool:
    """Whether independent rows are too few, or too alike, to show their own variance."""
    return is_plain(one.sample) and (
        len(one.sample) < FEW_ROWS or effective_blocks(one) < THIN_BLOCKS
    )


def freedom(one: Embedded) -> float:
    """Degrees of freedom of a sample's variance.

    Features of rows and clusters are skewed, so a small sample's variance moves with its mean.
    Half of its effective blocks allows for that. Batches of draws are long averages, and all count.
    """
    most = len(one.errors) - 1
    return max(min(most, effective_blocks(one) / 2), 2) if one.sample.steps is None else most


def student_factor(one: Embedded, alpha: float) -> float:
    """By how much Student's interval for one direction of a sample's mean outgrows the normal."""
    return float(stdtrit(max(freedom(one), 1), alpha / 2) / ndtri(alpha / 2))


def independent_count(one: Embedded) -> float:
    """How many independent rows a sample is worth at the least."""
    return len(one.sample) if is_plain(one.sample) else effective_count(one.shares)


def effective_blocks(one: Embedded) -> float:
    """The effective number of blocks that carry a sample's variance."""
    varies = one.variances.sum() > 1e-12 / len(one.sample)
    return effective_count(one.variances) if varies else 0.0


def effective_count(parts: Array) -> float:
    """How many equal parts would be as spread out as these (Kish's formula)."""
    return float(parts.sum() ** 2 / (parts @ parts))


def _distinct_pool(pool: list[Embedded], rows: list[Array], shares: Array) -> tuple[Array, Array]:
    values = np.concatenate(parallel.load_rows([one.sample.values for one in pool], rows))
    chances = []
    for one, chosen, share in zip(pool, rows, shares, strict=True):
        weights = np.ones(len(chosen)) if one.sample.weights is None else one.sample.weights[chosen]
        chances.append(share * weights / weights.sum())
    first, inverse = distinct_rows(values)
    return values[first], np.bincount(inverse, np.concatenate(chances))


def _multinomial(rng: np.random.Generator, size: int, chances: Array, count: int) -> Array:
    if size > len(chances):
        return rng.multinomial(size, chances / chances.sum(), count).astype(np.float32)
    picks = rng.choice(len(chances), (count, size), p=chances / chances.sum())
    cells = picks + len(chances) * np.arange(count)[:, None]
    counts = np.bincount(cells.ravel(), minlength=count * len(chances))
    return counts.reshape(count, -1).astype(np.float32)


def studentise(sizes: Array, freedom: float) -> Array:
    """Factors that widen (..., replicate) squared errors, as Student's t widens the normal.

    A replicate that lands far out would have estimated a smaller variance from its own blocks.
    """
    relative = sizes / np.maximum(sizes.mean(axis=-1, keepdims=True), 1e-300)
    factors: Array = 1 / np.maximum(1 + (1 - relative) / max(freedom, 1), 0.05)
    return factors
