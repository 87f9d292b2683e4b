"""Vectors of probabilities, which are easily passed where samples are wanted."""

from collections.abc import Collection

import numpy as np

from pymc_credal.adapters.samples.labelled import LabelledSample
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError

MAX_LENGTH = 100_000
MAX_PERCENTAGES = 20  # in a vector; longer ones that add up to 100 are more likely counts
MAX_ROUNDING = 0.03  # of the total, in a vector that was printed to a few decimals


def refuse_probabilities(samples: Collection[LabelledSample], argument: str) -> None:
    """As samples they would lose their order, and opposed opinions would agree."""
    tables = [sample.values for sample in samples if sample.steps is None and not sample.levels]
    is_small = all(isinstance(t, np.ndarray) and 1 < len(t) <= MAX_LENGTH for t in tables)
    if not tables or len(tables) < len(samples) or not is_small:
        return
    # Several vectors over the same outcomes will hardly come near their total by chance.
    is_repeated = len(set(map(len, tables))) == 1 and sum(t.shape[1] for t in tables) > 1
    may_be_percent = is_repeated and len(tables[0]) <= MAX_PERCENTAGES
    for total in (1, 100)[: 1 + may_be_percent]:
        # Zeros with a single 1 are a sample of a rare event, and a constant is a sample too.
        if all(_adds_up(table, total, is_repeated) for table in tables) and any(
            table.min() < table.max() < total for table in tables
        ):
            raise InputError(
                f"The values of {argument} add up to {total}, so they look like probabilities of "
                "outcomes, and a vertex is a sample of outcomes. Draw one from each, as in "
                "rng.choice(outcomes, 10_000, p=probabilities). If they are samples, multiply "
                "all samples by 3."
            )


def _adds_up(table: Array, total: int, may_be_rounded: bool) -> bool:
    with np.errstate(all="ignore"):
        errors = np.abs(table.sum(axis=0, dtype=np.float64) / total - 1)
    if not (errors <= MAX_ROUNDING + 1e-6).all() or (table < 0).any():
        return False
    # Whole percentages are not given the room, since they are also ordinary counts.
    scales = (100, 1_000, 10_000) if may_be_rounded and total == 1 else ()
    rounding = (0.5 / n for n in scales if np.allclose(table * n, np.round(table * n), 0, 1e-3))
    return bool((errors <= len(table) * next(rounding, 0) + 1e-6).all())
