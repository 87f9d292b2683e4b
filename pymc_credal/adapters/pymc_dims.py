"""A model written with `pymc.dims`, as the ordinary tensor model that it stands for."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from pymc_credal.adapters.interpreter import quietly
from pymc_credal.errors import InputError


def as_tensor_model(model: Any, what: str = "model") -> Any:
    """The same names, dims, labels and density. A model with no xtensor is returned as it is.

    A free vector whose core dims are not its last has them moved there: read its draws by name.
    """
    from pytensor.graph import ancestors

    if not any(map(_has_dims, ancestors(model.named_vars.values()))):
        return model
    with quietly():
        try:
            return _rebuilt(model)
        except NotImplementedError as error:
            raise InputError(
                f"{what} uses pymc.dims in a way that cannot be read. {error}"
            ) from error


def _has_dims(variable: Any) -> bool:
    module = sys.modules.get("pytensor.xtensor.type")  # importing it may warn
    return module is not None and isinstance(variable.type, module.XTensorType)


def _rebuilt(model: Any) -> Any:
    import pymc as pm

    data = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    tensors, orders = _translated(
        [*model.named_vars.values(), *data, *model.dim_lengths.values()], set(model.basic_RVs)
    )
    new = pm.Model(model=None, check_bounds=model.check_bounds)
    new._coords.update(model.coords)
    new._dim_lengths.update({dim: tensors[length] for dim, length in model.dim_lengths.items()})
    for name, old in model.named_vars.items():
        dims = model.named_vars_to_dims.get(name)
        if old in orders:
            if old in model.observed_RVs:
                raise NotImplementedError(f'Put the core dims of "{name}" last in its dims=.')
            dims = tuple(old.dims[axis] for axis in orders[old])
        if new.named_vars.get(tensors[old].name) is tensors[old]:  # another name for the same
            tensors[old] = tensors[old].copy()
        tensors[old].name = name
        new.add_named_variable(tensors[old], dims)
    for role in "free_RVs", "observed_RVs", "deterministics", "potentials", "data_vars":
        getattr(new, role).extend([tensors[old] for old in getattr(model, role)])
    for old in model.basic_RVs:
        rv, transform = tensors[old], model.rvs_to_transforms[old]
        value = tensors[model.rvs_to_values[old]] if old in model.observed_RVs else None
        if transform is not None and _has_dims(old):
            transform = _on_tensors(transform, rv, new.named_vars_to_dims.get(rv.name, ()))
        new.create_value_var(rv, transform=transform, default_transform=None, value_var=value)
    new.rvs_to_initial_values.update(dict.fromkeys(new.free_RVs))
    return new


def _translated(
    variables: Sequence[Any], rvs: set[Any]
) -> tuple[dict[Any, Any], dict[Any, list[int]]]:
    """Each variable's tensor; and the order of its old axes, for `rvs` that have another."""
    from pytensor.graph import FunctionGraph

    lowered = dict(zip(variables, _lowered(variables, own_inputs=True), strict=True))
    laws = {lowered[rv]: rv for rv in rvs if _has_dims(rv)}
    seen: dict[Any, Any] = {}  # what the children of a lowered variable get in its place
    tensors, orders = {}, {}
    for node in FunctionGraph(outputs=list(lowered.values()), clone=False).toposort():
        copy = node.clone_with_new_inputs([seen.get(x, x) for x in node.inputs], strict=False)
        seen.update(zip(node.outputs, copy.outputs, strict=True))
        for output in filter(laws.__contains__, node.outputs):
            old = laws[output]
            tensors[old], back = _as_law(seen[output])
            seen[output] = tensors[old]
            if back != sorted(back):
                seen[output], orders[old] = tensors[old].dimshuffle(back), list(np.argsort(back))
    return {old: seen.get(new, new) for old, new in lowered.items()} | tensors, orders


def _lowered(variables: Sequence[Any], own_inputs: bool = False) -> list[Any]:
    """Tensors with the same values. With `own_inputs`, their random generators are copies."""
    from pytensor.compile import optdb
    from pytensor.graph import FunctionGraph, ancestors, clone_replace, graph_inputs
    from pytensor.graph.rewriting.basic import in2out, node_rewriter

    outputs = [x.values if _has_dims(x) else x for x in variables]
    inputs = {x: _input_for(x, own_inputs) for x in graph_inputs(outputs)}
    outputs = clone_replace(outputs, {old: new for old, new in inputs.items() if new is not old})
    graph = FunctionGraph(outputs=outputs, clone=False)
    in2out(node_rewriter(None)(_spelled_out)).rewrite(graph)
    optdb["lower_xtensor"].query("+fast_compile").rewrite(graph)
    graph = FunctionGraph(outputs=graph.outputs, clone=False)
    for left in filter(_has_dims, ancestors(graph.outputs)):
        raise NotImplementedError(f"Write {left} with ordinary tensors, by way of .values.")
    return list(graph.outputs)


def _input_for(root: Any, own_generator: bool) -> Any:
    """Data, a constant or a generator, as an ordinary one that is given its old type."""
    import pytensor
    import pytensor.tensor as pt
    from pytensor.compile import SharedVariable
    from pytensor.graph.basic import Constant
    from pytensor.tensor.random.type import RandomType
    from pytensor.xtensor.basic import xtensor_from_tensor

    if isinstance(root.type, RandomType) and isinstance(root, SharedVariable) and own_generator:
        copy = pytensor.shared(root.get_value())
        if type(copy.type) is type(root.type):
            return copy
        from pytensor.xtensor.random.type import as_rng

        return as_rng(copy)
    if not _has_dims(root):
        return root
    if isinstance(root, Constant):
        return xtensor_from_tensor(pt.constant(root.data), root.dims)
    values = pytensor.shared(root.get_value(borrow=True), shape=root.type.shape, borrow=True)
    return xtensor_from_tensor(values, root.dims)


def _spelled_out(_: Any, node: Any) -> list[Any] | None:
    """What stands for a copy, or for a censored distribution on xtensors."""
    from pytensor.graph import graph_inputs, graph_replace

    if type(node.op).__name__ == "ViewOp" and _has_dims(node.inputs[0]):
        return list(node.inputs)
    if type(node.op).__name__ != "DimCensoredRV":
        return None
    inner = node.op.fgraph.unfreeze()
    known = dict(zip(inner.inputs, node.inputs, strict=True))
    known |= {x: _input_for(x, False) for x in graph_inputs(inner.outputs) if x not in known}
    return list(graph_replace(inner.outputs, known, strict=False))


def _lowered_over(variables: Sequence[Any], tensors: Sequence[Any]) -> list[Any]:
    """As `_lowered`, with no copy made of the `tensors` that they are built on."""
    from pytensor.graph import clone_replace, graph_replace

    blanks = {tensor: tensor.type() for tensor in tensors}
    lowered = _lowered(clone_replace(list(variables), blanks))
    return list(graph_replace(lowered, {new: old for old, new in blanks.items()}, strict=False))


def _as_law(variable: Any, axes: Sequence[Any] | None = None) -> tuple[Any, list[Any]]:
    """A random variable, and the transposition still needed to make it `variable.dimshuffle(axes)`.

    Lowering leaves a transposition or a clip where the checks look for the distribution.
    """
    import pymc as pm

    node, same = variable.owner, list(range(variable.ndim))
    axes = same if axes is None else list(axes)
    match type(getattr(node.op, "scalar_op", node.op)).__name__:
        case "SpecifyShape":
            return _as_law(node.inputs[0], axes)
        case "DimShuffle" if not node.op.augment and not node.op.drop:
            return _as_law(node.inputs[0], [node.op.new_order[axis] for axis in axes])
        case "Clip":
            dist, back = _as_law(node.inputs[0], axes)
            lower, upper = (
                None if _bare(bound) is _bare(node.inputs[0]) else bound.dimshuffle(axes)
                for bound in node.inputs[1:]
            )
            return pm.Censored.dist(dist, lower=lower, upper=upper), back
    if not hasattr(node.op, "dist_params") or not getattr(node.op, "signature", None):
        return variable, axes
    n_batch = variable.ndim - node.op.ndim_supp
    if axes[n_batch:] != same[n_batch:]:
        return _permuted(node, same[:n_batch]), axes
    return _permuted(node, axes[:n_batch]), same


def _bare(variable: Any) -> Any:
    while variable.owner and type(variable.owner.op).__name__ in ("DimShuffle", "SpecifyShape"):
        variable = variable.owner.inputs[0]
    return variable


def _permuted(node: Any, axes: list[int]) -> Any:
    """A node's random variable, made anew with its batch axes in this order."""
    import pytensor.tensor as pt

    op, parameters = node.op, []
    for parameter, n_core in zip(op.dist_params(node), op.ndims_params, strict=True):
        if parameter.ndim > n_core and axes != sorted(axes):
            parameter = pt.atleast_Nd(parameter, n=len(axes) + n_core)
            parameter = parameter.dimshuffle(*axes, *range(len(axes), parameter.ndim))
        parameters.append(parameter)
    size = op.size_param(node)
    size = [size[axis] for axis in axes] if hasattr(size, "ndim") else None
    if hasattr(op, "rv_op"):
        return op.rv_op(*parameters, size=size)
    return op.make_node(op.rng_param(node), size, *parameters).outputs[1]


def _on_tensors(transform: Any, rv: Any, dims: Sequence[str]) -> Any:
    """The ordinary transform that has the same Jacobian."""
    from pymc.distributions.transforms import _default_transform
    from pymc.logprob.transforms import Transform
    from pytensor.xtensor.basic import xtensor_from_tensor

    default = _default_transform(rv.owner.op, rv)
    if default is not None and default.name == transform.name:
        return default

    def lowered(method: Any) -> Any:
        def apply(_: Any, value: Any, *inputs: Any) -> Any:
            found = method(xtensor_from_tensor(value, dims))
            if _has_dims(found):
                found = found.transpose(*(dim for dim in dims if dim in found.dims))
            return _lowered_over([found], [value])[0]

        return apply

    methods = {
        name: lowered(getattr(transform, name)) for name in ("forward", "backward", "log_jac_det")
    }
    return type("LoweredTransform", (Transform,), {"name": transform.name, **methods})()
