"""ArviZ's containers, of both generations and on disk, as plain dicts of Datasets."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import xarray as xr

from pymc_credal.adapters.chunks import read_through, reading
from pymc_credal.errors import CredalError, InputError, listing, require

Groups: TypeAlias = Mapping[str, xr.Dataset]
_FIT_KINDS = "a DataTree, an InferenceData, or the path of a NetCDF file or Zarr store"
PREDICTIVE_GROUPS = ("posterior_predictive", "prior_predictive", "predictions")
_REMEDIES = {
    "bambi": {
        "posterior_predictive": 'Run model.predict(fit, kind="response").',
        "prior": "Run model.prior_predictive().",
        "prior_predictive": "Run model.prior_predictive().",
        "predictions": (
            'For held-out rows, run model.predict(fit, kind="response", data=new), leave group= '
            "out, and pass their outcomes with observed=."
        ),
        "log_likelihood": "Run model.compute_log_likelihood(fit).",
    },
    "stan": {
        group: f'Compute {name} in generated quantities, and give ArviZ {group}="{name}".'
        for group, name in [
            ("posterior_predictive", "y_rep"),
            ("predictions", "y_new"),
            ("log_likelihood", "log_lik"),
        ]
    },
    "numpyro": {
        **{
            group: f"Draw with numpyro.infer.Predictive, and give arviz.from_numpyro {group}=."
            for group in ("posterior_predictive", "predictions", "prior")
        },
        "log_likelihood": "Give arviz.from_numpyro log_likelihood=True.",
    },
    "pymc": {
        "posterior": "Run pm.sample().",
        "posterior_predictive": (
            "Run pm.sample_posterior_predictive(fit, extend_inferencedata=True)."
        ),
        "prior": "Run pm.sample_prior_predictive().",
        "prior_predictive": "Run pm.sample_prior_predictive().",
        "predictions": (
            "For held-out rows, run pm.set_data(...), then pm.sample_posterior_predictive(fit, "
            'predictions=True, extend_inferencedata=True), and pass group="predictions".'
        ),
        "log_likelihood": "Run pm.compute_log_likelihood(fit).",
        "log_prior": "Run pm.stats.compute_log_prior(fit, model=model).",
    },
}


def is_fit(obj: object) -> bool:
    """Whether `obj` is a DataTree, an InferenceData or a path."""
    return isinstance(obj, xr.DataTree | str | os.PathLike) or _is_inference_data(obj)


def _is_inference_data(obj: object) -> bool:
    # By name, as importing ArviZ is slow and its 1.x releases have no such class.
    return any(
        cls.__name__ == "InferenceData" and cls.__module__.startswith("arviz")
        for cls in type(obj).__mro__
    )


def is_group(obj: object) -> bool:
    """Whether `obj` is a Dataset or a leaf of a DataTree, such as ``fit.posterior``."""
    leaf = isinstance(obj, xr.DataTree) and not obj.children and bool(obj.data_vars)
    return leaf or isinstance(obj, xr.Dataset)


@contextmanager
def open_fit(fit: Any, argument: str, lone: str | None = None) -> Iterator[dict[str, xr.Dataset]]:
    """Yield a fit's non-empty groups by name. A path is read lazily, and closed on exit.

    If `lone` names a group, that group may be passed in place of the fit.
    """
    if lone is not None and is_group(fit):
        yield {lone: fit.to_dataset() if isinstance(fit, xr.DataTree) else fit}
    elif isinstance(fit, str | os.PathLike):
        what = f'{argument}: "{fit}"'
        with open_path(fit, argument) as tree, blaming_damage(tree, what):
            yield _groups(tree, what)
    elif is_fit(fit):
        with blaming_damage(fit, argument):
            yield _groups(fit, argument)
    else:
        raise InputError(f"{argument} is a {type(fit).__name__}, not a fit. Pass {_FIT_KINDS}.")


@contextmanager
def blaming_damage(fit: Any, what: str) -> Iterator[None]:
    """If work on a fit fails with a foreign error, say so when part of it cannot be read.

    Stores are read lazily, so a damaged chunk shows anywhere, and as any type of error.
    """
    try:
        yield
    except (CredalError, MemoryError):
        raise
    except Exception:
        root = {"/": fit.to_dataset()} if isinstance(fit, xr.DataTree) else {}
        for group, dataset in (root | groups_of(fit)).items():
            for name, variable in dataset.variables.items():
                with reading(f'{what}, variable "{name}" of {group},'):
                    read_through(variable)
        raise


def open_path(name: str | os.PathLike[str], argument: str) -> xr.DataTree:
    """A NetCDF file or Zarr store, unread."""
    path = Path(name).expanduser()
    if not os.path.exists(path):
        raise InputError(f'{argument}: there is no file "{path}". Pass {_FIT_KINDS}.')
    if path.suffix.lower() == ".csv" or (path.is_dir() and any(path.glob("*.csv"))):
        raise InputError(
            f'{argument}: "{path}" is CSV, which is no fit. If Stan wrote it, convert it with '
            "arviz.from_cmdstanpy(cmdstanpy.from_csv(path), observed_data=data), and pass that or "
            "save it with .to_netcdf(path)."
        )
    options: dict[str, Any] = {}
    if path.is_dir():
        if not any((path / marker).exists() for marker in ("zarr.json", ".zgroup")):
            raise InputError(
                f'{argument}: the folder "{path}" is no Zarr store. Pass {_FIT_KINDS}.'
            )
        require("zarr", "Reading a Zarr store", "'pymc-credal[zarr]'")
        options = {"engine": "zarr", "consolidated": False}
    try:
        return xr.open_datatree(path, cache=False, **options)
    except Exception as error:  # Each engine has errors of its own.
        raise InputError(
            f'{argument}: "{path}" cannot be read as NetCDF or Zarr ({type(error).__name__}). '
            "If it is damaged or in another format, save the fit again with fit.to_netcdf(path)."
        ) from error


def groups_of(fit: Any) -> dict[str, xr.Dataset]:
    """Every group of a DataTree or an InferenceData."""
    if isinstance(fit, xr.DataTree):
        return {name: node.to_dataset() for name, node in fit.children.items()}
    return {name: fit[name].copy() for name in fit.groups()}


def with_groups(fit: Any, groups: Mapping[str, xr.Dataset]) -> Any:
    """A copy of a fit, of the same generation, in which these groups are set."""
    if not isinstance(fit, xr.DataTree):
        return type(fit)(attrs=fit.attrs, **(groups_of(fit) | dict(groups)))
    new = fit.copy()
    new.update({name: xr.DataTree(group) for name, group in groups.items()})
    return new


def library_of(groups: Mapping[str, xr.Dataset]) -> str:
    """Which of `_REMEDIES` made a fit, going by its attributes; PyMC if they do not say."""
    stated = " ".join(
        str(group.attrs.get(name, "")).lower()
        for group in groups.values()
        for name in ("modeling_interface", "inference_library")
    )
    # Bambi builds on PyMC, and PyMC may hand the sampling to NumPyro: the outermost counts.
    return next((name for name in ("bambi", "pymc", "stan", "numpyro") if name in stated), "pymc")


def way_to_make(group: str, groups: Mapping[str, xr.Dataset]) -> str:
    """A sentence on how to get a group from the library that made the fit."""
    remedies = _REMEDIES[library_of(groups)]
    if group not in _REMEDIES["pymc"]:
        return "Choose one of them."
    return remedies.get(group, f"Compute it, and add it to the fit as the group {group}.")


def missing_group(group: str, groups: Any, what: str, takes_model: bool = False) -> InputError:
    """The error for a group that a fit lacks, with the way to make it."""
    takes_model &= library_of(groups) in ("pymc", "bambi")
    return InputError(
        f"There is no {group} group in {what}, which has: {listing(groups)}. "
        f"{way_to_make(group, groups)}{' Or pass model= to have it done.' * takes_model}"
    )


def _groups(fit: Any, what: str) -> dict[str, xr.Dataset]:
    groups = {name: group for name, group in groups_of(fit).items() if group.data_vars}
    if not groups:
        raise InputError(
            f"{what} has no groups, such as posterior or posterior_predictive, so it is not a "
            "fit. Pass the whole object that the sampler returned; for one group of a DataTree, "
            "pass its .dataset."
        )
    return groups
