"""A random variable cut loose from its parents, which become inputs fed by posterior draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from pymc_credal.adapters.interpreter import interpreted, quietly
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.records import Array

#: Each free variable's (draw, ...) values.
Draws: TypeAlias = Mapping[str, Array]


def draws_at(draws: Draws, positions: Any) -> dict[str, Array]:
    return {name: array[positions] for name, array in draws.items()}


def count_of(draws: Draws) -> int:
    return len(next(iter(draws.values())))


@dataclass(frozen=True)
class Detached:
    """A copy of part of the graph. It has random generators of its own."""

    model: Any
    attached: Any  # the variable's law, in the model's graph
    rng: np.random.Generator
    inputs: dict[str, Any] = field(default_factory=dict)  # by the free variable that each replaces
    joined: Any = None  # its value, if the model splits it into observed and missing parts

    @cached_property
    def dist(self) -> Any:
        owner = self.attached.owner
        with quietly():
            copy = owner.clone_with_new_inputs(self._cut(owner.inputs), strict=False)
        return copy.outputs[self.attached.index]

    @cached_property
    def value(self) -> Any:
        """Data, an input, or both joined."""
        return self._cut([self.attached if self.joined is None else self.joined])[0]

    def repeated(self, count: Any) -> Any:
        """The law, along a new first axis. A `CustomDist` is rebuilt from its true parents."""
        from pymc.distributions.shape_utils import change_dist_size

        with quietly():
            return self._cut([change_dist_size(self.attached, (count,), expand=True)])[0]

    @quietly()
    def _cut(self, variables: Sequence[Any]) -> Any:
        import pytensor
        from pytensor.graph import ancestors, clone_replace
        from pytensor.tensor.random.type import RandomType

        free, observed = set(self.model.free_RVs), set(self.model.observed_RVs)
        known = {}
        for old in ancestors(variables, blockers=free | observed):
            if old in free:
                known[old] = self.inputs.setdefault(old.name, old.type(name=old.name))
            elif old in observed:
                known[old] = self.model.rvs_to_values[old]
            elif isinstance(old.type, RandomType) and not old.owner:
                # Drawing would otherwise advance the generators in the user's model.
                known[old] = pytensor.shared(self.rng.spawn(1)[0])
        return clone_replace(list(variables), known, rebuild_strict=False)

    @property
    def op(self) -> Any:
        return self.attached.owner.op

    def needs(self, outputs: Sequence[Any]) -> list[str]:
        """The free variables that expressions depend on."""
        from pytensor.graph import ancestors

        met = set(ancestors(outputs))
        return [name for name, stand_in in self.inputs.items() if stand_in in met]

    def function(
        self, outputs: Sequence[Any], extra: Sequence[Any] = (), *, n_values: int = 0
    ) -> Callable[..., list[Array]]:
        """Evaluate `outputs` at each of some draws; `extra` inputs take (draw, ...) arrays too.

        `n_values` is how many values all calls together will produce.
        """
        names = self.needs(outputs)
        inputs = [*(self.inputs[name] for name in names), *extra]
        compiled = interpreted(inputs, outputs, int(self.rng.integers(2**31)), n_values=n_values)

        def at(draws: Draws, *more: Array) -> list[Array]:
            count = count_of(draws)
            arrays = [
                np.asarray(array, stand_in.dtype)
                for array, stand_in in zip([*(draws[n] for n in names), *more], inputs, strict=True)
            ]
            with quietly():
                found = [compiled(*(array[i, ...] for array in arrays)) for i in range(count)]
            return [np.stack(column) for column in zip(*found, strict=True)]

        return at

    def constant_or_function(self, outputs: Sequence[Any]) -> Callable[[Draws], list[Array]]:
        """As `function`, for outputs that are not random, and so may not need evaluating twice."""
        from pytensor.graph.basic import Constant

        if len(outputs) == 1 and outputs[0] in self.inputs.values():
            return lambda draws: [draws[outputs[0].name]]
        if all(isinstance(output, Constant) for output in outputs):
            return lambda _: [output.data[None] for output in outputs]
        function = self.function(outputs)
        if self.needs(outputs):
            return function
        constants = function({"once": np.zeros(1)})
        return lambda _: constants
