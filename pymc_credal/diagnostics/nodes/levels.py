"""One verdict on every level of a model: its data, its effects and its priors."""

from dataclasses import replace
from typing import Any

import numpy as np

from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.adapters.nodes.read import LabelledGraph
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.nodes.check import NodeCheck, check_graph
from pymc_credal.backend.records import STATISTIC, Node, Variables
from pymc_credal.diagnostics.diagnosis import Diagnosis
from pymc_credal.diagnostics.models.explain import explain_models, explain_verdict
from pymc_credal.diagnostics.nodes.explain import node_notes, node_variables
from pymc_credal.diagnostics.nodes.findings import NodeFindings

BY_NODES = (
    "Each observation and effect was checked against its law, given its parents in each draw."
)


def explain_levels(
    labelled: LabelledPredictive,
    check: ModelCheck,
    graph: LabelledGraph,
    loo: bool | None,
    may_score_data: bool,
) -> Diagnosis:
    """The data get their left-out predictions, unless the nodes' scores would show more."""
    options, own = check.options, check.verdict
    observed = [node for node in graph.nodes if node.role == "observed"]
    by_nodes = may_score_data and not loo and _are_better(observed, graph, labelled, check)
    nodes, beside = [node for node in graph.nodes if node.role != "observed"], own.weighed
    if by_nodes:
        is_sole = len(check.outcomes) == 1
        nodes = [*(replace(node, is_sole_outcome=is_sole) for node in observed), *nodes]
        # Only the model check has these, and only between variables can the nodes not see.
        beside = tuple(
            one
            for one in beside
            if one.kind is STATISTIC or (one.kind.along == "outcomes" and len(observed) > 1)
        )
    if not nodes:
        return explain_models(labelled, check, loo)
    joint = check_graph(nodes, graph.n_draws, check.kinds, options, beside)
    verdict = replace(
        joint.verdict,
        weighed=joint.beside,
        tested=own.tested,
        vertex_p_values=np.array([joint.verdict.p_value]),
    )
    is_rejected = verdict.p_value <= options.alpha
    found = NodeFindings.of(joint, graph.labels, {}, options).candidates() if is_rejected else ()
    if by_nodes:
        diagnosis = explain_verdict(labelled, check, verdict, list(found))
        diagnosis = replace(
            diagnosis, method="posterior average", method_notes=(BY_NODES, *diagnosis.method_notes)
        )
    else:
        diagnosis = explain_models(labelled, check, loo, verdict, list(found))
    variables = diagnosis.variables | _with_data(
        node_variables([(graph, joint)], 0), joint, observed
    )
    notes = (*diagnosis.method_notes, *node_notes([(replace(graph, notes=()), joint)]))
    return replace(diagnosis, variables=variables, method_notes=notes)


def _are_better(
    observed: list[Node], graph: LabelledGraph, labelled: LabelledPredictive, check: ModelCheck
) -> bool:
    """They are where leaving out is weak or fails: under group effects, or with dependent rows."""
    assert labelled.graph is not None
    regime = check.regime(np.ones(1))
    has_effects = any(node.role == "effects" for node in graph.nodes)
    are_all = len(observed) == len(labelled.graph.outcomes) and not labelled.n_omitted
    return are_all and (has_effects or regime.whole)


def _with_data(variables: Variables, joint: NodeCheck, observed: list[Node]) -> Variables:
    """List the data among the nodes, also where they were checked by their predictions."""
    absent = [node.name for node in observed if node.name not in variables["node"][1]]
    values: dict[str, Any] = {
        "node": absent,
        "node_p_value": joint.beside_p_value,
        "node_role": "observed",
        "node_skipped": "",
    }
    return {
        name: (("node",), np.array([*np.broadcast_to(value, len(absent)), *variables[name][1]]))
        for name, value in values.items()
    }
