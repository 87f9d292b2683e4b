"""Where a further term in the mean would move each estimate, from the one fit that there is.

1. Refit the mean with the term, beside the columns that the model is known to have.
2. The model's own part of the predictor changes along those columns. An estimate follows by its
   covariance, over the draws, with the replicates' score along that change.
3. The model may have further directions. They absorb a share of what is left of the term, which
   shows as extra variance of whole draws along it, and the term must then be that much larger.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.estimates.refit import Family, Refit, refit
from pymc_credal.backend.estimates.replicates import Replicates
from pymc_credal.backend.records import Array

N_BATCHES = 20  # of consecutive draws, for the jackknife
NEW = 0.01  # the share of a term that must lie beyond the model's columns
#: That share times the draws, below which they may have mistaken the term for one of those columns.
#: The two differ by the root of an eighth of this, in standard errors.
TOLD_APART = 50
LEAST_SHARE = 0.05  # keeps ratios finite; their errors then swamp the answer
CLEAR = 4  # standard errors, for a covariance to count
OWN = 0.9  # the correlation of an estimate's influences with a term's, if it is its coefficient
MAX_CARRIED = 32  # columns of a term whose uncertainty is added; more are the effects of groups

HELD = "the model has that term already, and a prior holds it back"
NOISY = "the draws leave it open; draw more, or refit"
UNSETTLED = "the data do not pin the new term down"


class UntoldError(Exception):
    """Why no number can be given."""


@dataclass(frozen=True)
class Term:
    """A mend of the mean."""

    columns: Array  # (row, k), in the linear predictor
    prior_sds: Array  # (k,)


@dataclass(frozen=True)
class Moves:
    """Each is (estimate,)."""

    move: Array
    error: Array  # from the draws, and from what they leave open about the model
    added_variance: Array  # by the new coefficients, if the model's variances are right
    follows_mean: Array  # a scale does not, and no first-order move holds for it


@dataclass(frozen=True)
class Mover:
    """One outcome of one fit."""

    estimates: Array  # (predictive draw, estimate)
    are_bounded: Array  # (estimate,)
    replicates: Replicates
    family: Family
    observed: Array  # (row,)
    known: Array  # (row, column): what the model is known to have in its linear predictor
    influence: Array | None  # (estimate, row)
    leverages: Array  # (row,): the variance of its mean over the posterior, over that of its noise
    leverage_error: float
    is_sole: bool  # no other outcome informs the coefficients of `known`

    def moves(self, term: Term) -> Moves:
        directions, covariance = self._directions(term)
        self._refuse_own(directions["left"])
        _, slopes, variances = self.family.at(0)
        weights = {name: (one.T * slopes / variances).T for name, one in directions.items()}
        sums, spread = self.replicates.sums(weights)
        noises = self.replicates.variances / (1 + self.leverages + [[0], [self.leverage_error]])
        response = _Response(
            self.estimates, np.c_[sums["change"], sums["left"], sums["probe"]], self.is_sole
        )
        move, error, gain, growth = response.moves(
            *noises @ np.square(np.c_[weights["left"], weights["probe"]])
        )
        centred = self.estimates - self.estimates.mean(axis=0)
        of_term, curved = (gain * centred.T @ sums[k] / len(centred) for k in ("term", "curved"))
        added = growth * np.einsum("ej,jk,ek->e", of_term, covariance, of_term)
        # A real refit weighs the rows by its own family, so it differs from this one by chance.
        by_family = np.square(self.family.guessed * curved[:, 0] / 2) + max(1 - 1 / gain, 0) * added
        # The scale of some effects goes with the fitted values too, since it sets their shrinkage.
        plainly = follow_mean(centred, sums["known"], spread)
        at_all = follow_mean(centred, np.c_[sums["known"], sums["left"], sums["fitted"]], spread)
        follows = plainly | (at_all & ~self.are_bounded)
        return Moves(move, np.sqrt(np.square(error) + by_family), added, follows)

    def _directions(self, term: Term) -> tuple[dict[str, Array], Array]:
        """What the replicates are summed along, and the covariance of the term's coefficients."""
        share = self._length(self._beyond(term.columns)) / (self._length(term.columns) + 1e-300)
        if share < max(NEW, TOLD_APART / len(self.estimates)):
            raise UntoldError(HELD if share < NEW else NOISY)
        n_known, n_new = self.known.shape[1], term.columns.shape[1]
        before, after = self._refit(Term(term.columns[:, :0], np.zeros(0))), self._refit(term)
        change = self.known @ (after.coefficients[:n_known] - before.coefficients)
        n_carried = n_new if n_new <= MAX_CARRIED else 0
        directions = {
            "change": change,
            "curved": change - self.known @ (after.first_step[:n_known] - before.first_step),
            "left": self._beyond(term.columns @ after.coefficients[n_known:]),
            # With no change to speak of, the level shows how the model answers to its own columns.
            "probe": change if self._length(change) > 1e-6 or not n_known else self.known[:, 0],
            "term": term.columns[:, :n_carried],
            "known": np.c_[np.ones(len(change)), self.known],
            "fitted": self._fitted,
        }
        carried = slice(n_known, n_known + n_carried)
        return directions, after.covariance[carried, carried]

    def _refit(self, term: Term) -> Refit:
        prior_sds = np.r_[np.full(self.known.shape[1], np.inf), term.prior_sds]
        found = refit(self.family, self.observed, np.c_[self.known, term.columns], prior_sds)
        if found is None:
            raise UntoldError(UNSETTLED)
        return found

    @property
    def _fitted(self) -> Array:
        means = self.family.means
        return np.asarray(np.log(means) if self.family.link == "log" else means - means.mean())

    def _length(self, columns: Array) -> float:
        return float((self.family.information @ np.square(columns)).sum())

    def _beyond(self, columns: Array) -> Array:
        roots = np.sqrt(self.family.information)
        taken = np.linalg.lstsq((self.known.T * roots).T, (columns.T * roots).T)[0]
        return np.asarray(columns - self.known @ taken)

    def _refuse_own(self, left: Array) -> None:
        """A coefficient that a tight prior holds shows no direction, but rows still pull it."""
        if self.influence is None:
            return
        means, slopes, variances = self.family.at(0)
        pulls = left * (self.observed - means) * slopes / variances
        lengths = np.linalg.norm(self.influence, axis=1) * np.linalg.norm(pulls)
        if (np.abs(self.influence @ pulls) > OWN * lengths).any():
            raise UntoldError(HELD)


@dataclass(frozen=True)
class _Response:
    estimates: Array  # (draw, estimate)
    sums: Array  # (draw, 3): the replicates' scores along the change, what is left, and the probe
    is_sole: bool

    def moves(self, noise: Array, other_noise: Array) -> tuple[Array, Array, float, float]:
        """The moves, their errors, the gain on a covariance, and how much larger the term is.

        `noise` is the variance of the last two sums given the parameters, and may be `other_noise`.
        """
        every = np.ones(len(self.sums), bool)
        parts, followed, growth = self._parts(every, noise)
        errors = jackknife(lambda draws: self._parts(draws, noise)[0], len(every))
        # Most often the model has no further direction, and all of the second part is noise.
        kept = np.maximum(1 - np.square(2 * errors[1] / (np.abs(parts[1]) + 1e-300)), 0)
        move = parts[0] + kept * parts[1]
        by_leverage = self._parts(every, other_noise)[0][2] - parts[2]
        # Draws follow their own columns less under a firm prior, and also if the score is not
        # linear in the outcome, as with heavy tails. Only the second calls for the gain.
        by_gain = move * (1 - followed) / 2
        error = np.sqrt(np.square([errors[2], by_leverage, by_gain]).sum(axis=0))
        return move, error, 1 / followed if self.is_sole else 1, growth

    def _parts(self, draws: Array, noise: Array) -> tuple[Array, float, float]:
        """(3, estimate) moves: by the known columns, by others, and by both."""
        estimates, sums = self.estimates[draws], self.sums[draws]
        covariances = sums[:, :2].T @ (estimates - estimates.mean(axis=0)) / len(sums)
        # Whole draws vary as the noise does, and as the posterior of the mean does besides.
        absorbed, followed = np.divide(
            sums[:, 1:3].var(axis=0) - noise, noise, out=np.array([0.0, 1.0]), where=noise > 0
        )
        followed = max(followed, LEAST_SHARE)
        gain = 1 / followed if self.is_sole else 1
        growth = 1 / max(1 - gain * absorbed, LEAST_SHARE)
        known, others = gain * growth * covariances
        return np.array([known, -others, known - others]), followed, growth


def jackknife(statistic: Callable[[Array], Array], n_draws: int) -> Array:
    """The Monte Carlo error of a function of the draws that a mask keeps."""
    batches = np.arange(n_draws) * N_BATCHES // n_draws
    others = np.array([statistic(batches != batch) for batch in range(N_BATCHES)])
    return np.asarray(np.sqrt(N_BATCHES - 1) * others.std(axis=0))


def follow_mean(centred: Array, sums: Array, spread: Array) -> Array:
    """Whether each estimate goes with the replicates' mean, and more so than with their spread."""
    design = np.c_[sums, spread] - np.c_[sums, spread].mean(axis=0)
    design /= np.linalg.norm(design, axis=0) + 1e-300
    total = np.square(centred).sum(axis=0)
    by_mean, by_both = (
        np.square(part @ np.linalg.lstsq(part, centred, 1e-6)[0]).sum(axis=0) / total
        for part in (design[:, :-1], design)
    )
    count = sums.shape[1]
    chance = (count + CLEAR * np.sqrt(2 * count) + CLEAR) / len(centred)
    return np.asarray((by_mean > 2 * chance) & (by_both - by_mean < by_mean / 4 + chance))
