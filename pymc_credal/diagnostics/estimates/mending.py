"""Where the findings' mends would move one fit's estimates, or why that cannot be told."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pymc_credal.adapters.chunks import slabs
from pymc_credal.adapters.fitted_graph import spaced_draws
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.estimates.effects import moves_by_effects
from pymc_credal.backend.estimates.moves import Mover, Moves, Term, UntoldError
from pymc_credal.backend.estimates.records import IDENTITY, Estimands
from pymc_credal.backend.estimates.refit import Family
from pymc_credal.backend.estimates.replicates import Replicates
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.records import FITTED, Array, Node
from pymc_credal.diagnostics.estimates import terms
from pymc_credal.faults.record import Mended

CENSORED = "some rows are censored"
DEPENDENT = "the model's rows depend on each other"
UNPAIRED = "the predictive draws cannot be paired with the posterior's; pass model="
APART = "the mends are of several variables"
NO_SCORES = "the effects depend on each other, or their law has no exact scores"
OF_LINK = "it would change what the estimates mean"


@dataclass(frozen=True)
class Mending:
    check: ModelCheck
    model: int
    estimands: Estimands
    influence: Array | None  # (estimate, observation)
    nodes: Sequence[Node]
    _replicates: dict[int, Replicates] = field(default_factory=dict)

    def moves(self, mends: Sequence[Mended]) -> Moves:
        """Of these mends of the mean, made at once. Raises `UntoldError`."""
        if any(FITTED in found.site.about for found in mends):
            raise UntoldError(OF_LINK)
        if len({found.site.subject.name for found in mends}) > 1:
            raise UntoldError(APART)
        are_effects = mends[0].site.subject.kind == "effects"
        return self._of_effects(mends) if are_effects else self._of_data(mends)

    def _of_effects(self, mends: Sequence[Mended]) -> Moves:
        name, draws = mends[0].site.subject.name, self.estimands.unbounded
        draws = draws[spaced_draws(len(draws))]
        node = next(one for one in self.nodes if name in one.series)
        if not node.has_fitted or node.n_references:
            raise UntoldError(NO_SCORES)
        positions, series = np.arange(len(draws)), node.series.index(name)
        parts = (
            node.read(positions[part], 1).scores for part in slabs(len(draws), node.n_rows * 80)
        )
        scores = np.concatenate([np.asarray(part)[:, 0, :, series] for part in parts], dtype=float)
        own, known = zip(*map(terms.among_effects, mends), strict=True)
        return moves_by_effects(draws, self._are_bounded, scores, np.sum(own, axis=0), known[0])

    def _of_data(self, mends: Sequence[Mended]) -> Moves:
        check, behind = self.check, self.estimands.behind_predictive
        if check.data.censoring is not None:
            raise UntoldError(CENSORED)
        if check.assessment(self.model).dependent:
            raise UntoldError(DEPENDENT)
        if behind is None:
            raise UntoldError(UNPAIRED)
        placed = [terms.place(found, check, self._known) for found in mends]
        series, scores = placed[0].series, mends[0].site.scores
        # A likelihood with heavy tails all but ignores far rows, so the refit must too.
        to_bulk = scores.link.name == "identity" and scores.scale.has_heavy_tails
        if series not in self._replicates:
            found = Replicates.of(check.data, self.model, series, to_bulk, check.options)
            self._replicates[series] = found
        replicates, observed = self._replicates[series], check.observed[:, series]
        has_level = all(found.site.about for found in mends)
        known = np.hstack([np.ones((len(observed), int(has_level))), *self._known.values()])
        family = partial(Family.of, scores.link.name, replicates.means, support=scores.support)
        # Parameters beyond the known columns are taken to bear on all rows alike.
        leverages, (mean, error) = family(replicates.variances).leverages(known), self._leverage
        leverages += max(mean - leverages.mean(), 0)
        mover = Mover(
            self.estimands.unbounded[behind],
            self._are_bounded,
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
    def _are_bounded(self) -> Array:
        return np.asarray(np.array(self.estimands.scales) != IDENTITY)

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
