"""Check every random variable of a model, given its parents."""

from collections.abc import Sequence
from typing import Any, Literal

from pymc_credal.adapters.arguments import Seed, check_flag, make_options
from pymc_credal.adapters.nodes.read import NodeArguments, read_nodes
from pymc_credal.backend.nodes.check import check_graph
from pymc_credal.diagnostics.nodes.explain import explain_nodes
from pymc_credal.faults.catalogue import VIEW_KINDS
from pymc_credal.results.build import Header, finish
from pymc_credal.results.result import CredalResult


def check_nodes(
    fits: Any,
    *,
    model: Any = None,
    var_names: str | Sequence[str] | None = None,
    filter_vars: Literal["like", "regex"] | None = None,
    given: Any = None,
    discover: bool = True,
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
    discover : bool
        Also check along the covariates and the time that the model holds.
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
    check_flag("discover", discover)
    arguments = NodeArguments(var_names, filter_vars, given, censored, discover)
    checks = [
        (graph, check_graph(graph.nodes, graph.n_draws, VIEW_KINDS, options))
        for graph in read_nodes(fits, model, arguments, options)
    ]
    origin = "the model" if len(checks) == 1 else "one of the models"
    names = dict.fromkeys(c.name for graph, _ in checks for n in graph.nodes for c in n.covariates)
    null = f"the data and the parameters come from {origin}, priors included."
    header = Header("node check", null, "posterior average", options, {"given": ", ".join(names)})
    return finish(header, explain_nodes(checks, options))
