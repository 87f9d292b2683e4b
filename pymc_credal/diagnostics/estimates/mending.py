"""Where the findings' mends would move one fit's estimates, or why that cannot be told."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.estimates.moves import Mover, Moves, Term, UntoldError
from pymc_credal.backend.estimates.records import IDENTITY, Estimands
from pymc_credal.backend.estimates.refit import Family
from pymc_credal.backend.estimates.replicates import Replicates
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.estimates import terms
from pymc_credal.faults.record import Mended

CENSORED = "some rows are censored"
DEPENDENT = "the model's rows depend on each other"
UNPAIRED = "the predictive draws cannot be paired with the posterior's; pass model="
APART = "the mends are of several outcomes"


@dataclass(frozen=True)
class Mending:
    check: ModelCheck
    model: int
    estimands: Estimands
    influence: Array | None  # (estimate, observation)
    _replicates: dict[int, Replicates] = field(default_factory=dict)

    def moves(self, mends: Sequence[Mended]) -> Moves:
        """Of these mends of the mean, made at once. Raises `UntoldError`."""
        check, behind = self.check, self.estimands.behind_predictive
        if check.data.censoring is not None:
            raise UntoldError(CENSORED)
        if check.assessment(self.model).dependent:
            raise UntoldError(DEPENDENT)
        if behind is None:
            raise UntoldError(UNPAIRED)
        placed = [terms.place(found, check, self._known) for found in mends]
        if len({one.series for one in placed}) > 1:
            raise UntoldError(APART)
        series, scores = placed[0].series, mends[0].site.scores
        # A likelihood with heavy tails all but ignores far rows, so the refit must too.
        to_bulk = scores.link.name == "identity" and scores.scale.has_heavy_tails
        if series not in self._replicates:
            found = Replicates.of(check.data, self.model, series, to_bulk, check.options)
            self._replicates[series] = found
        replicates, observed = self._replicates[series], check.observed[:, series]
        has_level = all(found.site.about for found in mends)
        known = np.hstack([np.ones((len(observed), int(has_level))), *self._known.values()])
        are_counts = scores.support.integer or scores.support.binary
        family = partial(Family.of, scores.link.name, replicates.means, are_counts=are_counts)
        # Parameters beyond the known columns are taken to bear on all rows alike.
        leverages, (mean, error) = family(replicates.variances).leverages(known), self._leverage
        leverages += max(mean - leverages.mean(), 0)
        mover = Mover(
            self.estimands.unbounded[behind],
            np.array(self.estimands.scales) != IDENTITY,
            replicates,
            family(replicates.variances / (1 + leverages * (not scores.support.binary))),
            observed.clip(*replicates.bounds.T) if to_bulk else observed,
            known,
            self.influence,
            leverages,
            error,
            is_sole=len(check.outcomes) == 1 and has_level,
        )
        columns = np.hstack([one.term.columns for one in placed])
        return mover.moves(Term(columns, np.concatenate([one.term.prior_sds for one in placed])))

    @property
    def _weights(self) -> Array:
        return np.eye(1, len(self.check.data.draws), self.model).ravel()

    @cached_property
    def _known(self) -> dict[str, Array]:
        return terms.known_columns(self.check, self._weights)

    @property
    def _leverage(self) -> tuple[float, float]:
        """Its mean over the rows, and how far off that may be."""
        regime, n_rows = self.check.regime(self._weights), len(self.check.observed)
        most = min(self.check.data.influences[self.model].n_parameters / n_rows, 1)
        if regime.rule == "left out":
            return min(regime.leverage, most), min(regime.leverage, most) / 4
        return (most, most / 4) if regime.rule == "undone" else (most / 2, most / 2)
