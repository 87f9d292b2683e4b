"""The four credal tests of Chau et al. (2025)."""

from typing import Any, Literal

from pymc_credal.arguments import KernelLike, Seed
from pymc_credal.comparing import compare
from pymc_credal.result import CredalResult


def specification_test(
    sample: Any,
    credal_set: Any,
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
    nan_policy: Literal["raise", "omit"] = "raise",
    random_seed: Seed = None,
    progressbar: bool = True,
) -> CredalResult:
    """Test whether a sample comes from some mixture of a set's vertices.

    Parameters
    ----------
    sample : array, Series, DataFrame or DataArray
        Shaped (row,) or (row, column), with at least 5 rows. Named columns are matched by name.
    credal_set : CredalSet, or a dict or list of samples
        One sample for each vertex. Sizes may differ.
    method : {"full", "split"}
        ``"full"`` tests on all the data. ``"split"`` is the method of Chau et al. (2025).
    alpha : float
        The level of the test.
    n_resamples : int
        The number of replicates. The smallest p-value is 1 / (1 + n_resamples).
    kernel : {"gaussian", "laplace", "imq"}, Kernel or callable
        See `Kernel` for fixed bandwidths, the exact kernel and your own function.
    standardize : bool
        Scale each column robustly, on the pooled data. Turn it off for pixels or embeddings.
    tolerance : float
        Widen the null to all kernel distances up to this one.
    split_power : float
        For ``method="split"``: the testing part has the estimation part's size to this power.
    by : str, optional
        A column, index level or coordinate. Each of its values gets a test of its own.
    correction : {"holm", "fdr"}
        How p-values are adjusted over the groups of `by`.
    unit : str, optional
        A column, index level or coordinate that marks clustered or paired rows.
    nan_policy : {"raise", "omit"}
        Whether rows with NaN or inf are an error, or are dropped and counted.
    random_seed : int or numpy.random.Generator, optional
        The seed that was used is recorded in the result.
    progressbar : bool
        Show a bar once the work has taken two seconds.

    Returns
    -------
    CredalResult

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> sites = {"north": rng.normal(-1, 1, 300), "south": rng.normal(1, 1, 300)}
    >>> bool(specification_test(rng.normal(2, 1, 100), sites, random_seed=1).reject)
    True
    """
    return compare("specification", ("sample", "credal_set"), locals())


def inclusion_test(
    inner: Any,
    outer: Any,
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
    nan_policy: Literal["raise", "omit"] = "raise",
    random_seed: Seed = None,
    progressbar: bool = True,
) -> CredalResult:
    """Test whether one credal set lies inside another.

    The options are those of `specification_test`.

    Parameters
    ----------
    inner, outer : CredalSet, or a dict or list of samples

    Returns
    -------
    CredalResult
        ``dataset["vertex_p_value"]`` says which inner vertices lie outside.

    Examples
    --------
    >>> import numpy as np
    >>> a, b, c = np.random.default_rng(0).normal([[-2], [0], [2]], 1, (3, 200))
    >>> result = inclusion_test({"a": a, "c": c}, {"a": a, "b": b}, random_seed=1)
    >>> result.dataset["vertex_p_value"].to_series().to_dict()
    {'a': 1.0, 'c': 0.001}
    """
    return compare("inclusion", ("inner", "outer"), locals())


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
    return compare("equality", ("first", "second"), locals())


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
    return compare("plausibility", ("first", "second"), locals())
