"""The path that the four tests share."""

from functools import partial
from typing import Any

from pymc_credal.adapters.arguments import check_choice, independence_setting, make_options
from pymc_credal.adapters.samples.read import Matched, label_names, match_groups, match_sides
from pymc_credal.api.credal_set import as_sample, as_vertices
from pymc_credal.backend.kernels import Kernel
from pymc_credal.backend.options import Options
from pymc_credal.backend.samples.full import Hypothesis
from pymc_credal.backend.samples.run import HullTest
from pymc_credal.diagnostics.diagnosis import Diagnosis
from pymc_credal.diagnostics.samples.explain import explain_samples
from pymc_credal.results.build import Header, finish, within
from pymc_credal.results.groups import CORRECTIONS, finish_groups
from pymc_credal.results.result import CredalResult

METHODS = ("full", "split")
NULLS = {
    "specification": "the sample comes from some mixture of the set's vertices",
    "inclusion": "every vertex of the inner set is a mixture of the outer set's",
    "equality": "the two sets hold the same distributions",
    "plausibility": "the two sets share at least one distribution",
}


def compare(
    hypothesis: Hypothesis,
    names: tuple[str, str],
    *,
    method: str,
    by: str | None,
    correction: str,
    unit: str | None,
    nan_policy: str,
    **arguments: Any,
) -> CredalResult:
    """`arguments` hold the two sides, by their `names`, and what `make_options` takes."""
    data = {name: arguments.pop(name) for name in names}
    options = make_options(**arguments)
    check_choice("method", method, METHODS)
    check_choice("correction", correction, CORRECTIONS)
    labels = label_names(by, unit)
    sides = {
        name: (as_sample if name == "sample" else as_vertices)(value, name, labels=labels)
        for name, value in data.items()
    }
    settings: dict[str, str | float] = {
        "kernel": _describe_kernel(options.kernel),
        "standardize": int(options.standardize),
        "nan_policy": nan_policy,
    }
    settings |= {"split_power": options.split_power} if method == "split" else {}
    settings |= {"unit": str(unit)} if unit is not None else {}
    settings |= independence_setting(options.independent, unit)
    null = within(NULLS[hypothesis], options)
    null = null.removesuffix(".") + ", in each column too." if options.tolerance else null
    header = Header(hypothesis, null, method, options, settings)
    reading: dict[str, Any] = {"unit": unit, "nan_policy": nan_policy, "seed": options.seed}
    run = partial(_run, hypothesis, method, names)
    if by is None:
        return finish(header, run(match_sides(sides, **reading), options))
    groups = match_groups(sides, by=by, **reading)
    return finish_groups(header, run, groups, str(by), correction)


def _run(
    hypothesis: Hypothesis, method: str, names: tuple[str, str], matched: Matched, options: Options
) -> Diagnosis:
    test = HullTest.of(
        hypothesis, matched.left.values(), matched.right.values(), method, options, matched.columns
    )
    return explain_samples(hypothesis, names, matched, test)


def _describe_kernel(kernel: Kernel) -> str:
    family = (
        getattr(kernel.family, "__name__", "function") if callable(kernel.family) else kernel.family
    )
    given = {"bandwidth": kernel.bandwidth, "rank": kernel.rank}
    return ", ".join([family, *(f"{k}={v}" for k, v in given.items() if v is not None)])
