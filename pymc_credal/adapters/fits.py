"""ArviZ's containers, of both generations and on disk, as plain dicts of Datasets."""

import os
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from pymc_credal.errors import InputError, listing, require

_FIT_KINDS = "a DataTree, an InferenceData, or the path of a NetCDF file or Zarr store"


def is_fit(obj: object) -> bool:
    """Whether `obj` is a DataTree, an InferenceData or a path."""
    return isinstance(obj, xr.DataTree | str | os.PathLike) or _is_inference_data(obj)


def _is_inference_data(obj: object) -> bool:
    # By name, as importing ArviZ is slow and its 1.x releases have no such class.
    return any(
        cls.__name__ == "InferenceData" and cls.__module__.startswith("arviz")
        for cls in type(obj).__mro__
    )


@contextmanager
def open_fit(fit: Any, argument: str) -> Iterator[dict[str, xr.Dataset]]:
    """Yield a fit's non-empty groups by name. A path is read lazily, and closed on exit."""
    if isinstance(fit, str | os.PathLike):
        with _open_path(Path(fit).expanduser(), argument) as tree:
            yield _groups(tree, f'{argument}: "{fit}"')
    elif is_fit(fit):
        yield _groups(fit, argument)
    else:
        raise InputError(f"{argument} is a {type(fit).__name__}, not a fit. Pass {_FIT_KINDS}.")


def _open_path(path: Path, argument: str) -> xr.DataTree:
    if not os.path.exists(path):
        raise InputError(f'{argument}: there is no file "{path}". Pass {_FIT_KINDS}.')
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


def _groups(fit: Any, what: str) -> dict[str, xr.Dataset]:
    if isinstance(fit, xr.DataTree):
        groups = {name: node.to_dataset() for name, node in fit.children.items()}
    else:
        groups = {name: fit[name].copy() for name in fit.groups()}
    groups = {name: group for name, group in groups.items() if group.data_vars}
    if not groups:
        raise InputError(
            f"{what} has no groups, such as posterior or posterior_predictive, so it is not a "
            "fit. Pass the whole object that the sampler returned; for one group of a DataTree, "
            "pass its .dataset."
        )
    return groups


def as_pymc_fit(groups: Mapping[str, xr.Dataset]) -> Any:
    """Groups in the container that the installed PyMC takes."""
    import arviz

    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


def named_fits(fits: Any, argument: str) -> dict[str, object]:
    """Name one fit, or a dict or list of them. Anything else counts as one unchecked item.

    A path is named by its stem; other items are "model", or "model_0", "model_1", ... in a list.
    """
    if is_fit(fits) or isinstance(fits, xr.Dataset) or not isinstance(fits, Mapping | list | tuple):
        return {_stem(fits) or "model": fits}
    if not fits:
        raise InputError(f"{argument} is empty. Pass at least one fit.")
    if isinstance(fits, Mapping):
        named = {str(name): fit for name, fit in fits.items()}
        if len(named) < len(fits):
            raise InputError(f"{argument} has names that read the same as text. Rename them.")
        return named
    names = [_stem(fit) or f"model_{index}" for index, fit in enumerate(fits)]
    if len(set(names)) < len(names):
        names = [f"{_stem(fit) or 'model'}_{index}" for index, fit in enumerate(fits)]
    return dict(zip(names, fits, strict=True))


def _stem(fit: object) -> str:
    return Path(fit).stem if isinstance(fit, str | os.PathLike) else ""


def infer_sample_dims(
    data: xr.DataArray | xr.Dataset, sample_dims: Hashable | Sequence[Hashable], argument: str
) -> tuple[str, ...]:
    """The dimensions that count draws: `sample_dims` if it is not None, else by convention."""
    dims = [str(dim) for dim in data.dims]
    if sample_dims is not None:
        wanted = as_names(sample_dims)
        if wanted and len(set(wanted)) == len(wanted) and set(wanted) <= set(dims):
            return wanted
        raise InputError(
            f"sample_dims={list(wanted)} must name distinct dimensions of {argument}, which has: "
            f"{listing(dims)}."
        )
    found: list[str] = [dim for dim in ("chain", "draw") if dim in dims]
    # az.extract stacks chain and draw; the attribute that it copies still names them.
    found += [
        dim
        for dim in dims
        if dim not in found
        and any(level in data.coords and data[level].dims == (dim,) for level in ("chain", "draw"))
    ]
    if "sample" in dims and set(found) <= {"chain"}:
        found.append("sample")
    stated = as_names(data.attrs.get("sample_dims", ()))
    if stated and set(stated) <= set(dims):
        found += [dim for dim in stated if dim not in found]
    elif found == ["chain"]:
        found = []
    if not found:
        raise InputError(
            f"{argument} has no draw or sample dimension; it has: {listing(dims)}. "
            "Name those that count draws with sample_dims=."
        )
    return tuple(found)


def as_names(names: Any) -> tuple[str, ...]:
    """One name, or an iterable of names, as a tuple."""
    if isinstance(names, str) or not hasattr(names, "__iter__"):
        return (str(names),)
    return tuple(str(name) for name in names)


def select_vars(
    dataset: xr.Dataset, var_names: Any, filter_vars: str | None, argument: str
) -> list[str]:
    """The names of the variables chosen, as in ArviZ: exact, "like" or "regex"; "~" excludes.

    Unlike ArviZ, a name that matches nothing is always an error, and exclusions do not cancel
    the inclusions given beside them.
    """
    if filter_vars not in (None, "like", "regex"):
        raise InputError(f'filter_vars={filter_vars!r} must be None, "like" or "regex".')
    present = [str(name) for name in dataset.data_vars]
    if var_names is None:
        return present
    included: list[str] = []
    excluded: list[str] = []
    for name in as_names(var_names):
        negated = name.startswith("~") and name not in present
        matches = _matches(name[1:] if negated else name, present, filter_vars)
        if not matches:
            raise InputError(
                f'var_names="{name}" matches nothing in {argument}, which has: {listing(present)}.'
            )
        (excluded if negated else included).extend(matches)
    pool = included or (present if excluded else [])
    chosen = [name for name in dict.fromkeys(pool) if name not in excluded]
    if not chosen:
        raise InputError(
            f"var_names={var_names!r} leaves no variable of {argument}, which has: "
            f"{listing(present)}."
        )
    return chosen


def _matches(pattern: str, names: list[str], filter_vars: str | None) -> list[str]:
    if filter_vars is None:
        return [name for name in names if name == pattern]
    try:
        regex = re.compile(pattern if filter_vars == "regex" else re.escape(pattern))
    except re.error as error:
        raise InputError(f'var_names="{pattern}" is no regular expression: {error}.') from error
    return [name for name in names if regex.search(name)]
