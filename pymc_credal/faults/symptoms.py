"""Faults that no mend of one outcome's scores describes. Each is a number and its usual range."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.lattice import Rounding
from pymc_credal.backend.records import Family, ViewKind
from pymc_credal.wording import rounded

#: For each projection of several outcomes' scores.
BETWEEN_OUTCOMES = tuple(
    ViewKind("dependence", Family("dependence"), "outcomes", feature, None, weight)
    for feature, weight in {
        "square": 2,
        "score": 1,
        "skew": 0.5,
        "tails": 0.5,
        "shape": 0.5,
    }.items()
)


@dataclass(frozen=True)
class Symptom:
    title: str
    measure: str
    mend: str
    numbers: Sequence[float]  # the data's, then the lower end, middle and upper end of the usual
    gain: float = np.nan


def _stated(numbers: Sequence[float]) -> str:
    observed, lower, _, upper = numbers
    width = upper - lower or abs(observed)
    ends = " to ".join(dict.fromkeys(rounded(end, width) for end in (lower, upper)))
    return f"{rounded(observed, max(width, abs(observed) / 10))}, where the model expects {ends}"


def statistic(name: str, numbers: Sequence[float]) -> Symptom:
    side = "high" if numbers[0] > numbers[2] else "low"
    return Symptom(f'Your statistic "{name}" is too {side}', _stated(numbers), "", numbers)


def prior(label: str, numbers: Sequence[float]) -> Symptom:
    measure = (
        f"they pull {label} {'up' if numbers[0] > numbers[2] else 'down'} to {_stated(numbers)}"
    )
    mend = "a wider or a shifted prior, after checking the units"
    return Symptom("Prior in conflict with the data", measure, mend, numbers)


def dependence(first: str, second: str, numbers: Sequence[float], n_rows: int) -> Symptom:
    seen, expected = np.clip([numbers[0], numbers[2]], -0.999, 0.999)
    # The divergence between two bivariate normal laws.
    each = (1 - seen * expected) / (1 - expected**2) - 1
    each += np.log((1 - expected**2) / (1 - seen**2)) / 2
    measure = f"the residuals of {first} and {second} have a correlation of {_stated(numbers)}"
    mend = "a free correlation between them"
    return Symptom("Wrong dependence", measure, mend, numbers, n_rows * each - 1)


def coarse_rounding(name: str, rounding: Rounding) -> Symptom:
    measure = f"{name} comes in steps of {rounding.step:.3g}, or {rounding.coarseness:.2g} sd"
    mend = "an ordinal model, or a likelihood for rounded values"
    return Symptom("Coarse rounding", measure, mend, (rounding.step, 0, 0, 0))
