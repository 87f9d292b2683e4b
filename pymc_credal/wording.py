"""What findings of every job say alike: the names of faults, and numbers with few digits."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: What is wrong with predictions, whether a model check or a calibration test shows it.
TOO_LOW, TOO_HIGH = "too low", "too high"
TOO_NARROW, TOO_WIDE = "too narrow", "too wide"
MAX_DECIMALS = 7  # or trailing zeros, past which an exponent is easier to read
MAX_DIGITS = 16  # that a float holds


def of_predictions(fault: str) -> str:
    return f"predictions {fault}"


def missed_along(name: str, has_levels: bool, of_spread: bool = False) -> str:
    """The title of a fault that follows a covariate."""
    if of_spread:
        return f"spread differs {'between levels of' if has_levels else 'along'} {name}"
    return f"missed {'differences between levels of' if has_levels else 'trend along'} {name}"


def rounded(value: float | Array, step: float | Array | None = None) -> str:
    """To about a tenth of `step`; by default, two significant digits."""
    value = float(value)
    step = float(step or abs(value) or 1)
    # A value far outside a narrow range needs no more digits than any other.
    decimals = _decimals(max(step, abs(value) / 1_000))
    if abs(decimals) > MAX_DECIMALS:
        return f"{value:.3g}"
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"


def rounded_down(bound: float) -> str:
    """A positive lower bound to two significant digits, so that it still holds."""
    step = 10.0 ** -_decimals(bound)
    return f"{bound // step * step:.2g}"


def times(ratio: float) -> str:
    """With enough digits to tell it from 1."""
    return f"{rounded(ratio, min(ratio, 10 * abs(ratio - 1)) or 1)} times"


def percent(rate: float) -> str:
    """With up to four decimals, so that a rate near 0 or 1 is not taken for either."""
    gap = min(rate, 1 - rate)
    decimals = min(max(_decimals(100 * gap), 1), 4) if gap > 0 else 0
    return f"{rate:.{decimals}%}"


def percentage_points(difference: float) -> str:
    """A difference of two rates, to two significant digits."""
    return f"{float(f'{100 * difference:.2g}'):g} percentage points"


def told_apart(first: float, second: float) -> tuple[str, str]:
    """Both, with one more significant digit than it takes to see that they differ."""
    differing = (n for n in range(2, MAX_DIGITS) if f"{first:.{n}g}" != f"{second:.{n}g}")
    digits = next(differing, 2) + 1
    return f"{first:.{digits}g}", f"{second:.{digits}g}"


def between(low: float, high: float, span: float | Array) -> str:
    """A range of values that may be open at one end."""
    if np.isinf(low):
        return f"up to {rounded(high, span)}"
    start = rounded(low, span)
    return f"above {start}" if np.isinf(high) else f"from {start} to {rounded(high, span)}"


def extent(values: Array, digits: int) -> str:
    """The least and greatest value, with more `digits` if they lie close together."""
    low, high = values.min(), values.max()
    if low < high:
        digits += max(int(np.log10(max(abs(low), abs(high)) / (high - low))), 0)
    texts = (np.format_float_positional(one, digits, False, False, "-") for one in (low, high))
    return " to ".join(dict.fromkeys(texts))


def _decimals(size: float) -> int:
    """The decimal places that give a positive number two significant digits."""
    return 1 - int(np.floor(np.log10(size)))
