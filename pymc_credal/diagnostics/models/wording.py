"""A finding, and how its numbers are written."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.models.pictures import Picture
from pymc_credal.diagnostics.models.residuals import Size


@dataclass(frozen=True)
class Finding:
    title: str  # the fault, in the field's words
    measure: str  # its size beside the expected range, as a clause
    mend: str
    size: Size
    picture: Callable[[], Picture]
    #: Words for a fault whose size would be the given number, if that can be told.
    unseen: Callable[[float], str] | None = None


def rounded(value: float | Array, step: float | Array | None = None) -> str:
    """To about a tenth of `step`; by default, two significant digits."""
    value = float(value)
    step = float(step or abs(value) or 1)
    # A value far outside a narrow range needs no more digits than any other.
    decimals = 1 - int(np.floor(np.log10(max(step, abs(value) / 1_000))))
    if abs(decimals) > 7:
        return f"{value:.3g}"
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"


def stated(size: Size, whole: bool = False) -> tuple[str, str]:
    """The data's number and the expected range, to the same digits."""
    if whole:
        observed, lower, upper = (
            f"{float(v):,.0f}" for v in (size.observed, size.lower, size.upper)
        )
    else:
        width = size.upper - size.lower or abs(size.observed)
        observed = rounded(size.observed, max(width, abs(size.observed) / 10))
        lower, upper = rounded(size.lower, width), rounded(size.upper, width)
    return observed, f"(expected {lower} to {upper})" if lower != upper else f"(expected {lower})"


def between(low: float, high: float, span: float | Array) -> str:
    """A range of values that may be open at one end."""
    if np.isinf(low):
        return f"up to {rounded(high, span)}"
    start = rounded(low, span)
    return f"above {start}" if np.isinf(high) else f"from {start} to {rounded(high, span)}"
