"""Label what a node check finds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pymc_credal.adapters.nodes.read import LabelledGraph
from pymc_credal.backend.nodes.check import NodeCheck
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Caveat, Variables
from pymc_credal.diagnostics.diagnosis import (
    Diagnosis,
    covariate_variables,
    deciding_vertex,
    member_variables,
    verdict_variables,
)
from pymc_credal.diagnostics.nodes.findings import NodeFindings
from pymc_credal.errors import listing


def explain_nodes(checks: Sequence[tuple[LabelledGraph, NodeCheck]], options: Options) -> Diagnosis:
    """Data from a mixture of joint distributions come from one of them, so the largest p stands."""
    p_values = np.array([check.verdict.p_value for _, check in checks])
    graph, check = checks[best := int(p_values.argmax())]
    verdict = replace(check.verdict, weights=np.eye(len(checks))[best], vertex_p_values=p_values)
    rows = [graph.labels[node.name] for node in graph.nodes if node.role == "observed"]
    sizes = {one.name: one.n_draws for one, _ in checks}

    variables = verdict_variables(verdict, options) | node_variables(checks, best)
    variables |= member_variables(sizes, np.arange(sum(map(len, rows))), verdict)
    del variables["observation"]
    variables |= deciding_vertex(verdict, list(sizes))
    variables |= NodeFindings.of(check, graph.labels, graph.coarse, options).variables(
        verdict.p_value
    )
    covariates = {one.name: one for node in graph.nodes for one in node.covariates}
    variables |= covariate_variables(list(covariates.values()), graph.unused)
    warnings = tuple(text for one, _ in checks for text in one.warnings)
    return Diagnosis(
        variables, node_notes(checks), warnings, caveats=_caveats(checks, options.alpha)
    )


def _caveats(checks: Sequence[tuple[LabelledGraph, NodeCheck]], alpha: float) -> tuple[Caveat, ...]:
    """A rejection needs every model to have been checked soundly, and a pass only one."""
    passing = [graph for graph, check in checks if check.verdict.p_value > alpha]
    if not passing:
        return tuple(one for graph, _ in checks for one in graph.caveats)
    return min((tuple(one for one in graph.caveats if one.of_pass) for graph in passing), key=len)


def node_variables(checks: Sequence[tuple[LabelledGraph, NodeCheck]], best: int) -> Variables:
    """The nodes of all models, with the deciding one's first."""
    tables = [
        {one.node.name: p for one, p in zip(check.nodes, check.node_p_values, strict=True)}
        for _, check in checks
    ]
    graph = checks[best][0]
    everyone = (
        name for (one, _), own in zip(checks, tables, strict=True) for name in (*own, *one.skipped)
    )
    names = list(dict.fromkeys([*tables[best], *graph.skipped, *everyone]))
    p_values = np.array([[table.get(name, np.nan) for name in names] for table in tables])
    # The deciding model comes last, so that its roles stand.
    examined = (one.node for _, check in (*checks, checks[best]) for one in check.nodes)
    roles = {node.name: node.role for node in examined}
    return {
        "node": (("node",), np.array(names)),
        "node_p_value": (("node",), p_values[best]),
        "node_role": (("node",), np.array([roles.get(name, "") for name in names])),
        "node_skipped": (("node",), np.array([graph.skipped.get(name, "") for name in names])),
        "vertex_node_p_value": (("vertex", "node"), p_values),
    }


def node_notes(checks: Sequence[tuple[LabelledGraph, NodeCheck]]) -> tuple[str, ...]:
    notes = []
    for graph, check in checks:
        owner = f'In "{graph.name}": ' * (len(checks) > 1)
        notes += [owner + note for note in graph.notes]
        for reason in dict.fromkeys(graph.skipped.values()):
            names = listing(name for name, why in graph.skipped.items() if why == reason)
            notes.append(f"{owner}Skipped {names}, as {reason}.")
        roles = {node.name: node.role for node in graph.nodes}
        if vague := [one.node.name for one in check.nodes if one.node.role != roles[one.node.name]]:
            notes.append(
                f"{owner}The prior of {listing(vague)} is wider than its values, which is no "
                "fault. They were checked only for lying too far out."
            )
    return tuple(notes)
