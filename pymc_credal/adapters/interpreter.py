"""Run PyTensor graphs on NumPy. A compiler would take longer than all of our evaluations."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

#: Values to produce, past which compiling repays its few seconds.
COMPILE_FROM, COMPILE_LOOPS_FROM = 500_000_000, 300_000
#: PyTensor sets and restores its global flags while it builds and compiles, and the copies of a
#: loop share one inner function.
_PYTENSOR = threading.RLock()


def interpreted(
    inputs: Sequence[Any], outputs: Sequence[Any], seed: int = 0, *, n_values: int = 0
) -> Any:
    """A function of `inputs`. `n_values` is how many values all calls together will produce."""
    from pymc.pytensorf import compile as compile_graph
    from pytensor.compile.mode import Mode, get_default_mode
    from pytensor.graph.rewriting.basic import in2out, node_rewriter
    from pytensor.graph.rewriting.db import RewriteDatabaseQuery

    last = in2out(node_rewriter(None)(_on_whole_arrays))
    # Unless it is rewritten, a loop keeps room for every step that it might take.
    has_loop = _has_loop(outputs)
    wanted = "fast_run" if has_loop else "inline_ofg_expansion"
    for_compilers = ["cxx_only", "BlasOpt", "fusion"]
    query = RewriteDatabaseQuery([wanted], exclude=for_compilers, extra_rewrites=[(last, 45)])
    is_large = n_values > (COMPILE_LOOPS_FROM if has_loop else COMPILE_FROM)
    mode = get_default_mode() if is_large else Mode("py", query)
    with quietly():
        function = compile_graph(
            list(inputs),
            _with_own_generators(outputs),
            random_seed=seed,
            mode=mode,
            on_unused_input="ignore",
        )
    function.trust_input = True
    return function


def _with_own_generators(outputs: Sequence[Any]) -> list[Any]:
    """Compiling seeds a graph's random generators and drawing advances them: not the user's."""
    from pytensor.compile import SharedVariable
    from pytensor.graph import clone_replace, graph_inputs
    from pytensor.tensor.random.type import RandomType

    copies = {
        root: type(root)(type=root.type, value=root.get_value(), strict=False)
        for root in graph_inputs(outputs)
        if isinstance(root, SharedVariable) and isinstance(root.type, RandomType)
    }
    return list(clone_replace(list(outputs), copies) if copies else outputs)


def _has_loop(outputs: Sequence[Any]) -> bool:
    from pytensor.graph import ancestors

    ops = (variable.owner.op for variable in ancestors(outputs) if variable.owner)
    return any(
        type(op).__name__ == "Scan" or _has_loop(getattr(op, "inner_outputs", ())) for op in ops
    )


def _on_whole_arrays(_: Any, node: Any) -> list[Any] | None:
    """Spell out the common operations that would otherwise loop over elements in Python."""
    import pytensor.tensor as pt
    from pytensor.compile.builders import OpFromGraph
    from pytensor.tensor.rewriting.ofg import inline_ofg_node

    if isinstance(node.op, OpFromGraph):  # PyTensor 2 would compile it, in the default mode
        return list(inline_ofg_node(node))
    x = node.inputs[-1]
    match type(getattr(node.op, "scalar_op", node.op)).__name__:
        case "Log1mexp":
            return [pt.log(-pt.expm1(x))]
        case "Softplus":
            return [pt.maximum(x, 0) + pt.log1p(pt.exp(-abs(x)))]
        case "Clip":
            return [pt.minimum(pt.maximum(*node.inputs[:2]), x)]
        case "BernoulliRV":
            next_rng, chance = _uniform_for(node, x.shape)
            return [next_rng, _like(chance < x, node.outputs[1])]
        case "Second" if x.dtype != "bool":
            like = node.inputs[0]
            return [x + pt.specify_shape(pt.zeros(like.shape, x.dtype), like.type.shape)]
        case "CategoricalRV":
            next_rng, chance = _uniform_for(node, x.shape[:-1])
            chosen = (chance[..., None] > x.cumsum(axis=-1)[..., :-1]).sum(axis=-1)
            return [next_rng, _like(chosen, node.outputs[1])]
    return None


def _uniform_for(node: Any, own_shape: Any) -> Any:
    """The next generator and uniform numbers, in place of a random variable's draws."""
    from pytensor.tensor.random.basic import UniformRV

    rng, size, _ = node.inputs
    shape = size if hasattr(size, "ndim") else own_shape
    return UniformRV(dtype="float64").make_node(rng, shape, 0.0, 1.0).outputs


def _like(new: Any, old: Any) -> Any:
    import pytensor.tensor as pt

    return pt.specify_shape(new.astype(old.dtype), old.type.shape)


@contextmanager
def quietly() -> Iterator[None]:
    """Build, compile or evaluate graphs: one thread at a time, and with no floating-point warning.

    Graphs evaluate both branches of a switch, and the one not taken may well overflow.
    """
    with _PYTENSOR, np.errstate(all="ignore"):
        yield


@contextmanager
def quiet_sampling() -> Iterator[None]:
    """Hide PyMC's running commentary in this thread. Its convergence warnings are kept."""
    thread = threading.get_ident()

    def is_shown(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING or threading.get_ident() != thread

    modules = "mcmc", "forward", "jax", "parallel", "population"
    loggers = [logging.getLogger(f"pymc.sampling.{module}") for module in modules]
    for logger in loggers:
        logger.addFilter(is_shown)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_shown)
