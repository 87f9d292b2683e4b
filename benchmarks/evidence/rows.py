"""A row of the evidence: data sets to simulate, and the methods that judge them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np

Rng: TypeAlias = np.random.Generator

ALPHA = 0.05
N_LEVEL = 2_000
N_POWER = 1_000
N_QUICK = 400
N_PEER = 400  # data sets for methods that are shown for comparison, with no target


@dataclass(frozen=True)
class Arm:
    """A method. `judge` takes a data set and a seed, and says whether it rejects."""

    judge: Callable[[Any, int], float]
    count: int
    at_least: float = 0.0
    at_most: float = 1.0
    rerun: int = 5  # times as many fresh data sets decide a miss
    #: What to average, from the judge's outcomes. An arm may reread those of the one it `follows`.
    read: Callable[[Sequence[float]], Sequence[float]] = list
    follows: str | None = None

    @property
    def has_target(self) -> bool:
        return self.at_least > 0 or self.at_most < 1


@dataclass(frozen=True)
class Row:
    table: str
    name: str
    simulate: Callable[[Rng], Any]
    arms: dict[str, Arm]
    quick: int = 0  # data sets in the subset that CI runs
    facts: dict[str, Any] = field(default_factory=dict)


def level(judge: Callable[[Any, int], float], at_least: float = 0, at_most: float = 0.06) -> Arm:
    return Arm(judge, N_LEVEL, at_least, at_most)


def at_most(alpha: float, p_values: Sequence[float]) -> list[bool]:
    return [p <= alpha for p in p_values]


def of_p_values(judge: Callable[[Any, int], float], count: int) -> Arm:
    """A method with no target, whose judge returns a p-value."""
    return Arm(judge, count, read=partial(at_most, ALPHA))
