"""Nodes whose law given their parents is not the one that they are declared with."""

from collections.abc import Iterable, Iterator
from typing import Any

from pymc_credal.adapters.nodes.laws import default_transform

#: By the class of a variable's operation.
UNUSABLE = {
    "FlatRV": "its prior is improper",
    "HalfFlatRV": "its prior is improper",
    "ICARRV": "its prior is improper",
    "SimulatorRV": "the posterior of a simulator is only approximate",
}


def reasons_to_skip(model: Any) -> dict[str, str]:
    """By the name of each random variable that cannot be checked."""
    reasons: dict[str, str] = {}
    for name, reason in _reasons(model):
        reasons.setdefault(name, reason)
    return reasons


def _reasons(model: Any) -> Iterator[tuple[str, str]]:
    for rv in model.basic_RVs:
        for kind in type(rv.owner.op).__mro__:
            if kind.__name__ in UNUSABLE:
                yield rv.name, UNUSABLE[kind.__name__]
    # A further factor of the density changes the law of all that it depends on, however remotely.
    for potential in model.potentials:
        reason = f'the Potential "{potential.name}" changes its law'
        yield from ((name, reason) for name in _upstream(model, [potential]))
    for rv in filter(lambda rv: _is_constrained(model, rv), model.free_RVs):
        yield rv.name, "its transform, such as an ordering, may cut off part of its prior"
        reason = f'the transform of "{rv.name}" may change its law'
        yield from ((name, reason) for name in _upstream(model, rv.owner.inputs))


def _upstream(model: Any, variables: Iterable[Any]) -> list[str]:
    from pytensor.graph import ancestors

    met = set(ancestors(variables))
    return [rv.name for rv in model.basic_RVs if rv in met]


def _is_constrained(model: Any, rv: Any) -> bool:
    transform = model.rvs_to_transforms[rv]
    return transform is not None and type(transform) is not type(default_transform(rv))
