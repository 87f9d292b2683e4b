"""Four ways to set a node beside its law given its parents, the most exact first."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri_exp

from pymc_credal.adapters.detached import Detached, Draws, count_of, draws_at
from pymc_credal.adapters.interpreter import quietly
from pymc_credal.adapters.nodes.gaussian import Whiten, whitening
from pymc_credal.adapters.pymc_models import CIRCULAR
from pymc_credal.backend import angles
from pymc_credal.backend.lattice import Rounding, find_rounding, lattice_of
from pymc_credal.backend.records import Array, Conditional
from pymc_credal.backend.scores import normal_score

#: Modules whose continuous laws have no atoms, so that their `logcdf` can be trusted.
PLAIN = ("pytensor.tensor.random.basic", "pymc.distributions.continuous")
#: Rivals for each draw. Ties settle the ranks of integers, so those need few.
FEWEST_REFERENCES, MOST_REFERENCES, REFERENCE_VALUES = 48, 200, 40_000
AT_ONCE = 2**15  # values in one draw: rejection sampling reserves 10,000 times their room
N_PROBED = 100  # draws in which rounding is judged, or a circular law's direction
PRIOR_REFERENCES, PRIOR_VALUES = 4_000, 2**22  # of a fixed prior, which is drawn from only once


@dataclass(frozen=True)
class Law:
    """`at` takes draws and a number of replicates. Its arrays are (draw, data set, *shape)."""

    at: Callable[[Draws, int], Conditional]
    n_references: int = 0
    by_density: bool = False
    #: For a process in time: its axis, and how many values at its start are not scored.
    time: tuple[int, int] | None = None


def law_of(
    node: Detached,
    size: int,
    is_prior: bool,
    sides: Array | None = None,
    rounding: Rounding | None = None,
) -> Law:
    """`sides` marks censored values, as in `Predictive.censoring`."""
    if sides is not None or rounding is not None:
        return _by_ranks(node, size, sides, rounding)
    if found := whitening(node):
        return _gaussian(node, *found)
    if is_prior and not is_unbounded(node):
        return _by_density(node, size)
    if _is_plain(node):
        with suppress(NotImplementedError):
            return _by_cdf(node, size)
    return _by_ranks(node, size, None, None)


def rounding_of(node: Detached, data: Array, draws: Draws) -> Rounding | None:
    """How the data of a continuous law were rounded, if that matters."""
    if not node.dist.dtype.startswith("float") or node.op.ndim_supp or not lattice_of(data.ravel()):
        return None
    some = draws_at(draws, slice(None, None, max(count_of(draws) // N_PROBED, 1)))
    return find_rounding(data.ravel(), _sampler(node, data.size)(some, 1).reshape(-1, data.size))


def is_unbounded(node: Detached) -> bool:
    """Whether both ends of the law are tails. A half-normal's lower end is its peak."""
    return node.dist.dtype.startswith("float") and (
        whitening(node) is not None or default_transform(node.dist) is None
    )


def default_transform(rv: Any) -> Any:
    from pymc.distributions.transforms import _default_transform

    with quietly():
        return _default_transform(rv.owner.op, rv)


def fingerprint(node: Detached) -> Callable[[Draws], Array]:
    """(draw, ...) numbers, each of which changes when the law of one element does."""
    import pymc as pm

    if found := whitening(node):
        arrays, whiten = _parameters(node, found[0]), found[1]

        def standardised(draws: Draws) -> Array:
            values, *rest = arrays(draws)
            centres, sd = whiten(values, *rest)
            return np.asarray((values - centres) / sd)

        return standardised
    with quietly():
        density = node.function([pm.logp(node.dist, node.value, warn_rvs=False)])
    return lambda draws: density(draws)[0]


def _is_plain(node: Detached) -> bool:
    plain = type(node.op).__module__ in PLAIN and not node.op.ndim_supp
    return plain and node.dist.dtype.startswith("float")


def values_of(node: Detached) -> Callable[[Draws], Array]:
    """(draw, *shape), even for data."""
    evaluate = node.constant_or_function([node.value])

    def at(draws: Draws) -> Array:
        (found,) = evaluate(draws)
        return np.broadcast_to(found, (count_of(draws), *found.shape[1:]))

    return at


def _parameters(node: Detached, parameters: list[Any]) -> Callable[[Draws], list[Array]]:
    values, evaluate = values_of(node), node.constant_or_function(parameters)
    return lambda draws: [values(draws), *evaluate(draws)]


def _sampler(node: Detached, size: int) -> Callable[[Draws, int], Array]:
    """(draw, count, *shape) values from the law."""
    import pytensor.tensor as pt

    number = pt.lscalar("count")
    draw = node.function([node.repeated(number)], [number])
    most = max(AT_ONCE // size, 1)

    def at(draws: Draws, count: int) -> Array:
        parts = (min(most, count - done) for done in range(0, count, most))
        return np.concatenate([draw(draws, np.full(count_of(draws), n))[0] for n in parts], axis=1)

    return at


def _gaussian(node: Detached, parameters: list[Any], whiten: Whiten) -> Law:
    arrays = _parameters(node, parameters)

    def at(draws: Draws, count: int) -> Conditional:
        values, *rest = arrays(draws)
        centres, sd = (part[:, None] for part in whiten(values, *rest))
        scores = node.rng.standard_normal((len(values), 1 + count, *values.shape[1:]))
        scores[:, :1] = (values[:, None] - centres) / sd
        return Conditional(centres + sd * scores, centres, scores)

    order = getattr(node.op, "ar_order", None)
    return Law(at, time=None if order is None else (-1, order))


def _by_cdf(node: Detached, size: int) -> Law:
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.distributions.distribution import support_point

    stacked = pt.tensor(dtype="float64", shape=(None,) * (node.dist.ndim + 1))
    with quietly():
        outputs = [pm.logcdf(node.dist, stacked, warn_rvs=False), support_point(node.dist)]
    locate, own, draw = node.function(outputs, [stacked]), values_of(node), _sampler(node, size)

    def at(draws: Draws, count: int) -> Conditional:
        values = np.concatenate([own(draws)[:, None], draw(draws, count)], axis=1)
        log_shares, centres = locate(draws, values)
        return Conditional(values, centres[:, None], ndtri_exp(np.minimum(log_shares, 0)))

    return Law(at)


def _by_ranks(node: Detached, size: int, sides: Array | None, rounding: Rounding | None) -> Law:
    n_references = int(np.clip(REFERENCE_VALUES // size, FEWEST_REFERENCES, MOST_REFERENCES))
    n_references = n_references if node.dist.dtype.startswith("float") else FEWEST_REFERENCES
    own, draw = values_of(node), _sampler(node, size)
    time = (-node.op.ndim_supp, 1) if type(node.op).__name__ == "RandomWalkRV" else None
    known: dict[str, Array] = {}

    def at(draws: Draws, count: int) -> Conditional:
        seen = own(draws)[:, None]
        both = np.concatenate([seen, draw(draws, count + n_references)], axis=1, dtype=np.float64)
        if rounding is not None:
            both[:, :1] = rounding.nearest(both[:, :1])
            both[:, 1:] = rounding.of_draws(both[:, 1:], axis=1)
        if type(node.op).__name__ in CIRCULAR:
            centres = angles.direction([draw(draws, N_PROBED)], axis=1)
            # All draws must take the same side of the cut, or their average would mean nothing.
            centres = angles.unwrapped(centres, known.setdefault("centres", centres[:1]))
            both = angles.unwrapped(both, centres)
        if time is not None:  # the steps of a random walk are independent
            both -= np.roll(both, 1, time[0])
        if sides is not None:
            both = np.where(sides * (both - seen) > 0, seen, both)
        values, references = np.split(both, [1 + count], axis=1)
        return Conditional(values, references.mean(axis=1, keepdims=True), references=references)

    return Law(at, n_references, time=time)


def _by_density(node: Detached, size: int) -> Law:
    """How little of a prior lies where its density is lower still (Box 1980).

    A value in the flat part of a vague prior is not far out, however small its percentile.
    """
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.graph.replace import vectorize_graph

    one = node.dist.type()
    stacked = pt.tensor(dtype=one.dtype, shape=(None, *one.type.shape))
    with quietly():
        logs = vectorize_graph(pm.logp(node.dist, one, warn_rvs=False), {one: stacked})
    density = node.function([logs], [stacked])
    own, draw, is_fixed = values_of(node), _sampler(node, size), not node.needs([node.dist])
    n_references = (
        max(min(PRIOR_REFERENCES, PRIOR_VALUES // size), MOST_REFERENCES)
        if is_fixed
        else MOST_REFERENCES
    )

    def at_one_law(parents: Draws, seen: Array, count: int) -> tuple[Array, Array]:
        """Values and scores, each (draw, data set, ...), for (draw, *shape) values."""
        references = draw(parents, n_references)[0]
        logs = density(parents, np.concatenate([seen, references])[None])[0][0]
        ours, theirs = logs[: len(seen), None], logs[len(seen) :]
        # Half of a tie counts, so that nothing is far out in a flat prior.
        lower = sum(np.sum(test, axis=1) for test in (theirs < ours - 1e-9, theirs <= ours + 1e-9))
        scores = node.rng.standard_normal((len(seen), 1 + count, *logs.shape[1:]))
        scores[:, 0] = -normal_score(np.divide(lower + 1, 2 * n_references + 2))
        others = references[node.rng.integers(n_references, size=(len(seen), count))]
        values = np.concatenate([seen[:, None], others], axis=1)
        return (values if values.shape == scores.shape else scores), scores

    def at(draws: Draws, count: int) -> Conditional:
        seen = own(draws)
        parts = [slice(None)] if is_fixed else [slice(i, i + 1) for i in range(len(seen))]
        found = [
            at_one_law(draws_at(draws, [part.start or 0]), seen[part], count) for part in parts
        ]
        values, scores = (np.concatenate(column) for column in zip(*found, strict=True))
        return Conditional(values, np.zeros_like(values[:, :1]), scores)

    return Law(at, n_references // 8, by_density=True)
