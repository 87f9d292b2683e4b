"""Is some fixed mixture calibrated? Test promising mixtures one by one; the largest p stands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pymc_credal.backend.candidates import MAX_ALONE, largest_p
from pymc_credal.backend.forecasts.betting import Game
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Verdict
from pymc_credal.progress import track

N_DIRECTIONS = 8  # members towards which the search for the least widening moves
STEP_SIZES = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
MAX_MOVES = 3  # of one size
PROGRESS = 0.98  # a move must leave less of the widening than this


class Mixtures(Protocol):
    """The fixed mixtures of one kind of forecast."""

    @property
    def by_replicates(self) -> bool:
        """Whether `test` resamples. If not, it plays the `game`."""

    @property
    def n_members(self) -> int: ...

    def candidates(self) -> Iterator[Verdict]:
        """Tests of the mixtures that might be calibrated."""

    def test(self, weights: Array) -> Verdict:
        """The test of one mixture, with no tolerance."""

    def game(self, weights: Array) -> Game:
        """The bets against one mixture, which see nothing of the members but that mixture."""


@dataclass(frozen=True)
class Candidates:
    tests: list[Verdict]  # at the tolerance
    widening: float


def run_candidates(mixtures: Mixtures, options: Options) -> Candidates:
    total = min(mixtures.n_members, MAX_ALONE) + 4
    tests = list(track(mixtures.candidates(), total, options.label("Testing mixtures")))
    widening, found = 0.0, []
    if largest_p(tests).p_value <= options.alpha:
        nearest = _least_widening(mixtures, tests, options)
        widening = nearest.widening
        is_new = not any(np.array_equal(test.weights, nearest.weights) for test in tests)
        if is_new and (options.tolerance or not mixtures.by_replicates):
            found = [nearest.game.verdict(options.tolerance, nearest.weights)]
    return Candidates([at_tolerance(mixtures, test, options) for test in tests] + found, widening)


def at_tolerance(mixtures: Mixtures, test: Verdict, options: Options) -> Verdict:
    """A mixture's test at the tolerance. That null is wider, so its p-value is never smaller."""
    if not options.tolerance:
        return test
    return largest_p([mixtures.game(test.weights).verdict(options.tolerance, test.weights), test])


class _Nearest:
    """The mixture that has needed the least widening so far."""

    def __init__(self, mixtures: Mixtures, weights: Array) -> None:
        self.mixtures = mixtures
        self._take(weights, mixtures.game(weights))

    def offer(self, weights: Array, progress: float = 1.0) -> bool:
        """Move to these weights if they need less widening, and say whether they did."""
        if not self.widening or np.array_equal(weights, self.weights):
            return False
        game = self.mixtures.game(weights)
        if better := not game.rejects(progress * self.widening, self.hint):
            self._take(weights, game)
        return better

    def _take(self, weights: Array, game: Game) -> None:
        self.weights, self.game, self.widening = weights, game, game.widening()
        self.hint = game.strongest(self.widening)


def _least_widening(mixtures: Mixtures, tests: Sequence[Verdict], options: Options) -> _Nearest:
    """Try the candidates, and then ever shorter steps from the best towards single members.

    The best calibrated mixture need not be the one that needs the least widening: the first is
    right on average over the cases, and the second in the worst of them.
    """
    nearest = _Nearest(mixtures, largest_p(tests).weights)
    for test in tests:
        nearest.offer(test.weights)
    alone = {int(test.weights.argmax()): test.weights for test in tests if test.weights.max() == 1}
    directions = list(alone.values())[:N_DIRECTIONS]
    for size in track(STEP_SIZES, len(STEP_SIZES), options.label("Measuring the widening")):
        for member in directions:
            for _ in range(MAX_MOVES):
                if not nearest.offer(nearest.weights + size * (member - nearest.weights), PROGRESS):
                    break
    return nearest
