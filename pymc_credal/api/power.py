"""How often a test would reject a given alternative."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from pymc_credal import limits
from pymc_credal.adapters.arguments import KernelLike, Seed, check_choice, check_count, make_options
from pymc_credal.adapters.samples.read import Matched, match_sides
from pymc_credal.api._compare import METHODS, NULLS, hull_test
from pymc_credal.api.credal_set import as_sample, as_vertices
from pymc_credal.backend import parallel
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Sample
from pymc_credal.backend.samples.full import Hypothesis
from pymc_credal.errors import InputError, warn

BATCH = 10  # simulations in one task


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
    method, alpha, n_resamples, kernel, standardize, tolerance, random_seed, progressbar
        As in `specification_test`.

    Returns
    -------
    xarray.DataArray
        The rejection rate by ``sample_size``. The coordinates ``lower`` and ``upper`` bound its
        95% Clopper-Pearson interval.

    Examples
    --------
    >>> models = np.random.default_rng(0).normal([[-1], [1]], 1, (2, 300))
    >>> far = lambda size, rng: rng.normal(4, 1, size)
    >>> power(list(models), far, sizes=30, n_simulations=10, random_seed=1).values
    array([1.])
    """
    from scipy.stats import binomtest  # slow to import

    options = make_options(
        alpha=alpha,
        n_resamples=n_resamples,
        kernel=kernel,
        standardize=standardize,
        tolerance=tolerance,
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
    vertices = as_vertices(credal_set, "credal_set")
    if not _is_drawn(alternative):
        _check_pools(_match(test, alternative, vertices), max(chosen))

    simulate = partial(_count_rejections, test, method, vertices, alternative, options)
    starts = range(0, n_simulations, BATCH)
    tasks = [(int(n), range(i, min(i + BATCH, n_simulations))) for n in chosen for i in starts]
    counts = parallel.map_tests(simulate, tasks, options.label("Simulating"))
    hits = np.reshape(counts, (len(chosen), -1)).sum(axis=1)
    lower, upper = np.transpose([binomtest(k, n_simulations).proportion_ci() for k in hits])
    dim = "sample_size"
    coords = {dim: np.array(chosen, int), "lower": (dim, lower), "upper": (dim, upper)}
    attrs = {
        "alpha": alpha,
        "test": test,
        "method": method,
        "n_simulations": n_simulations,
        "random_seed": options.seed,
    }
    return xr.DataArray(hits / n_simulations, coords, dim, "power", attrs)


def _is_drawn(alternative: Any) -> bool:
    """Whether the alternative is a function, or a dict or list of functions."""
    parts = alternative.values() if isinstance(alternative, Mapping) else alternative
    is_set = isinstance(alternative, Mapping | list | tuple)
    kinds = set(map(callable, parts)) if is_set else {callable(alternative)}
    if len(kinds) > 1:
        raise InputError("alternative mixes functions and samples. Give all vertices one form.")
    return True in kinds


def _draw(alternative: Any, size: int, rng: np.random.Generator) -> Any:
    if isinstance(alternative, Mapping):
        return {name: draw(size, rng) for name, draw in alternative.items()}
    return alternative(size, rng) if callable(alternative) else [f(size, rng) for f in alternative]


def _match(test: Hypothesis, alternative: Any, vertices: Any) -> Matched:
    read = as_sample if test == "specification" else as_vertices
    return match_sides({"alternative": read(alternative, "alternative"), "credal_set": vertices})


def _check_pools(matched: Matched, size: int) -> None:
    if any(sample.weights is not None for sample in matched.left.values()):
        raise InputError("alternative is a weighted sample. Pass a function that draws from it.")
    if 2 * size > (fewest := min(map(len, matched.left.values()))):
        warn(
            f"alternative has only {fewest:,} rows, so at a size of {size:,} its own noise counts "
            "as a difference, and the power is overstated. Pass more rows, or a function that "
            "draws them."
        )


def _count_rejections(
    test: Hypothesis,
    method: str,
    vertices: Any,
    alternative: Any,
    options: Options,
    task: tuple[int, range],
) -> int:
    size, count = task[0], 0
    fixed = None if _is_drawn(alternative) else _match(test, alternative, vertices)
    for index in task[1]:
        rng = options.rng(f"power {size}", index)
        matched = fixed or _match(test, _draw(alternative, size, rng), vertices)
        samples = list(matched.left.values())
        if fixed:
            rows = [rng.integers(len(sample), size=size) for sample in samples]
            samples = list(map(Sample, parallel.load_rows([s.values for s in samples], rows)))
        for sample in (sample for sample in samples if len(sample) != size):
            raise InputError(
                f"alternative returned {len(sample):,} rows when asked for {size:,}. It is called "
                "as alternative(size, rng), and must return that many."
            )
        own = replace(options, seed=int(rng.integers(2**31)), progressbar=False)
        drawn = replace(matched, left=dict(zip(matched.left, samples, strict=True)))
        count += hull_test(test, method, drawn, own).verdict.p_value <= options.alpha
    return count
