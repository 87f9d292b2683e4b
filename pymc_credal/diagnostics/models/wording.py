"""What is said of a fault of a model or a node, and of its size."""

from collections.abc import Callable
from dataclasses import dataclass

from pymc_credal.diagnostics.models.residuals import Size
from pymc_credal.diagnostics.pictures import Picture
from pymc_credal.wording import rounded


@dataclass(frozen=True)
class Description:
    """The parts of a `Finding` that are known before its p-value."""

    title: str  # the fault, in the field's words
    measure: str  # its size beside the expected range, as a clause
    mend: str
    size: Size
    picture: Callable[[], Picture]
    #: Words for a fault whose size would be the given number, if that can be told.
    unseen: Callable[[float], str] | None = None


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
