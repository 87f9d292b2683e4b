"""The equality test of Chau et al. (2025)."""

from typing import Any, Literal

from pymc_credal.adapters.arguments import KernelLike, Seed
from pymc_credal.api._compare import compare
from pymc_credal.results.result import CredalResult


def equality_test(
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
    """Test whether two credal sets are the same: inclusion both ways.

    The options are those of `specification_test`.

    Parameters
    ----------
    first, second : CredalSet, or a dict or list of samples

    Returns
    -------
    CredalResult
        ``dataset["vertex_p_value"]`` says which vertices lie outside the other set.

    Examples
    --------
    >>> import numpy as np
    >>> a, b, c = np.random.default_rng(0).normal([[-2], [0], [2]], 1, (3, 200))
    >>> bool(equality_test([a, b], [a, b, c], random_seed=1).reject)
    True
    """
    return compare("equality", ("first", "second"), **locals())
