"""PyMC and Bambi models behind one adapter, and the groups that they can compute for a fit."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from pymc_credal.adapters import bambi_models
from pymc_credal.adapters.fits import as_pymc_fit, groups_of, library_of, way_to_make
from pymc_credal.adapters.labels import is_permutation, label_positions, same_values
from pymc_credal.adapters.selection import infer_sample_dims
from pymc_credal.errors import InputError, listing

Groups: TypeAlias = Mapping[str, xr.Dataset]
#: An attribute of the log densities made here: the model's potentials, which they leave out.
POTENTIALS = "pymc_credal_potentials"


@contextmanager
def quiet_sampling() -> Iterator[None]:
    """Hide PyMC's running commentary. Its convergence warnings use another logger."""
    logger = logging.getLogger("pymc.sampling")
    level = logger.level
    logger.setLevel(max(logger.getEffectiveLevel(), logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(level)


@dataclass(frozen=True)
class ModelAdapter:
    """A user's model. `graph` is its PyMC model; evaluate it only at `free_draws`."""

    graph: Any
    bambi: Any = None  # the Bambi model that built the graph, if any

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
        return cls(_as_declared(model))

    def sample(self, **options: Any) -> Any:
        import pymc as pm

        return self.bambi.fit(**options) if self.bambi else pm.sample(model=self.graph, **options)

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
        """A group that a fit lacks, and any that PyMC makes with it. The fit is not changed."""
        import pymc as pm

        inputs = {} if group == "log_prior" else {"constant_data": self.check_data(groups, what)}
        if group == "prior_predictive":
            with quiet_sampling():
                made = groups_of(
                    pm.sample_prior_predictive(prior_draws, model=self.graph, random_seed=seed)
                )
            if self.bambi:
                made["prior"] = bambi_models.shift_intercepts(self.bambi, made["prior"], -1)
            return made
        draws = self.free_draws(groups, what)
        inputs["posterior"], restore = _as_chains(draws, what)
        fit = as_pymc_fit({name: data for name, data in inputs.items() if data.data_vars})
        options = {"model": self.graph, "progressbar": False}
        if group == "posterior_predictive":
            with quiet_sampling():
                made = groups_of(pm.sample_posterior_predictive(fit, random_seed=seed, **options))
            return made | {group: restore(made[group])}
        density = getattr(pm.stats, f"compute_{group}")(fit, extend_inferencedata=False, **options)
        potentials = json.dumps([potential.name for potential in self.graph.potentials])
        return {group: restore(density).assign_attrs({POTENTIALS: potentials})}

    def check_data(self, groups: Groups, what: str) -> xr.Dataset:
        """The model's constants, after checking that its data are still those of the fit."""
        from pymc.backends.arviz import find_constants, find_observations

        if not self.graph.observed_RVs:
            raise InputError("model has no observed variable. Pass the model that was fitted.")
        constants = find_constants(self.graph)
        for group, values in (
            ("constant_data", constants),
            ("observed_data", find_observations(self.graph)),
        ):
            for name in (name for name in values if name in groups.get(group, ())):
                ours, theirs = np.ravel(values[name]), groups[group][name].to_numpy().ravel()
                if ours.shape != theirs.shape or not same_values(ours, theirs):
                    raise InputError(
                        f'"{name}" in model differs from that in {group} of {what}. Pass the '
                        f"model as it was fitted. {way_to_make('predictions', groups)}"
                    )
        # PyMC redraws from the prior whatever depends on data that it cannot see to be unchanged.
        return xr.Dataset(
            {
                name: ([f"{name}_dim_{axis}" for axis in range(np.ndim(value))], value)
                for name, value in constants.items()
            }
        )


def _as_declared(graph: Any) -> Any:
    """The model with each observed variable once; a stand-in, if the user's has more.

    `sample_posterior_predictive` of PyMC 5.28 appends all that `observed_data` names to the model's
    own list, which would count the likelihood twice.
    """
    has_data = graph.rvs_to_values.keys() - set(graph.free_RVs)
    observed = [rv for rv in dict.fromkeys(graph.observed_RVs) if rv in has_data]
    if len(observed) == len(graph.observed_RVs):
        return graph
    stand_in = object.__new__(type(graph))  # copy.copy would rebuild the graph from that list
    vars(stand_in).update(vars(graph), observed_RVs=observed)
    return stand_in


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


def _lacking_error(names: list[str], what: str) -> InputError:
    return InputError(
        f"model has {listing(names)}, which the posterior of {what} lacks. Pass the model that "
        "was fitted, and keep all its free variables in the fit."
    )


def _as_chains(
    draws: xr.Dataset, what: str
) -> tuple[xr.Dataset, Callable[[xr.Dataset], xr.Dataset]]:
    """Draws along chain and draw, as PyMC needs, and the way back for what it makes of them."""
    dims = infer_sample_dims(draws, None, f"the posterior of {what}")
    if set(dims) == {"chain", "draw"}:
        return draws, lambda made: made
    if len(dims) > 1:
        raise InputError(
            f"The posterior of {what} counts draws along {listing(dims)}. To use model=, rename "
            "them chain and draw, or stack them in one dimension."
        )
    (dim,) = dims
    labels = draws[dim].coords

    def restore(made: xr.Dataset) -> xr.Dataset:
        line = made.isel(chain=0, drop=True).drop_vars("draw").swap_dims(draw=dim)
        return line.assign_coords(labels).assign_attrs(sample_dims=[dim])

    return draws.drop_vars(list(labels)).swap_dims({dim: "draw"}).expand_dims("chain"), restore
