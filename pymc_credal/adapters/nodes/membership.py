"""Which of a node's rows each row of its child depends on, found by moving them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pymc_credal.adapters.detached import Draws, count_of, draws_at
from pymc_credal.adapters.nodes.laws import fingerprint
from pymc_credal.adapters.nodes.variables import RandomVariable
from pymc_credal.backend.records import Array


@dataclass(frozen=True)
class Membership:
    parent: str
    child: str
    groups: Array  # for each row of the child's grid, one of the parent's, or -1


def memberships(variables: Mapping[str, RandomVariable], draws: Draws) -> Iterator[Membership]:
    """In the order of the children. It does not matter how the model spells its indexing."""
    for child in (one for one in variables.values() if one.role != "prior"):
        names = (name for name in child.graph.needs([child.graph.dist]) if name in variables)
        parents = [variables[name] for name in names if variables[name].role == "effects"]
        if not parents:
            continue
        with suppress(NotImplementedError):  # it has no density
            numbers = fingerprint(child.graph)
            for parent in parents:
                found = [numbers(trial) for trial in _trials(parent, draws)]
                if (groups := _decode(found, child)) is not None:
                    yield Membership(parent.name, child.name, groups)


def _trials(parent: RandomVariable, draws: Draws) -> Iterator[Draws]:
    """For each binary digit of a row's position: no rows moved, those with a 1, those with a 0."""
    cells, other = parent.layout.cells, draws[parent.name][count_of(draws) // 2].ravel()
    for digit in range((len(cells) - 1).bit_length()):
        trial, has_one = draws_at(draws, [0, 0, 0]), (np.arange(len(cells)) >> digit) % 2 == 1
        values = trial[parent.name].reshape(3, -1)
        for place, moved in (1, cells[has_one]), (2, cells[~has_one]):
            values[place, moved] = other[moved]
        yield trial | {parent.name: values.reshape(trial[parent.name].shape)}


def _decode(found: list[Array], child: RandomVariable) -> Array | None:
    """A row that follows just one of the parent's spells its position. None if any follows more."""
    changed = np.stack([(one[1:] != one[0]).reshape(2, -1) for one in found])
    if changed.shape[2] == child.value.size:
        changed = changed[:, :, child.layout.cells].any(axis=3)
    ones, zeros = changed.swapaxes(0, 1)
    if changed.shape[2] != len(child.layout.cells) or (ones & zeros).any() or not changed.any():
        return None
    return np.where((ones ^ zeros).all(axis=0), 2 ** np.arange(len(ones)) @ ones, -1)
