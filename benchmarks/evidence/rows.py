"""A row of the evidence: data sets to simulate, and the methods that judge them."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

Rng: TypeAlias = np.random.Generator
Key: TypeAlias = tuple[str, str]  # a table, and a row's name

ALPHA = 0.05
N_LEVEL = 2_000
N_POWER = 1_000
N_SETS = 300  # for a check of a whole fit
#: By the number of data sets, the highest rate whose 95% interval still reaches `ALPHA`.
CEILINGS = {60: 0.117, 100: 0.1, 200: 0.085, N_SETS: 0.077}
N_QUICK = 400
N_PEER = 400  # data sets for methods that are shown for comparison, with no target
N_STAMPED = 4  # data sets in a stamp. Another number makes every row stale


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
    #: For a method that is not this library's, the packages that implement it, if any.
    peer: tuple[str, ...] | None = None
    is_median: bool = False  # of what is read, in place of its mean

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
    stamped: int = N_STAMPED  # fewer for a slow row
    needs: tuple[str, ...] = ()  # packages that `simulate` needs and the library does not

    @property
    def key(self) -> Key:
        return self.table, self.name

    @property
    def label(self) -> str:
        return f"{self.table}: {self.name}"

    @property
    def runs_nuts(self) -> bool:
        return "nutpie" in self.needs

    def data_set(self, index: int) -> Any:
        """The same for every arm. The names seed it, so a renamed row is a new one."""
        seed = zlib.crc32(f"{self.table} {self.name}".encode())
        return self.simulate(np.random.default_rng([seed, index]))


def level(judge: Callable[[Any, int], float], at_least: float = 0, at_most: float = 0.06) -> Arm:
    return Arm(judge, N_LEVEL, at_least, at_most)


def at_most(alpha: float, p_values: Sequence[float]) -> list[bool]:
    return [p <= alpha for p in p_values]


def of_p_values(judge: Callable[[Any, int], float], count: int) -> Arm:
    """A method with no target, whose judge returns a p-value."""
    return Arm(judge, count, read=partial(at_most, ALPHA))


def peer(judge: Callable[[Any, int], float], count: int, *packages: str) -> Arm:
    """Another method, shown for comparison, whose judge returns a p-value."""
    return replace(of_p_values(judge, count), peer=packages)
