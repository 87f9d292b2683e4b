"""The plausibility test of Chau et al. (2025)."""

from typing import Any, Literal

from pymc_credal.adapters.arguments import KernelLike, Seed
from pymc_credal.api._compare import compare
from pymc_credal.results.result import CredalResult


def plausibility_test(
    first: Any,
    second: Any,
    *,
    method: Literal["full", "split"] = "full",
    alpha: float = 0.05,
    n_resamples: int = 999,
    kernel: KernelLike = "gaussian",
    standardize: bool = True,
    tolerance: float = 0.0,
    split_power: float = 2 / 3,
    by: str | None = None,
    correction: Literal["holm", "fdr"] = "holm",
    unit: str | None = None,
    independent: bool | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    random_seed: Seed = None,
    progressbar: bool = True,
) -> CredalResult:
    """Test whether two credal sets share at least one distribution.

    The options are those of `specification_test`.

    Parameters
    ----------
    first, second : CredalSet, or a dict or list of samples

    Returns
    -------
    CredalResult
        ``weights`` holds both sides' weights; each side's add up to 1.

    Examples
    --------
    >>> import numpy as np
    >>> a, b, c = np.random.default_rng(0).normal([[-2], [0], [2]], 1, (3, 200))
    >>> bool(plausibility_test([a, b], [b, c], random_seed=1).reject)
    False
    """
    return compare("plausibility", ("first", "second"), **locals())
