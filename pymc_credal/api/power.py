"""How often a test would reject a given alternative."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from pymc_credal import limits
from pymc_credal.adapters.arguments import KernelLike, Seed, check_choice, check_count, make_options
from pymc_credal.adapters.samples.read import Matched, match_sides
from pymc_credal.api._compare import METHODS, NULLS
from pymc_credal.api.credal_set import as_sample, as_vertices
from pymc_credal.backend.samples.full import Hypothesis
from pymc_credal.diagnostics.samples.power import Study, rejection_rates


def power(
    credal_set: Any,
    alternative: Any | Callable[[int, np.random.Generator], Any],
    *,
    test: Literal["specification", "inclusion", "equality", "plausibility"] = "specification",
    sizes: int | Sequence[int] = (20, 50, 100, 200),
    n_simulations: int = 200,
    method: Literal["full", "split"] = "full",
    alpha: float = 0.05,
    n_resamples: int = 999,
    kernel: KernelLike = "gaussian",
    standardize: bool = True,
    tolerance: float = 0.0,
    independent: bool | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> xr.DataArray:
    """Estimate how often one of the four tests rejects samples from an alternative.

    The set's samples are held fixed, as they are in the test that you would run.

    Parameters
    ----------
    credal_set : CredalSet, or a dict or list of samples
    alternative : sample or callable
        A large sample, whose rows are drawn with replacement, or a function ``f(size, rng)``
        that returns a sample. For the tests of two sets, a dict or list of such samples or
        functions, or a function that returns one. It is the inner, or the first, set.
    test : {"specification", "inclusion", "equality", "plausibility"}
    sizes : int or sequence of int
        The sizes to try, for each sample of the alternative.
    n_simulations : int
        The number of samples at each size.
    method, alpha, n_resamples, kernel, standardize, tolerance, independent, random_seed
        As in `specification_test`.
    progressbar : bool

    Returns
    -------
    xarray.DataArray
        The rejection rate by ``sample_size``. The coordinates ``lower`` and ``upper`` bound its
        95% Clopper-Pearson interval.

    Examples
    --------
    >>> import numpy as np
    >>> models = np.random.default_rng(0).normal([[-1], [1]], 1, (2, 300))
    >>> far = lambda size, rng: rng.normal(4, 1, size)
    >>> power(list(models), far, sizes=30, n_simulations=10, random_seed=1).values
    array([1.])
    """
    options = make_options(
        alpha=alpha,
        n_resamples=n_resamples,
        kernel=kernel,
        standardize=standardize,
        tolerance=tolerance,
        independent=independent,
        random_seed=random_seed,
        progressbar=progressbar,
    )
    check_choice("test", test, tuple(NULLS))
    check_choice("method", method, METHODS)
    check_count("n_simulations", n_simulations, 1)
    chosen = list(dict.fromkeys(np.ravel(np.asarray(sizes, dtype=object))))
    for size in chosen or [None]:
        check_count("sizes", size, limits.MIN_POINTS)
    limits.check_limit(max(chosen), limits.MAX_ROWS, "sizes", "Try smaller samples.")
    match = partial(_match, test, as_vertices(credal_set, "credal_set"))
    return rejection_rates(Study(test, method, alternative, match, options), chosen, n_simulations)


def _match(test: Hypothesis, vertices: Any, alternative: Any) -> Matched:
    read = as_sample if test == "specification" else as_vertices
    return match_sides({"alternative": read(alternative, "alternative"), "credal_set": vertices})
