"""The specification test of Chau et al. (2025)."""

from typing import Any, Literal

from pymc_credal.adapters.arguments import KernelLike, Seed
from pymc_credal.api._compare import compare
from pymc_credal.results.result import CredalResult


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
    independent: bool | None = None,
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
        The number of replicates. The smallest p-value is 1 / (1 + n_resamples). With many
        groups, those that need more get them.
    kernel : {"gaussian", "laplace", "imq"}, Kernel or callable
        See `Kernel` for fixed bandwidths, the exact kernel and your own function.
    standardize : bool
        Scale each column robustly, on the pooled data. Turn it off for pixels or embeddings.
    tolerance : float
        Widen the null to all kernel distances up to this one, of the rows and of each column.
    split_power : float
        For ``method="split"``: the testing part has the estimation part's size to this power.
    by : str, optional
        A column, index level or coordinate. Each of its values gets a test of its own. A side
        that does not have it serves every group whole.
    correction : {"holm", "fdr"}
        How p-values are adjusted over the groups of `by`.
    unit : str, optional
        A column, index level or coordinate that marks clustered or paired rows.
    independent : bool, optional
        By default, rows whose order shows dependence are read as a chain, and copies of a row as
        one unit. True declares the rows independent, and False a chain.
    nan_policy : {"raise", "omit"}
        Whether NaN and inf are an error. If not, being missing is compared like any value, and
        only rows with no label for `by` or `unit` are dropped and counted.
    random_seed : int or numpy.random.Generator, optional
        The seed that was used is recorded in the result.
    progressbar : bool
        Show a bar once the work has taken two seconds.

    Returns
    -------
    CredalResult
        ``dataset["column_p_value"]`` says which columns no mixture explains, and
        ``dataset["misfit_share"]`` is a lower confidence bound on the share that fits none.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> sites = {"north": rng.normal(-1, 1, 300), "south": rng.normal(1, 1, 300)}
    >>> bool(specification_test(rng.normal(2, 1, 100), sites, random_seed=1).reject)
    True
    """
    return compare("specification", ("sample", "credal_set"), **locals())
