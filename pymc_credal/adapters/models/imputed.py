"""Where the observed part of a variable lies, once PyMC has imputed the rest."""

import numpy as np

from pymc_credal.adapters.chunks import as_cube, thin
from pymc_credal.adapters.labels import Dimension, axes_of, sizes
from pymc_credal.adapters.models.outcomes import Outcome
from pymc_credal.adapters.models.sources import FittedModel
from pymc_credal.adapters.selection import infer_sample_dims
from pymc_credal.backend.records import Array


def imputed_cells(
    source: FittedModel, outcome: Outcome
) -> tuple[tuple[Dimension, ...], Array | None]:
    """For the observed part of an imputed variable: the whole's axes, and its cells in them.

    PyMC stores no mask, but each draw of the whole holds the part, in order.
    """
    name = outcome.name.removesuffix("_observed")
    if name == outcome.name or len(outcome.axes) != 1 or outcome.stored is None:
        return (), None
    posterior = source.posterior
    for group, part in ((posterior, outcome.stored), (source.draws, outcome.draws)):
        if name not in group:
            continue
        dims = infer_sample_dims(group, None, name) if group is posterior else source.sample_dims
        few = thin(group[name].variable, dims, 64)
        axes = axes_of(group[name], dims)
        whole = np.asarray(as_cube(group[name].variable.isel(few), dims, [*sizes(axes)], name))
        values = part.variable if group is posterior else outcome.draws_to_axes.apply(part.variable)
        values = values.isel(few, missing_dims="ignore")
        piece = np.asarray(as_cube(values, dims, [outcome.axes[0].name], name))
        piece = np.broadcast_to(piece, (len(whole), *piece.shape[1:]))
        keys = [[row.tobytes() for row in x[..., 0].T.astype(np.float32)] for x in (piece, whole)]
        cells = _subsequence(*keys)
        backward = _subsequence(keys[0][::-1], keys[1][::-1])
        if cells and cells == [len(keys[1]) - 1 - cell for cell in reversed(backward)]:
            return axes, np.array(cells)
    return (), None


def _subsequence(part: list[bytes], whole: list[bytes]) -> list[int]:
    """The earliest positions at which `whole` holds `part` in order; empty if it does not."""
    cells: list[int] = []
    for position, key in enumerate(whole):
        if len(cells) < len(part) and key == part[len(cells)]:
            cells.append(position)
    return cells if len(cells) == len(part) else []
