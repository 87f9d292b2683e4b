"""Run one calibration test, on any kind of forecast."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from pymc_credal.backend.candidates import conclude, largest_p
from pymc_credal.backend.forecasts.adaptive import class_game
from pymc_credal.backend.forecasts.betting import Game
from pymc_credal.backend.forecasts.classes import ClassMixtures
from pymc_credal.backend.forecasts.constant import at_tolerance, run_candidates
from pymc_credal.backend.forecasts.draws import DrawMixtures
from pymc_credal.backend.forecasts.quantiles import QuantileMixtures
from pymc_credal.backend.forecasts.records import Draws, Forecasts, Quantiles
from pymc_credal.backend.forecasts.sets import Intervals, even_weights
from pymc_credal.backend.forecasts.shipping import choose_weights
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Verdict
from pymc_credal.errors import InputError

AnyMixtures: TypeAlias = ClassMixtures | QuantileMixtures | DrawMixtures


@dataclass(frozen=True)
class Calibration:
    """What a calibration test concludes. A number that does not apply is None."""

    predictor: AnyMixtures | Intervals  # what was tested, with all that it has computed
    verdict: Verdict  # its weights are the ones to return
    widening: float  # the largest tolerance that is rejected
    adaptive: bool
    units: Array | None  # (case,) codes, if some cases may depend on each other
    even_p_value: float | None = None  # of the even mixture alone
    weights_p_value: float | None = None  # of the returned weights, where scores chose them


def run_calibration(
    data: Forecasts | Quantiles | Draws, adaptive: bool, options: Options
) -> Calibration:
    """Test each case's set if `adaptive`, or else the fixed mixtures."""
    if isinstance(data, Forecasts) and data.are_bounds:  # They have no members to mix.
        sets = Intervals(data.probabilities)
        return _test_sets(sets, class_game(sets, data, options), np.ones(1), options)
    mixtures = _mixtures_of(data, options)
    if adaptive:
        tested = _test_sets(mixtures, mixtures.game_of_sets(), mixtures.scoring_weights, options)
    else:
        tested = _test_mixtures(mixtures, options)
    return replace(tested, even_p_value=_even_p_value(mixtures, options))


def _mixtures_of(data: Forecasts | Quantiles | Draws, options: Options) -> AnyMixtures:
    if isinstance(data, Forecasts):
        return ClassMixtures(data, options)
    if isinstance(data, Quantiles):
        return QuantileMixtures(data, options)
    return DrawMixtures(data, options)


def _test_sets(
    predictor: AnyMixtures | Intervals, game: Game, weights: Array, options: Options
) -> Calibration:
    verdict = game.verdict(options.tolerance, weights)
    return Calibration(predictor, verdict, game.widening(), adaptive=True, units=game.units)


def _test_mixtures(mixtures: AnyMixtures, options: Options) -> Calibration:
    candidates = run_candidates(mixtures, options)
    tests, own_p_value = candidates.tests, None
    if isinstance(mixtures, DrawMixtures):  # Draws are not scored, so any that passes will do.
        passing = (test for test in tests if test.p_value > options.alpha)
        weights = next(passing, largest_p(tests)).weights
    else:
        weights = choose_weights(tests, mixtures.fitted, mixtures.losses, options.alpha)
        own_p_value = max(test.p_value for test in tests if np.array_equal(test.weights, weights))
    verdict = conclude(tests, weights)
    return Calibration(
        mixtures,
        verdict,
        candidates.widening,
        adaptive=False,
        units=mixtures.data.units,
        weights_p_value=own_p_value,
    )


def _even_p_value(mixtures: AnyMixtures, options: Options) -> float:
    even = even_weights(mixtures.n_members)
    try:
        alone = mixtures.test(even)
    except InputError:  # Its replicates would not fit in memory, and the bets need none.
        alone = mixtures.game(even).verdict(0, even)
    return at_tolerance(mixtures, alone, options).p_value
