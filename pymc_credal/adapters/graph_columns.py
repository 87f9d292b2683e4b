"""The data that an observed variable's law depends on, named as the model's author would."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_credal.adapters.interpreter import interpreted, quietly
from pymc_credal.adapters.simulating import data_of
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.records import Array
from pymc_credal.limits import MIN_POINTS

PRODUCTS = {"Mul", "TrueDiv", "Dot", "Dot22", "StructuredDot"}
INDEXING = {"AdvancedSubtensor", "AdvancedSubtensor1"}
RESHAPING = {"DimShuffle", "ExpandDims", "Subtensor", "SpecifyShape", "Reshape", "Identity"}
WITH_TRIALS = {"BinomialRV", "BetaBinomialRV", "MultinomialRV", "DirichletMultinomialRV"}
WITH_SCALE = {"NormalRV", "StudentTRV", "LogNormalRV", "LaplaceRV", "CauchyRV", "LogisticRV"}


@dataclass(frozen=True)
class GraphColumn:
    name: str
    values: Array  # (row,) or (row, column); codes into `levels` if it has any
    is_data: bool = False  # a `pm.Data` as it stands, whose dimensions the model knows
    in_mean: bool = False  # it has a coefficient or an effect in the outcome's mean
    labels: Sequence[str] = ()  # of its columns, by its coefficients
    levels: Sequence[str] | None = None


def graph_columns(model: Any, rv: Any, lengths: set[int]) -> Iterator[GraphColumn]:
    """Those with a value for each row, or for each group of rows. `lengths` are counts of rows."""
    graph = _Graph(model, rv)
    for leaf in graph.leaves:
        if column := graph.column(leaf, lengths):
            yield column


def are_coefficients(model: Any, rv: Any) -> bool:
    """Whether a vector only ever multiplies columns of data, with no fitted scale of its own."""
    from pytensor.graph import ancestors

    clients: dict[Any, list[Any]] = defaultdict(list)
    for variable in ancestors(model.basic_RVs):
        for one in _inputs(variable):
            clients[one].append(variable)
    free = set(model.free_RVs)

    def is_slope(variable: Any, user: Any) -> bool:
        others = [one for one in _inputs(user) if one is not variable]
        if kind_of(user) in RESHAPING:
            return all(is_slope(user, one) for one in clients[user]) or user.ndim == 0
        is_data = not free & set(ancestors(others)) and not all(
            all(x.broadcastable) for x in others
        )
        return kind_of(user) in PRODUCTS and is_data

    return all(is_slope(rv, user) for user in clients[rv])


def kind_of(variable: Any) -> str:
    op = variable.owner and variable.owner.op
    return type(getattr(op, "scalar_op", getattr(op, "core_op", op))).__name__


def _inputs(variable: Any) -> list[Any]:
    """What a variable is made from, but for shapes, bounds and numbers of trials."""
    kind, node = kind_of(variable), variable.owner
    if node is None or kind.startswith("Shape"):
        return []
    if kind in WITH_TRIALS:
        return list(node.op.dist_params(node))[1:]
    if kind == "CensoredRV":
        return list(node.inputs[:1])
    arrays = [one for one in node.inputs if hasattr(one, "ndim")]
    return arrays[:-2] if kind == "TruncatedRV" else arrays


@dataclass(frozen=True)
class _Graph:
    model: Any
    rv: Any

    @cached_property
    def clients(self) -> dict[Any, list[Any]]:
        """For each variable that the law depends on, those that are made from it."""
        found: dict[Any, list[Any]] = defaultdict(list)
        for variable in self.upstream([self.rv]):
            for one in self.inputs(variable):
                found[one].append(variable)
        return found

    @property
    def leaves(self) -> list[Any]:
        return [one for one in self.clients if hasattr(one, "ndim") and not self.inputs(one)]

    def inputs(self, variable: Any) -> list[Any]:
        is_data = variable in self.model.observed_RVs and variable is not self.rv
        return [] if is_data else _inputs(variable)

    def upstream(self, variables: Sequence[Any]) -> list[Any]:
        """The nearest first."""
        seen, waiting = dict.fromkeys(variables), deque(variables)
        while waiting:
            for one in self.inputs(waiting.popleft()):
                if one not in seen:
                    seen[one] = None
                    waiting.append(one)
        return list(seen)

    def parameter_in(self, variable: Any) -> Any:
        """The nearest named variable that makes this one random, if any does."""
        met, free = self.upstream([variable]), self.model.free_RVs
        if not any(one in free for one in met):
            return None
        return next(one for one in met if one in free or one in self.model.deterministics)

    @cached_property
    def of_mean(self) -> set[Any]:
        if kind_of(self.rv) not in WITH_SCALE:
            return set(self.clients)
        return set(self.upstream(self.rv.owner.op.dist_params(self.rv.owner)[:-1]))

    def column(self, leaf: Any, lengths: set[int]) -> GraphColumn | None:
        if leaf.ndim == 0 or (values := self.value(leaf)) is None or values.size < MIN_POINTS:
            return None
        own = leaf.name if leaf.name in self.model.named_vars else None
        user = self.first_use(leaf)
        is_by_row = bool(lengths & set(values.shape))
        if not is_by_row and (values := self.spread_over_rows(leaf, values, lengths)) is None:
            return None
        partner = None if user is None else next(filter(self.is_random, self.inputs(user)))
        is_data, in_mean = bool(own) and is_by_row, leaf in self.of_mean
        if user is not None and kind_of(user) in INDEXING:
            if values.dtype.kind not in "iu" or values.ndim > 1:
                return None
            dim, levels = self.dimension(partner, int(values.max()))
            return GraphColumn(own or dim, values, is_data, in_mean, levels=levels)
        if user is not None and kind_of(user) in PRODUCTS:
            name, labels = self.coefficient(partner, values)
            return GraphColumn(own or name, values, is_data, in_mean, labels)
        unnamed = "offset" if user is not None and in_mean else f"known scale of {self.rv.name}"
        return GraphColumn(own or unnamed, values, is_data)

    def is_random(self, variable: Any) -> bool:
        return self.parameter_in(variable) is not None

    def first_use(self, variable: Any) -> Any:
        """The first operation in which data meet a parameter, unless that is a distribution."""
        while (users := self.clients.get(variable)) and not kind_of(users[0]).endswith("RV"):
            if any(map(self.is_random, self.inputs(variable := users[0]))):
                return variable
        return None

    def value(self, variable: Any) -> Array | None:
        if variable in self.model.observed_RVs:
            return data_of(self.model, variable)
        if hasattr(variable, "get_value"):
            return np.asarray(variable.get_value())
        is_constant = variable.owner is None and hasattr(variable, "data")
        return np.asarray(variable.data) if is_constant else None

    def spread_over_rows(self, leaf: Any, values: Array, lengths: set[int]) -> Array | None:
        """A value for each group, by the index that takes the groups' effects to the rows."""
        seen, waiting = {leaf}, deque([leaf])
        while waiting:
            for user in self.clients.get(variable := waiting.popleft(), ()):
                indexed, *indices = user.owner.inputs
                if kind_of(user) in INDEXING and indexed is variable and len(indices) == 1:
                    if self.is_random(indices[0]):
                        return None
                    with quietly():
                        index = np.asarray(interpreted([], indices)()[0])
                    fits = index.dtype.kind in "iu" and index.size in lengths
                    return values[index] if fits and index.max() == len(values) - 1 else None
                if user not in seen:
                    seen.add(user)
                    waiting.append(user)
        return None

    def labelled_dims(self, variable: Any) -> Iterator[tuple[str, list[str]]]:
        for one in self.upstream([variable]):
            for dim in self.model.named_vars_to_dims.get(one.name, ()) if one.name else ():
                if (labels := self.model.coords.get(dim)) is not None:
                    yield dim, list(map(str, labels))

    def dimension(self, effects: Any, last: int) -> tuple[str, list[str]]:
        """The name and the labels of what an index picks from."""
        known = ((dim, labels) for dim, labels in self.labelled_dims(effects) if len(labels) > last)
        unlabelled = self.parameter_in(effects).name, list(map(str, range(last + 1)))
        return min(known, key=lambda pair: len(pair[1]), default=unlabelled)

    def coefficient(self, factor: Any, values: Array) -> tuple[str, list[str]]:
        """Its name, such as b or b[age]; and for a matrix, the labels of its coefficients."""
        name = self.parameter_in(factor).name
        labels = [own for _, own in self.labelled_dims(factor)]
        if values.ndim == 2 and min(values.shape) > 1:
            return name, next((own for own in labels if len(own) == values.shape[1]), [])
        while kind_of(factor) in ("DimShuffle", "ExpandDims"):
            factor = factor.owner.inputs[0]
        if kind_of(factor) == "Subtensor" and hasattr(place := factor.owner.inputs[-1], "data"):
            is_labelled = labels and factor.owner.inputs[0].ndim == 1
            return (labels[0][int(place.data)] if is_labelled else f"{name}[{place.data}]"), []
        return name, []
