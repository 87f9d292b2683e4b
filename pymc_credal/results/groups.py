"""One test for each group of ``by=``, with the p-values adjusted over them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from pymc_credal.backend import parallel, pvalues
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.diagnosis import Diagnosis
from pymc_credal.diagnostics.pictures import with_witnesses
from pymc_credal.errors import InputError, TooSmallError
from pymc_credal.limits import MAX_RESAMPLES
from pymc_credal.results.build import Header, finish, remarks_in
from pymc_credal.results.result import CredalResult
from pymc_credal.results.schema import TOO_SMALL, Remark, group_noun
from pymc_credal.results.stacking import stack

CORRECTIONS = ("holm", "fdr")
NEAR_FLOOR = 10  # times the least p-value: a group beyond it could not reach the adjusted level
HEADROOM = 3  # times the replicates that would just allow a rejection
Job: TypeAlias = tuple[Callable[[Any, Options], Diagnosis], Any, Options]


def finish_groups(
    header: Header,
    run: Callable[[Any, Options], Diagnosis],
    groups: Mapping[Any, Any],
    by: str,
    correction: str,
) -> CredalResult:
    """Run a test on each group that is not a `TooSmallError`, and stack the findings."""
    options, labels = header.options, list(groups)
    jobs = [
        (
            run,
            group,
            replace(options, seed=int(options.rng("group", i).integers(2**31)), progressbar=False),
        )
        for i, group in enumerate(groups.values())
    ]
    found = parallel.map_tests(_run_group, jobs, options.label("Testing groups"))
    parts = {i: one for i, one in enumerate(found) if isinstance(one, Diagnosis)}
    if not parts:
        raise TooSmallError(f'by="{by}" leaves no group large enough. In the first: {found[0]}')
    parts |= _with_more_replicates(parts, jobs, options, correction)

    taken = {name for part in parts.values() for name in part.variables}
    taken |= {dim for part in parts.values() for dims, _ in part.variables.values() for dim in dims}
    taken |= {"testable", "adjusted_p_value", "weight_unpinned", "observation_group", "bound"}
    taken |= {"conclusive", "inconclusive_reason", "even_adjusted_p_value"}
    dim = by if by.isidentifier() and by not in taken else "group"
    coordinate = np.array(labels)
    if coordinate.dtype.kind not in "iufU" or coordinate.ndim > 1:
        coordinate = np.array([str(label) for label in labels])
    keys = list(map(str, coordinate.tolist()))
    variables = stack({i: part.variables for i, part in parts.items()}, dim, coordinate)
    testable = np.isin(np.arange(len(labels)), list(parts))
    adjusted = np.full(len(labels), np.nan)
    adjusted[testable] = _adjust(variables["p_value"][1][testable], correction)
    rejected = adjusted <= options.alpha
    reasons = [
        parts[i].why_inconclusive(rejected[i]) if i in parts else TOO_SMALL
        for i in range(len(labels))
    ]
    variables |= {
        "inconclusive_reason": ((dim,), np.array(reasons)),
        "testable": ((dim,), testable),
        "adjusted_p_value": ((dim,), adjusted),
        "reject": ((dim,), rejected),
    }
    if "even_p_value" in variables:
        even = np.full(len(labels), np.nan)
        even[testable] = _adjust(variables["even_p_value"][1][testable], correction)
        variables["even_adjusted_p_value"] = (dim,), even
        variables["even_reject"] = (dim,), even <= options.alpha

    # What holds for all groups is said once; the rest names its group.
    common = set.intersection(*(set(remarks_in(part)) for part in parts.values()))
    remarks = [
        one
        if one in common
        else Remark(one.kind, f"{group_noun(by)} {labels[i]}: {one.text}", keys[i])
        for i, part in parts.items()
        for one in remarks_in(part)
    ]
    remarks += [
        Remark("notes", f"{group_noun(by)} {labels[i]} was not tested: {error}", keys[i])
        for i, error in enumerate(found)
        if i not in parts
    ]
    methods = {part.method for part in parts.values()}
    n_omitted = sum(part.n_omitted for part in parts.values())
    diagnosis = Diagnosis(
        variables, (), (), n_omitted, methods.pop() if len(methods) == 1 else None
    )
    settings = {**header.settings, "by": dim, "correction": correction}
    return finish(replace(header, settings=settings), diagnosis, remarks)


def _with_more_replicates(
    parts: Mapping[int, Diagnosis], jobs: Sequence[Job], options: Options, correction: str
) -> dict[int, Diagnosis]:
    """Test again the groups whose p-values lie near their floor, if that is too high to reject.

    Each p-value stays valid: below the bar for a second test, it is the second test's alone.
    """
    floor = 1 / (1 + options.n_resamples)
    least = {i: _least_p_value(part, floor) for i, part in parts.items()}
    near = [i for i, p_value in least.items() if p_value <= NEAR_FLOOR * floor]
    # Holm's first step needs alpha over the groups. Benjamini and Hochberg's eases with each find.
    n_found = sum(p_value <= floor for p_value in least.values()) if correction == "fdr" else 1
    needed = options.alpha * max(n_found, 1) / len(parts)
    if 2 * floor <= needed:
        return {}
    # One group is always tested again, so that the result knows how small a p-value could be.
    counted = [i for i, part in parts.items() if part.variables["min_p_value"][1] >= floor]
    chosen = near or sorted(counted, key=least.__getitem__)[:1]
    if not chosen:
        return {}
    count = min(math.ceil(HEADROOM / needed), MAX_RESAMPLES)
    again = [(*jobs[i][:2], replace(jobs[i][2], n_resamples=count)) for i in chosen]
    run = partial(_rerun_group, options.n_resamples)
    found = parallel.map_tests(run, again, options.label("Refining p-values"))
    return {i: one for i, one in zip(chosen, found, strict=True) if isinstance(one, Diagnosis)}


def _least_p_value(part: Diagnosis, floor: float) -> float:
    """Of those that may be counts of replicates. One below the floor comes from bets."""
    own = [
        part.variables[name][1] for name in ("p_value", "even_p_value") if name in part.variables
    ]
    return float(min((p_value for p_value in own if p_value >= floor), default=1))


def _rerun_group(n_kept: int, job: Job) -> Diagnosis | None:
    try:
        diagnosis: Diagnosis = _run_group(job)
    except InputError:  # So many replicates do not fit in memory, and the first test stands.
        return None
    dims, null = diagnosis.variables["null_distribution"]
    # All groups are padded to the longest, so the further replicates are not stored.
    kept = {"null_distribution": (dims, null[:n_kept].copy())}
    return replace(diagnosis, variables=diagnosis.variables | kept)


def _run_group(job: Job) -> Any:
    run, group, options = job
    if isinstance(group, TooSmallError):
        return group
    try:
        diagnosis = run(group, options)
    except TooSmallError as error:
        return error
    return replace(diagnosis, variables=with_witnesses(diagnosis.variables), named=())


def _adjust(p_values: Array, correction: str) -> Array:
    if correction == "holm":
        return pvalues.holm(p_values)
    from scipy.stats import false_discovery_control

    return np.asarray(false_discovery_control(p_values))
