"""PyMC and Bambi models behind one adapter, and the groups that they can compute for a fit."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters import bambi_models, simulating
from pymc_credal.adapters.fits import (
    PREDICTIVE_GROUPS,
    Groups,
    groups_of,
    library_of,
    way_to_make,
)
from pymc_credal.adapters.interpreter import quiet_sampling
from pymc_credal.adapters.labels import axes_in, is_permutation, label_positions, sizes
from pymc_credal.adapters.potentials import POTENTIALS
from pymc_credal.adapters.precision import same_values
from pymc_credal.adapters.pymc_dims import as_tensor_model
from pymc_credal.adapters.selection import infer_sample_dims
from pymc_credal.backend.records import Array
from pymc_credal.errors import InputError, listing

CIRCULAR, OF_TRIALS = ("VonMisesRV",), ("BinomialRV", "BetaBinomialRV")


@dataclass(frozen=True)
class ModelAdapter:
    """A user's model. `graph` is its PyMC model; evaluate it only at `free_draws`."""

    graph: Any
    bambi: Any = None  # the Bambi model that built the graph, if any
    #: If a table with frequency weights has been unfolded, its row behind each of the graph's.
    table_rows: Array | None = None
    own: Any = None  # the user's PyMC model, which `graph` may only stand for

    @classmethod
    def of(cls, model: Any, what: str = "model") -> "ModelAdapter":
        import pymc as pm

        if bambi_models.is_bambi_model(model):
            model = bambi_models.built(model)
            return cls(_as_declared(model.backend.model), model)
        # Since PyMC 6, a frozen model shares a base class with `Model`.
        if not isinstance(model, getattr(pm.model.core, "BaseModel", pm.Model)):
            raise InputError(
                f"{what} is a {type(model).__name__}. Use a pm.Model or a bambi.Model."
            )
        own = _as_declared(model)
        return cls(as_tensor_model(own, what), own=own)

    def unfolded(self, groups: Groups, what: str) -> tuple["ModelAdapter", Groups]:
        """The model and the fit, with each row repeated by its frequency weight, if any."""
        if self.bambi is None or (rows := bambi_models.weighted_rows(self.bambi)) is None:
            return self, groups
        self.check_data(groups, what)
        changes = bambi_models.unfolded_response(self.bambi, self.graph, rows)
        of_table = ("observed_data", "log_likelihood", *PREDICTIVE_GROUPS)
        kept = {name: group for name, group in groups.items() if name not in of_table}
        return replace(self, graph=_stand_in(self.graph, **changes), table_rows=rows), kept

    def sample(self, **options: Any) -> Any:
        import pymc as pm

        return self.bambi.fit(**options) if self.bambi else pm.sample(model=self.own, **options)

    def lacking(self, groups: Groups, what: str) -> bool:
        """Whether the posterior has lost some of the model's free variables."""
        posterior = groups.get("posterior", xr.Dataset())
        with suppress(_LackingError):
            known = self._in_graph_terms(posterior, what) if posterior else posterior
            return any(rv.name not in known for rv in self.graph.free_RVs)
        return True

    def free_draws(self, groups: Groups, what: str) -> xr.Dataset:
        """The posterior of the graph's free variables, in memory and laid out as in the graph."""
        posterior = self._in_graph_terms(groups.get("posterior", xr.Dataset()), what)
        names = [rv.name for rv in self.graph.free_RVs]
        # PyMC would draw what is lacking from the prior, without a word.
        if lacking := [name for name in names if name not in posterior]:
            raise _lacking_error(lacking, what)
        draws = posterior[names].compute()
        # PyMC reads the draws by position.
        for name in names:
            dims = self.graph.named_vars_to_dims.get(name, ())
            if set(dims) <= set(draws[name].dims):
                draws[name] = draws[name].variable.transpose(..., *dims)
        return draws

    def _in_graph_terms(self, posterior: xr.Dataset, what: str) -> xr.Dataset:
        for dim, labels in self.graph.coords.items():
            if labels is not None and len(posterior.indexes.get(dim, ())) == len(labels):
                order = label_positions(pd.Index(labels), posterior.indexes[dim])
                posterior = posterior.isel({dim: order}) if is_permutation(order) else posterior
        if library_of({"posterior": posterior}) != "bambi":
            # Sampling Bambi's graph directly stores its deterministics, and `Model.fit` does not.
            direct = all(variable.name in posterior for variable in self.graph.deterministics)
            if direct or bambi_models.OBS_DIM not in self.graph.coords:
                return posterior
            raise InputError(
                f"model comes from Bambi, but the posterior of {what} has lost Bambi's attributes, "
                "so its intercept could be centred or not. Pass the fit as Model.fit returned it."
            )
        if self.bambi is None:
            raise InputError(
                f"{what} comes from Bambi, which stores another intercept than its PyMC graph "
                "has. Pass the bambi.Model itself as model=."
            )
        try:
            centred = bambi_models.shift_intercepts(self.bambi, posterior, 1)
        except KeyError as error:
            raise _lacking_error([str(error).split(".")[0]], what) from error
        return bambi_models.with_offsets(self.bambi, centred)

    def compute(
        self, groups: Groups, group: str, what: str, seed: int = 0, prior_draws: int = 1_000
    ) -> dict[str, xr.Dataset]:
        """A group for a fit, and any that come with it. The fit is not changed."""
        if group != "log_prior":
            self.check_data(groups, what)
        if group == "prior_predictive":
            return self._prior_groups(prior_draws, seed)
        rvs = self.graph.free_RVs if group == "log_prior" else self.graph.observed_RVs
        return {group: self.at_draws(groups, group, rvs, what, seed)}

    def at_draws(
        self, groups: Groups, group: str, rvs: Sequence[Any], what: str, seed: int = 0
    ) -> xr.Dataset:
        """Some variables' predictive draws, or their log densities, at each posterior draw."""
        free = self.free_draws(groups, what)
        dims = infer_sample_dims(free, None, f"the posterior of {what}")
        shape = [free.sizes[dim] for dim in dims]
        attrs: dict[str, Any] = {"sample_dims": list(dims)}
        draws = {}
        for name, array in free.items():
            values = array.transpose(*dims, ...).to_numpy()
            draws[str(name)] = values.reshape(math.prod(shape), *values.shape[len(dims) :])
        if group == "posterior_predictive":
            # A stream for each name, so that a variable's draws do not depend on the others chosen.
            rngs = (np.random.default_rng([seed, *rv.name.encode()]) for rv in rvs)
            found = [simulating.replicates(self.graph, rv, draws, next(rngs)) for rv in rvs]
        else:
            found = simulating.log_densities(self.graph, rvs, draws)
            attrs[POTENTIALS] = json.dumps([term.name for term in self.graph.potentials])
        arrays = {
            rv.name: self.labelled(rv.name, values.reshape(*shape, *values.shape[1:]), dims)
            for rv, values in zip(rvs, found, strict=True)
        }
        return xr.Dataset(arrays, attrs=attrs).assign_coords(free[list(dims)].coords)

    def observed_parents(self) -> list[str]:
        """The observed variables that the law of another depends on."""
        from pytensor.graph import ancestors

        rvs = self.graph.observed_RVs
        met = set(ancestors([one for rv in rvs for one in rv.owner.inputs]))
        return [rv.name for rv in rvs if rv in met]

    def has_law(self, name: str, laws: Collection[str]) -> bool:
        rvs = (rv for rv in self.graph.observed_RVs if rv.name == name)
        return any(type(rv.owner.op).__name__ in laws for rv in rvs)

    def labelled(self, name: str, values: Array, leading: Sequence[str] = ()) -> xr.DataArray:
        """Values of one of the model's variables, after some `leading` dimensions."""
        axes = axes_in(self.graph, name, values.shape[len(leading) :])
        labels = {axis.name: axis.labels.rename(None) for axis in axes if axis.indexed}
        return xr.DataArray(values, labels, [*leading, *sizes(axes)])

    def _prior_groups(self, n_draws: int, seed: int) -> dict[str, xr.Dataset]:
        import pymc as pm

        with quiet_sampling():
            made = groups_of(pm.sample_prior_predictive(n_draws, self.graph, random_seed=seed))
        if self.observed_parents():  # PyMC has redrawn them
            rvs, prior = self.graph.observed_RVs, {"posterior": made["prior"]}
            made["prior_predictive"] = self.at_draws(prior, "posterior_predictive", rvs, "", seed)
        if self.bambi:
            made["prior"] = bambi_models.shift_intercepts(self.bambi, made["prior"], -1)
        return made

    def check_data(self, groups: Groups, what: str) -> None:
        """Refuse a model whose data are no longer those of the fit."""
        from pymc.backends.arviz import find_constants, find_observations

        if not self.graph.observed_RVs:
            raise InputError("model has no observed variable. Pass the model that was fitted.")
        for rv in filter(self._is_minibatched, self.graph.observed_RVs):
            raise InputError(
                f'model observes "{rv.name}" in minibatches, so it holds no fixed rows to check. '
                "Build the same model on all the data, without pm.Minibatch and total_size, and "
                "pass that."
            )
        for group, values in (
            ("constant_data", find_constants(self.graph)),
            ("observed_data", find_observations(self.graph)),
        ):
            for name in (name for name in values if name in groups.get(group, ())):
                ours, theirs = np.ravel(values[name]), groups[group][name].to_numpy().ravel()
                if ours.shape != theirs.shape or not same_values(ours, theirs):
                    raise InputError(
                        f'"{name}" in model differs from that in {group} of {what}. Pass the '
                        f"model as it was fitted. {way_to_make('predictions', groups)}"
                    )

    def _is_minibatched(self, rv: Any) -> bool:
        from pytensor.graph import ancestors

        met = ancestors([rv, self.graph.rvs_to_values[rv]])
        return any("Minibatch" in type(one.owner.op).__name__ for one in met if one.owner)


def _as_declared(graph: Any) -> Any:
    """The model with each observed variable once; a stand-in, if the user's has more.

    `sample_posterior_predictive` of PyMC 5.28 appends all that `observed_data` names to the model's
    own list, which would count the likelihood twice.
    """
    has_data = graph.rvs_to_values.keys() - set(graph.free_RVs)
    observed = [rv for rv in dict.fromkeys(graph.observed_RVs) if rv in has_data]
    if len(observed) == len(graph.observed_RVs):
        return graph
    return _stand_in(graph, observed_RVs=observed)


def _stand_in(graph: Any, **changes: Any) -> Any:
    """A model that shares all else with `graph`. PyMC's own copy would rebuild every variable."""
    other = object.__new__(type(graph))
    vars(other).update(vars(graph), **changes)
    return other


def named_models(model: Any, names: list[str]) -> dict[str, ModelAdapter]:
    """`model=` for the fits of these names."""
    if model is None:
        return {}
    if not isinstance(model, Mapping):
        if len(names) > 1:
            raise InputError(f"model must be a dict with a model for each of: {listing(names)}.")
        return {names[0]: ModelAdapter.of(model)}
    models = {str(name): ModelAdapter.of(item) for name, item in model.items() if item is not None}
    if unknown := [name for name in models if name not in names]:
        raise InputError(f"model has {listing(unknown)}, but the fits are: {listing(names)}.")
    return models


class _LackingError(InputError):
    """The posterior cannot give all of the model's free variables."""


def _lacking_error(names: list[str], what: str) -> InputError:
    return _LackingError(
        f"model has {listing(names)}, which the posterior of {what} lacks. Pass the model that "
        "was fitted, and keep all its free variables in the fit."
    )
