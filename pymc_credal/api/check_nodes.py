"""Check every random variable of a model, given its parents."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from pymc_credal.adapters.arguments import Seed, make_options
from pymc_credal.adapters.nodes.read import LabelledGraph, NodeArguments, read_graphs
from pymc_credal.backend.nodes.check import NodeCheck, check_graph
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Variables
from pymc_credal.diagnostics.findings.of_nodes import node_findings
from pymc_credal.errors import listing
from pymc_credal.results.build import (
    Draft,
    Header,
    deciding_vertex,
    finish,
    member_variables,
    verdict_variables,
)
from pymc_credal.results.result import CredalResult


def check_nodes(
    fits: Any,
    *,
    model: Any = None,
    var_names: str | Sequence[str] | None = None,
    filter_vars: Literal["like", "regex"] | None = None,
    given: Any = None,
    censored: Any = None,
    alpha: float = 0.05,
    n_resamples: int = 999,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> CredalResult:
    """Test every level of a model: the data, the group effects and the priors.

    Each random variable is compared with its own distribution, given its parents in the same
    posterior draw. That needs no predictive draws, no log likelihood and no refit.

    Parameters
    ----------
    fits : DataTree, InferenceData or path, or a dict or list of them
        Several fits of the same data are rejected only if all of them are.
    model : pymc.Model, bambi.Model or dict of them, optional
        As it was fitted; by default the one in context. Several fits need a model each.
    var_names : str or list, optional
        The random variables to check; by default all.
    filter_vars : {"like", "regex"}, optional
        Read `var_names` as substrings or patterns, as ArviZ does.
    given : str, list, dict, array, Series or DataFrame, optional
        Covariates of the observations or of the groups: names of the model's data, or values.
        One that is constant within groups reaches their effects too.
    censored : str or array, optional
        As in `check_model`. Only a `CustomDist` that draws uncensored values needs it.
    alpha, n_resamples, random_seed, progressbar
        As in `specification_test`.

    Returns
    -------
    CredalResult
        ``dataset["node_p_value"]`` holds each node's p-value, adjusted over the nodes. It is NaN
        for a node that was skipped, and ``dataset["node_skipped"]`` says why.

    Examples
    --------
    >>> import pymc as pm, pymc_credal as pc
    >>> with pm.Model():
    ...     _ = pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=[8.2, 7.4, 9.1, 8.5, 7.9, 6.8])
    ...     fit = pm.sample(200, tune=200, chains=1, random_seed=1, progressbar=False)
    ...     result = pc.check_nodes(fit, random_seed=1)
    >>> bool(result.reject), result.dataset["node_p_value"].idxmin().item()
    (True, 'mu')
    """
    options = make_options(
        alpha=alpha, n_resamples=n_resamples, random_seed=random_seed, progressbar=progressbar
    )
    arguments = NodeArguments(var_names, filter_vars, given, censored)
    checks = [
        (graph, check_graph(graph.nodes, graph.n_draws, options))
        for graph in read_graphs(fits, model, arguments, options)
    ]
    origin = "the model" if len(checks) == 1 else "one of the models"
    names = dict.fromkeys(c.name for graph, _ in checks for n in graph.nodes for c in n.covariates)
    null = f"the data and the parameters come from {origin}, priors included."
    header = Header("node check", null, "posterior average", options, {"given": ", ".join(names)})
    return finish(header, _draft(checks, options))


def _draft(checks: Sequence[tuple[LabelledGraph, NodeCheck]], options: Options) -> Draft:
    """Data from a mixture of joint distributions come from one of them, so the largest p stands."""
    p_values = np.array([check.verdict.p_value for _, check in checks])
    graph, check = checks[best := int(p_values.argmax())]
    verdict = replace(check.verdict, weights=np.eye(len(checks))[best], vertex_p_values=p_values)
    rows = [graph.labels[node.name] for node in graph.nodes if node.role == "observed"]
    sizes = {one.name: one.n_draws for one, _ in checks}

    variables = verdict_variables(verdict, options) | _node_variables(checks, best)
    variables |= member_variables(sizes, np.arange(sum(map(len, rows))), verdict)
    del variables["observation"]
    variables |= deciding_vertex(verdict, list(sizes))
    variables |= node_findings(check, graph.labels, options.alpha)
    doubts = tuple(doubt for one, _ in checks for doubt in one.warnings)
    return Draft(variables, _notes(checks), doubts)


def _node_variables(checks: Sequence[tuple[LabelledGraph, NodeCheck]], best: int) -> Variables:
    """The nodes of all models, with the deciding one's first."""
    tables = [
        {one.node.name: p for one, p in zip(check.nodes, check.node_p_values, strict=True)}
        for _, check in checks
    ]
    graph, check = checks[best]
    everyone = (
        name for (one, _), own in zip(checks, tables, strict=True) for name in (*own, *one.skipped)
    )
    names = list(dict.fromkeys([*tables[best], *graph.skipped, *everyone]))
    p_values = np.array([[table.get(name, np.nan) for name in names] for table in tables])
    roles = {one.node.name: one.node.role for one in check.nodes}
    return {
        "node": (("node",), np.array(names)),
        "node_p_value": (("node",), p_values[best]),
        "node_role": (("node",), np.array([roles.get(name, "") for name in names])),
        "node_skipped": (("node",), np.array([graph.skipped.get(name, "") for name in names])),
        "vertex_node_p_value": (("vertex", "node"), p_values),
    }


def _notes(checks: Sequence[tuple[LabelledGraph, NodeCheck]]) -> tuple[str, ...]:
    notes = []
    for graph, check in checks:
        owner = f'In "{graph.name}": ' * (len(checks) > 1)
        for reason in dict.fromkeys(graph.skipped.values()):
            names = listing(name for name, why in graph.skipped.items() if why == reason)
            notes.append(f"{owner}Skipped {names}, as {reason}.")
        pairs = zip(graph.nodes, check.nodes, strict=True)
        if vague := [node.name for node, found in pairs if node.role != found.node.role]:
            notes.append(
                f"{owner}The prior of {listing(vague)} is wider than its values, which is no "
                "fault. They were checked only for lying too far out."
            )
    return tuple(notes)
