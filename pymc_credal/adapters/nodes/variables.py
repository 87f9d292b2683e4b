"""A model's random variables, each with its law and its layout, or the reason that it has none."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from pymc_credal.adapters.covariates import Grid
from pymc_credal.adapters.detached import Detached, Draws, draws_at
from pymc_credal.adapters.graph_columns import are_coefficients
from pymc_credal.adapters.labels import axes_in
from pymc_credal.adapters.nodes.laws import Law, is_unbounded, law_of, rounding_of, values_of
from pymc_credal.adapters.nodes.layout import NodeLayout
from pymc_credal.adapters.nodes.skipping import reasons_to_skip
from pymc_credal.adapters.simulating import cause_of
from pymc_credal.adapters.weighting import masked_cells
from pymc_credal.backend.lattice import Rounding
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError
from pymc_credal.limits import MIN_POINTS


@dataclass(frozen=True)
class RandomVariable:
    name: str
    role: Literal["observed", "effects", "prior"]
    graph: Detached
    value: Array  # at the first draw
    law: Law
    layout: NodeLayout
    rounding: Rounding | None = None
    notes: tuple[str, ...] = ()

    @property
    def has_bounds(self) -> bool:
        return type(self.graph.op).__name__ == "CensoredRV"

    def censored_by(self, sides: Array) -> "RandomVariable":
        """`sides` is (row of the grid,)."""
        cells = np.zeros(self.value.size)
        cells[self.layout.cells] = sides[:, None]
        law = law_of(self.graph, cells.size, False, cells.reshape(self.value.shape))
        return replace(self, law=law)

    def sides(self, draws: Draws) -> Array:
        """(row of the grid, series): where a `pm.Censored` variable lies at a bound."""
        bounds = self.graph.constant_or_function(self.graph.dist.owner.inputs[1:3])
        lower, upper = (bound[0] for bound in bounds(draws_at(draws, [0])))
        return np.ravel((self.value >= upper) * 1 - (self.value <= lower))[self.layout.cells]


def read_variables(
    model: Any, draws: Draws, rng: np.random.Generator
) -> tuple[dict[str, RandomVariable], dict[str, str]]:
    """Parents come before their children. The second dict says why each of the rest is skipped."""
    reasons, variables, skipped = reasons_to_skip(model), {}, {}
    for name, (dist, value, parts) in _declared(model).items():
        if reason := next((reasons[part.name] for part in parts if part.name in reasons), None):
            skipped[name] = reason
            continue
        is_observed = any(part in model.observed_RVs for part in parts)
        graph = Detached(model, dist, rng.spawn(1)[0], joined=value)
        try:
            variables[name] = _variable(model, name, graph, is_observed, draws)
        except (MemoryError, InputError):
            raise
        except Exception as error:  # A user's own `random` may raise anything.
            skipped[name] = f"it cannot be drawn from ({cause_of(error)})"
    return variables, skipped


def _declared(model: Any) -> dict[str, tuple[Any, Any, list[Any]]]:
    """By name: the law, the value if it is in parts, and the model's variables that hold it."""
    found = {}
    for rv in model.named_vars.values():
        if rv not in model.basic_RVs:
            continue
        if type(rv.owner.op).__name__ == "PartialObservedRV":
            # Part of a vector is missing. With its imputed part, it has its declared law again.
            name = rv.name.rpartition("_")[0]
            found[name] = rv.owner.inputs[0], model[name], list(rv.owner.outputs)
        else:
            found[rv.name] = rv, None, [rv]
    return found


def _variable(
    model: Any, name: str, graph: Detached, is_observed: bool, draws: Draws
) -> RandomVariable:
    first = draws_at(draws, [0])
    value = values_of(graph)(first)[0]
    # A fixed law is a choice of range, unless it is that of standardised effects.
    is_fixed = not graph.needs([graph.dist])
    is_range = is_fixed and (not is_unbounded(graph) or are_coefficients(model, graph.attached))
    is_prior = not is_observed and (value.size < MIN_POINTS or is_range)
    is_data = graph.attached in model.observed_RVs
    masked = masked_cells(model, graph.attached) if is_data else None
    rounding = rounding_of(graph, value, draws) if is_data else None
    notes = [rounding.note(name)] if rounding else []
    law = law_of(
        graph, value.size, is_prior, None, None if not rounding or rounding.is_coarse else rounding
    )
    shape = law.at(first, 1).values.shape[2:]
    layout = NodeLayout.of(name, axes_in(model, name, shape), law.time)
    if masked is not None and masked.any():
        layout = replace(layout, scored=np.flatnonzero(~masked.ravel()[layout.cells].any(axis=1)))
        notes.append(f'{masked.sum():,} values of "{name}" were left out as masked.')
    if not layout.scored.size or not value.size:
        raise ValueError("it has no values to score")
    if is_observed and f"{name.removesuffix('_observed')}_unobserved" in first:
        layout = replace(layout, grid=_among_imputed(model, name, layout.grid, first, graph.rng))
    role = "observed" if is_observed else "prior" if is_prior else "effects"
    return RandomVariable(name, role, graph, value, law, layout, rounding, tuple(notes))  # type: ignore[arg-type]


def _among_imputed(
    model: Any, name: str, grid: Grid, first: Draws, rng: np.random.Generator
) -> Grid:
    """The observed part's place in the whole: the cells that the imputed values do not move."""
    whole = name.removesuffix("_observed")
    if whole == name:
        return grid
    twice = {key: np.repeat(array, 2, axis=0) for key, array in first.items()}
    twice[f"{whole}_unobserved"][1] += 1
    before, after = values_of(Detached(model, model[name], rng, joined=model[whole]))(twice)
    kept = before == after
    while kept.ndim > 1 and kept.sum() != len(grid):  # whole vectors are missing
        kept = kept.all(axis=-1)
    if kept.sum() != len(grid):
        return grid
    return Grid(grid.axes, tuple(axes_in(model, whole, kept.shape)), np.flatnonzero(kept))
