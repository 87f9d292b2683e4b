"""What floating point loses: equality up to single precision, and the digits of large integers."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError


def same_values(first: Array, second: Array) -> bool:
    """Whether two arrays agree wherever neither is missing, up to storage as float32."""
    known = ~(pd.isna(first) | pd.isna(second))
    first, second = first[known], second[known]
    try:
        first, second = first.astype(np.float64), second.astype(np.float64)
    except (TypeError, ValueError):
        return bool(np.array_equal(first.astype(str), second.astype(str)))
    with np.errstate(over="ignore"):
        # One side is rounded throughout or not at all: 1.7e9 and 1.7e9 + 1 round alike.
        rounded = any(
            (a == b.astype(np.float32)).all() for a, b in [(first, second), (second, first)]
        )
    return rounded or np.allclose(first, second, rtol=1e-12, atol=0)


def check_digits(values: Any, where: str) -> None:
    """Refuse integers that differ by too little, for their size, to stay distinct as floats."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or not values.size:
        return
    table = values if values.ndim == 2 else values[:, None]
    first = np.asarray(table[0])
    for column in np.flatnonzero(np.abs(first.astype(float)) > 2**53):
        if 0 < int(table[:, column].max()) - int(table[:, column].min()) < 2**24:
            raise InputError(
                f"{where}: the differences between integers near {first[column]:.3g} would be "
                "lost in floating point. Subtract one offset from them everywhere."
            )
