"""Bet against each case's set, and turn the winnings into a p-value.

For positive bets b(case, class) fixed before the labels that they are scored on, the product of
b(label) / (the set's largest E b) has mean at most 1 under the null, at any sample size. A set
widened by a share t of anything has the price (1 - t) (largest E b) + t (largest b).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.forecasts.sets import EVERY_CASE, CredalSets, case_slabs
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Verdict, View
from pymc_credal.errors import SolverError
from pymc_credal.progress import track

MIN_P_VALUE = 1e-300
MAX_LEARNED = 4  # the size of a learned log bet, which keeps one bad lesson from ruining a half
#: A label that its set rules out cannot occur under the null, so any reward for it is fair.
#: This one rejects alone, and outweighs what one label can change in the learned bets.
REFUTATION = np.log(1e4)
#: A unit pays the mean of its cases' winnings, which is steadier, so bolder stakes can pay.
BOLDER = 4
IMPOSSIBLE = View("impossible label", share=0.5)


@dataclass(frozen=True)
class Strategy:
    """Log bets (case, class), each stake times one pattern."""

    view: View
    stakes: tuple[float, ...]
    #: The pattern, or what makes one for all cases from the labels of the masked cases only.
    pattern: Array | Callable[[Array], Array]


@dataclass(frozen=True)
class Wager:
    """One bet on some cases, scaled so that each case's best class pays 1."""

    payouts: Array  # (case,)
    prices: Array  # (case,)
    units: Array | None

    def log_e(self, tolerance: float) -> float:
        returns = self.payouts / ((1 - tolerance) * self.prices + tolerance)
        if self.units is not None:
            # A mean of fair returns is fair, however they depend on each other.
            sizes = np.bincount(self.units)
            returns = np.bincount(self.units, returns)[sizes > 0] / sizes[sizes > 0]
        return float(np.log(returns).sum())


@dataclass(frozen=True)
class _Played:
    """A view's wagers. One that loses only loses more as the sets widen, so it is not kept."""

    log_e: float  # with no tolerance
    kept: list[Wager]
    count: int


@dataclass(frozen=True)
class Game:
    """Strategies against some sets. A view is played once, and only if something asks for it."""

    sets: CredalSets
    labels: Array  # (case,), or (case, 2): the first and last of the classes that it may be
    strategies: Sequence[Strategy]
    units: Array | None
    options: Options
    ruled_out: Array | None = None  # (case, class): where the set gives no chance at all
    _played: dict[View, _Played] = field(default_factory=dict)

    @cached_property
    def log_shares(self) -> dict[View, float]:
        shares = {strategy.view: strategy.view.share for strategy in self.strategies}
        return {view: np.log(share / sum(shares.values())) for view, share in shares.items()}

    def verdict(self, tolerance: float, weights: Array) -> Verdict:
        views = tuple(self.log_shares)
        by_view = np.array(
            [
                self._log_e(view, tolerance)
                for view in track(views, len(views), self.options.label("Betting"))
            ]
        )
        if not np.isfinite(by_view).all():
            raise SolverError("An e-value is NaN or inf, so there is no p-value.")
        # The reward multiplies every bet, so that such a label adds to any other evidence.
        reward = self._reward(tolerance)
        log_shares = np.array([*self.log_shares.values()])
        log_e = float(logsumexp(by_view + log_shares)) + reward
        by_view += reward * np.array([view == IMPOSSIBLE for view in views])
        return Verdict(
            p_value=float(_p_value(log_e)),
            statistic=log_e,
            null=np.zeros(0),
            min_p_value=MIN_P_VALUE,
            views=views,
            view_p_values=_p_value(by_view + log_shares),
            view_statistics=by_view,
            weights=weights,
        )

    def widening(self) -> float:
        """The largest tolerance that is rejected: a lower confidence bound on the one needed."""
        if self._surplus(0) <= 0:
            return 0.0
        return float(brentq(self._surplus, 0, 1, xtol=1e-6))

    def strongest(self, tolerance: float) -> View:
        return max(self.log_shares, key=lambda view: self._weighted(view, tolerance))

    def rejects(self, tolerance: float, hint: View) -> bool:
        """The decision, at less cost if the hinted view settles it alone."""
        if hint in self.log_shares and self._weighted(hint, tolerance) >= self._threshold:
            return True
        return self._surplus(tolerance) >= 0

    @property
    def _threshold(self) -> float:
        return float(-np.log(self.options.alpha))

    def _surplus(self, tolerance: float) -> float:
        weighted = [self._weighted(view, tolerance) for view in self.log_shares]
        return float(np.logaddexp.reduce(weighted)) + self._reward(tolerance) - self._threshold

    def _reward(self, tolerance: float) -> float:
        if tolerance or self.ruled_out is None:
            return 0.0
        return float(REFUTATION * self._at_labels(self.ruled_out, EVERY_CASE).sum())

    def _weighted(self, view: View, tolerance: float) -> float:
        return self._log_e(view, tolerance) + self.log_shares[view]

    def _log_e(self, view: View, tolerance: float) -> float:
        if view not in self._played:
            self._played[view] = self._play(view)
        played = self._played[view]
        if not tolerance:
            return played.log_e
        logs = [wager.log_e(tolerance) for wager in played.kept]
        return float(np.logaddexp.reduce(logs) - np.log(played.count))

    def _play(self, view: View) -> _Played:
        wagers = [w for one in self.strategies if one.view == view for w in self._wagers(one)]
        logs = np.array([wager.log_e(0) for wager in wagers])
        kept = [wagers[i] for i in np.flatnonzero(logs >= min(logs.max(), 0))]
        return _Played(float(np.logaddexp.reduce(logs) - np.log(len(logs))), kept, len(logs))

    def _wagers(self, strategy: Strategy) -> Iterator[Wager]:
        parts: list[Array | slice] = [EVERY_CASE]
        if callable(learn := strategy.pattern):
            # Each half is scored with what the other taught. They are averaged, never multiplied.
            first = self._first_half
            pattern, parts = learn(first), [first, ~first]
            np.copyto(pattern, learn(~first), where=first[:, None])
            np.clip(pattern, -MAX_LEARNED, MAX_LEARNED, out=pattern)
        else:
            pattern = learn
        boldness = (1,) if self.units is None else (1, BOLDER)
        stakes = sorted({factor * stake for factor in boldness for stake in strategy.stakes})
        ruled_out = None if strategy.view == IMPOSSIBLE else self.ruled_out
        slabs = case_slabs(*pattern.shape)
        settled = [self._settle(pattern, stakes, ruled_out, rows) for rows in slabs]
        for payouts, prices in np.concatenate(settled, axis=2):
            for part in parts:
                units = None if self.units is None else self.units[part]
                yield Wager(payouts[part], prices[part], units)

    def _settle(
        self, pattern: Array, stakes: list[float], ruled_out: Array | None, rows: slice
    ) -> Array:
        """(stake, 2, case): the payouts and the prices in some rows."""
        free = None if ruled_out is None else ruled_out[rows]
        by_sign = {sign: _below_best(sign * pattern[rows], free) for sign in {*np.sign(stakes)}}
        slack = 1 + 4 * np.finfo(self.sets.probabilities.dtype).eps  # so rounding never wins a bet
        all_bets = (np.exp(abs(stake) * by_sign[np.sign(stake)]) for stake in stakes)
        return np.array(
            [
                (self._at_labels(bets, rows), self.sets.price(bets, rows) * slack)
                for bets in all_bets
            ]
        )

    @cached_property
    def _first_half(self) -> Array:
        """(case,): a random half of the units."""
        units = np.arange(len(self.labels)) if self.units is None else self.units
        count = units.max() + 1
        half: Array = (self.options.rng("halves").permutation(count) < count / 2)[units]
        return half

    def _at_labels(self, values: Array, rows: slice) -> Array:
        """(case,): the value of the label, or the least of those that it may be."""
        if (labels := self.labels[rows]).ndim == 1:
            found: Array = values[np.arange(len(values)), labels]
            return found
        classes = np.arange(values.shape[1])
        possible = (labels[:, :1] <= classes) & (classes <= labels[:, 1:])
        found = np.where(possible, values, np.inf).min(axis=1)
        return found


def _below_best(pattern: Array, ruled_out: Array | None) -> Array:
    """Log bets with a largest value of 0 in each case."""
    if ruled_out is None:
        shifted: Array = pattern - pattern.max(axis=1, keepdims=True)
        return shifted
    # A class with no chance costs nothing to back, so no bet may lose on it.
    best = np.where(ruled_out, -np.inf, pattern).max(axis=1, keepdims=True)
    return np.where(ruled_out, 0, pattern - best)


def _p_value(log_e: Array | float) -> Array:
    p_value: Array = np.maximum(np.exp(-np.maximum(log_e, 0)), MIN_P_VALUE)
    return p_value
