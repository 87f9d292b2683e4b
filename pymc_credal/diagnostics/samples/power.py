"""How often one of the four tests rejects samples that are drawn from an alternative."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.samples.read import Matched
from pymc_credal.backend import parallel
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Sample
from pymc_credal.backend.samples.dependence import read_dependence
from pymc_credal.backend.samples.full import Hypothesis
from pymc_credal.backend.samples.run import HullTest
from pymc_credal.errors import InputError, warn

BATCH = 10  # simulations in one task


@dataclass(frozen=True)
class Study:
    """A test, and the alternative that it is tried against."""

    hypothesis: Hypothesis
    method: str
    alternative: Any  # samples to draw rows from, or functions that draw them
    match: Callable[[Any], Matched]  # puts samples of the alternative beside the fixed set
    options: Options


def rejection_rates(study: Study, sizes: Sequence[int], n_simulations: int) -> xr.DataArray:
    from scipy.stats import binomtest  # slow to import

    options = study.options
    if not _is_drawn(study.alternative):
        _check_pools(study.match(study.alternative), max(sizes))
    starts = range(0, n_simulations, BATCH)
    tasks = [(int(n), range(i, min(i + BATCH, n_simulations))) for n in sizes for i in starts]
    simulate = partial(_count_rejections, study)
    counts = parallel.map_tests(simulate, tasks, options.label("Simulating"))
    hits = np.reshape(counts, (len(sizes), -1)).sum(axis=1)
    lower, upper = np.transpose([binomtest(k, n_simulations).proportion_ci() for k in hits])
    dim = "sample_size"
    coords = {dim: np.array(sizes, int), "lower": (dim, lower), "upper": (dim, upper)}
    attrs = {
        "alpha": options.alpha,
        "test": study.hypothesis,
        "method": study.method,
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


def _check_pools(matched: Matched, size: int) -> None:
    if any(sample.weights is not None for sample in matched.left.values()):
        raise InputError("alternative is a weighted sample. Pass a function that draws from it.")
    if 2 * size > (fewest := min(map(len, matched.left.values()))):
        warn(
            f"alternative has only {fewest:,} rows, so at a size of {size:,} its own noise counts "
            "as a difference, and the power is overstated. Pass more rows, or a function that "
            "draws them."
        )


def _count_rejections(study: Study, task: tuple[int, range]) -> int:
    size, count, options = task[0], 0, study.options
    fixed = None if _is_drawn(study.alternative) else study.match(study.alternative)
    if fixed:  # Rows that are drawn with replacement are independent, even where they repeat.
        vertices, _ = read_dependence(list(fixed.right.values()), options.independent)
        fixed = replace(fixed, right=dict(zip(fixed.right, vertices, strict=True)))
        options = replace(options, independent=True)
    for index in task[1]:
        rng = options.rng(f"power {size}", index)
        matched = fixed or study.match(_draw(study.alternative, size, rng))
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
        others = matched.right.values()
        test = HullTest.of(study.hypothesis, samples, others, study.method, own, matched.columns)
        count += test.verdict.p_value <= options.alpha
    return count
