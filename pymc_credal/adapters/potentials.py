"""Potentials that look like the likelihood of some rows, such as the censored ones."""

import re
from collections.abc import Iterator
from typing import Any

#: Operations that only a distribution function needs.
_CUMULATIVE = re.compile("erf|gammainc|betainc|log1mexp", re.IGNORECASE)


def potentials_with_rows(graph: Any) -> Iterator[tuple[Any, Any]]:
    """Each such potential, with the observed variable whose rows it may hold.

    Such a term depends on all parameters of the outcome, and on data or a distribution function.
    A prior's does not do both.
    """
    from pytensor.graph import ancestors

    if not graph.potentials:
        return
    free = set(graph.free_RVs)
    lengths = {length for shape in graph.eval_rv_shapes().values() for length in shape}
    for potential in graph.potentials:
        nodes = set(ancestors([potential], blockers=free))
        operations = " ".join(str(node.owner.op) for node in nodes - free if node.owner)
        inputs = (node.eval() for node in nodes if not node.owner and hasattr(node, "ndim"))
        has_rows = any(x.size > 1 and max(x.shape) not in lengths for x in inputs)
        if has_rows or _CUMULATIVE.search(operations) or "cens" in potential.name.lower():
            for rv in graph.observed_RVs:
                if free & set(ancestors([rv], blockers=free)) <= nodes:
                    yield potential, rv
