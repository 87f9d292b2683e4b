"""One series of a node in a batch of draws, beside its law in each."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, logit, ndtr

from pymc_credal.backend import scores
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.features import MAX_RESIDUAL, Series
from pymc_credal.backend.records import Array, Conditional
from pymc_credal.errors import SolverError

N_GRADES = 4_096  # into which exact scores are sorted, to look their features up


@dataclass(frozen=True)
class NodeSeries(Series):
    """One series of a `Conditional`: arrays are (draw, data set, row), and the node's own first."""

    values: Array
    centres: Array
    exact: Array | None
    references: Array | None

    @classmethod
    def all_of(cls, batch: Conditional) -> list["NodeSeries"]:
        parts = batch.values, batch.centres, batch.scores, batch.references
        if any(np.isnan(part).any() for part in parts if part is not None):
            raise SolverError("A node's law gave NaN at a posterior draw, so there is no p-value.")
        return [
            cls(*(None if part is None else part[..., series] for part in parts))  # type: ignore[arg-type]
            for series in range(batch.values.shape[-1])
        ]

    @classmethod
    def between(cls, series: list["NodeSeries"], projections: Array) -> list["NodeSeries"]:
        """Projections of several series' scores, and last their distance from the centre."""
        if not len(projections):
            return []
        normal = np.stack([one.normal_scores for one in series])
        directions = projections / np.linalg.norm(projections, axis=1, keepdims=True)
        distance = scores.normal_score(chdtr(len(series), np.square(normal).sum(axis=0)))
        joint = [*np.tensordot(directions, normal, 1), distance]
        return [cls(one, np.zeros_like(one[:, :1]), one, None) for one in joint]

    def of_ranks(self, name: str) -> Array:
        """A tie's randomisation is averaged out, not drawn."""
        if self.references is None:
            return scores.at_ranks(name, N_GRADES)[1::2].take(self._grades, axis=0)
        return scores.over_ranges(name, *self._ranks, 1.0)

    def surplus(self, value: float) -> Array:
        assert self.references is not None
        return np.asarray(
            (self.values == value) - (self.references == value).mean(1, keepdims=True)
        )

    @cached_property
    def normal_scores(self) -> Array:
        return self.of_ranks("score")[..., 0] if self.exact is None else self.residuals

    @cached_property
    def residuals(self) -> Array:
        found = self.exact
        if found is None:
            assert self.references is not None
            found = (self.values - self.centres) / (
                self.references.std(axis=1, keepdims=True) + 1e-300
            )
        return np.asarray(found.clip(-MAX_RESIDUAL, MAX_RESIDUAL), np.float32)

    def fitted(self, binary: bool) -> Array:
        """(draw, row): the centres, standardised in each draw by that draw alone."""
        centres = self.centres[:, 0]
        if binary:  # a binary model is a line on about this scale
            low, high = self.values.min(), self.values.max()
            centres = logit(np.clip((centres - low) / (high - low or 1), 0.01, 0.99))
        centres = centres - centres[:, :1]  # so that equal ones give exactly zero
        spread = centres.std(axis=1, keepdims=True) + 1e-300
        return np.asarray((centres - centres.mean(axis=1, keepdims=True)) / spread)

    @cached_property
    def _grades(self) -> Array:
        return np.asarray(np.minimum(ndtr(self.residuals) * N_GRADES, N_GRADES - 1), np.intp)

    @cached_property
    def _ranks(self) -> tuple[Array, Array, int]:
        assert self.references is not None
        values, references = self.values[:, :, None], self.references[:, None]
        below, through = (
            test.sum(2, np.int16) for test in (references < values, references <= values)
        )
        return below, through + 1, references.shape[2] + 1
