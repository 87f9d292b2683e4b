"""A null that some mixture is right stands if any candidate mixture passes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np

from pymc_credal.backend.records import Array, Verdict

MAX_ALONE = 32  # vertices that are also tested one by one


class Tested(Protocol):
    @property
    def p_value(self) -> float: ...


T = TypeVar("T", bound=Tested)


def largest_p(candidates: Iterable[T]) -> T:
    """The candidate that decides: the first with the largest p-value."""
    return max(candidates, key=lambda candidate: candidate.p_value)


def vertex_weights(vertex: int, n_vertices: int) -> Array:
    """The mixture that is one vertex alone."""
    return np.eye(1, n_vertices, vertex).ravel()


def most_promising(losses: Array) -> list[int]:
    """The vertices to test alone, the smallest loss first."""
    return [int(vertex) for vertex in np.argsort(losses, kind="stable")[:MAX_ALONE]]


def conclude(tests: Sequence[Verdict], weights: Array) -> Verdict:
    """The deciding test, with the weights to report and the p-value of each vertex alone."""
    alone = np.full(len(weights), np.nan)
    for test in tests:
        if test.weights.max() == 1:
            alone[test.weights.argmax()] = test.p_value
    deciding = largest_p(tests)
    return replace(deciding, weights=weights, tested=deciding.weights, vertex_p_values=alone)
