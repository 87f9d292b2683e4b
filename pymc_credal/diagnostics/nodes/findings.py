"""The findings of a node check, and a picture of each node."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pymc_credal.backend.causes import OF_THE_MEAN
from pymc_credal.backend.faults import Fault, find_faults
from pymc_credal.backend.nodes.check import NodeCheck
from pymc_credal.backend.nodes.examine import Examined
from pymc_credal.backend.records import FITTED, Array, Variables, Weighed
from pymc_credal.backend.scores import normal_score
from pymc_credal.diagnostics.models import overall, pictures
from pymc_credal.diagnostics.models.collect import fault_variables, measure
from pymc_credal.diagnostics.models.fields import with_field
from pymc_credal.diagnostics.models.residuals import Residuals, Size, centre_and_scale, kind_of
from pymc_credal.diagnostics.models.wording import Description
from pymc_credal.diagnostics.pictures import Picture

MAX_PICTURED = 12  # nodes, the most significant first


def node_findings(check: NodeCheck, labels: dict[str, Array], alpha: float) -> Variables:
    """`labels` are those of each node's rows."""
    nodes = {one.node.name: one for one in check.nodes}
    p_values = dict(zip(nodes, check.node_p_values.tolist(), strict=True))
    owners = nodes | {name: one for one in check.nodes for name in one.node.series}

    @functools.cache
    def errors(name: str, series: int, scored: bool = False) -> Residuals:
        return _residuals(nodes[name], series, labels[name], alpha, scored)

    def errors_of(tested: Weighed) -> Residuals:
        return errors(owners[tested.view.outcome].node.name, tested.series)

    def describe(tested: Weighed) -> Description:
        examined = owners[tested.view.outcome]
        name, count = examined.node.name, len(examined.node.series)
        if tested.family == "dependence":
            return overall.dependence([errors(name, series) for series in range(count)])
        row, series = _furthest(examined) if tested.along == "furthest" else (0, tested.series)
        if examined.layout is None:
            values, label = examined.kept[series].values[:, :, row], _label(examined, labels[name])
            return overall.prior(label, values[:, 0], values[:, 1:], alpha)
        found = measure(errors(name, series), tested)
        if tested.about or errors(name, series).kind in ("binary", "counts"):
            return found
        return replace(found, picture=lambda: scores(name, series))

    def scores(name: str, series: int) -> Picture:
        own, p_value = nodes[name].node.series[series], p_values[name]
        return replace(
            pictures.of_ranks(errors(name, series, scored=True)),
            name=f"{own} (scores)",
            ylabel="scores, sorted",
            title=f"{own}: {'not ' * (p_value > alpha)}rejected (p = {p_value:.2g})",
        )

    def node_pictures() -> Iterator[Picture]:
        whole = [name for name in sorted(nodes, key=p_values.__getitem__) if nodes[name].layout]
        for name in whole[:MAX_PICTURED]:
            yield from (scores(name, series) for series in range(len(nodes[name].node.series)))
        if rest := [one for one in check.nodes if one.layout is None]:
            yield _of_priors(rest, labels, alpha)

    faults = find_faults(check.verdict, alpha, errors_of)
    # What a prior or one odd group could hide cannot be told in a number.
    faults = [one for one in faults if one.p_value <= alpha or one.clue.along != "furthest"]
    faults = _at_the_groups(faults, lambda tested: owners[tested.view.outcome].node.role, alpha)
    found = [(fault, describe(fault.clue)) for fault in faults]
    found = with_field(found, check.verdict, errors_of, alpha)
    return fault_variables(found, list(node_pictures()), alpha)


def _at_the_groups(
    faults: list[Fault], role: Callable[[Weighed], str], alpha: float
) -> list[Fault]:
    """Shrunken effects pass some of a missed covariate on to the rows. It is their fault."""
    shown = [one for one in faults if one.clue.family in OF_THE_MEAN and one.p_value <= alpha]
    of_groups = {one.clue.about: one for one in shown[::-1] if role(one.clue) == "effects"}
    moved = {
        one.clue.view.name: of_groups.get(one.clue.about, one)
        for one in shown
        if role(one.clue) == "observed" and one.clue.about != (FITTED,)
    }
    kept = [moved.get(one.clue.view.name, one) for one in faults]
    return list({one.clue.view.name: one for one in kept}.values())


def _residuals(
    examined: Examined, series: int, labels: Array, alpha: float, scored: bool
) -> Residuals:
    node, kept = examined.node, examined.kept[series]
    scored |= node.censored
    values, centres = (
        (kept.normal_scores, 0 * kept.centres) if scored else (kept.values, kept.centres)
    )

    def data_sets(array: Array) -> Array:
        return np.concatenate([array[:, 0], array[:, 1:].reshape(-1, node.n_rows)], dtype=float)

    errors, n_own = data_sets(values - centres), len(values)
    # The centre of a skewed law need not be its mean.
    shifts, scales = centre_and_scale(errors[n_own:].T)
    if scored:
        shifts, scales = 0 * shifts, np.ones(node.n_rows)
    return Residuals(
        node.series[series],
        "scores" if scored else kind_of(data_sets(values)),
        data_sets(values),
        errors - shifts,
        scales,
        centres[:, 0].mean(axis=0) + shifts,
        labels,
        (*node.clocks, *node.covariates),
        np.flatnonzero(examined.layout.has_neighbours if examined.layout else []),
        alpha,
        n_own,
        of_effects=node.role == "effects",
    )


def _furthest(examined: Examined) -> tuple[int, int]:
    """The row and the series of the value that lies furthest out."""
    far = examined.scores / examined.errors
    row, series = np.unravel_index((far if examined.node.upward else abs(far)).argmax(), far.shape)
    return int(row), int(series)


def _label(examined: Examined, labels: Array) -> str:
    row, series = _furthest(examined)
    name = examined.node.series[series]
    return f"{name}[{labels[row]}]" if len(labels) > 1 else name


def _of_priors(nodes: list[Examined], labels: dict[str, Array], alpha: float) -> Picture:
    """Each one's furthest score, and how far out the furthest of as many may lie by chance."""
    scores = np.array([(one.scores / one.errors)[_furthest(one)] for one in nodes])
    upward = np.array([one.node.upward for one in nodes])
    tails = alpha / np.array([one.scores.size for one in nodes]) / np.where(upward, 1, 2)
    reach = -normal_score(tails)
    # Where only a low density counts, a value at the peak is as good as any.
    size = Size(
        np.where(upward, scores.clip(0), scores), np.where(upward, 0, -reach), 0 * reach, reach
    )
    names = [_label(one, labels[one.node.name]) for one in nodes]
    picture = pictures.of_levels("priors (scores)", "", "score of the furthest value", size, names)
    return replace(picture, title="Each prior, and how far out its posterior lies")
