"""Results' datasets on disk and inside fits."""

import io
import os
import re
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.adapters.fits import blaming_damage, groups_of, is_fit, open_path, with_groups
from pymc_credal.errors import InputError, listing
from pymc_credal.results.files import replacing
from pymc_credal.results.schema import FORMAT_VERSION, NEEDED_ATTRS, NEEDED_VARIABLES

UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # NUL ends a string, and UTF-8 has no surrogates


def write(dataset: xr.Dataset, path: Any) -> None:
    with replacing(path) as scratch:
        # HDF5 crashes the process if a write fails, so it only ever writes to memory.
        _portable(dataset).to_netcdf(content := io.BytesIO(), engine="h5netcdf")
        scratch.write_bytes(content.getvalue())


def attach(dataset: xr.Dataset, fit: Any, group: str) -> Any:
    if not is_fit(fit) or isinstance(fit, str | os.PathLike):
        raise InputError(
            f"fit is a {type(fit).__name__}. Pass a DataTree or an InferenceData; open a file "
            "with arviz.from_netcdf first."
        )
    if not isinstance(group, str) or not group.isidentifier() or group.startswith(("_", "warmup")):
        raise InputError(f'group={group!r} cannot name a group. Use a name like "credal_loo".')
    groups = groups_of(fit)
    taken = "format_version" not in groups[group].attrs if group in groups else hasattr(fit, group)
    if taken:
        raise InputError(f'group="{group}" already means something else in fit. Choose another.')
    return with_groups(fit, {group: _portable(dataset)})


def read(source: Any, group: str) -> xr.Dataset:
    if isinstance(source, str | os.PathLike):
        with open_path(source, "path_or_fit") as tree, blaming_damage(tree, "path_or_fit"):
            return _find(tree, group, f'"{source}"')
    if not is_fit(source):
        raise InputError(
            f"path_or_fit is a {type(source).__name__}. Pass the path of a saved result, or a fit "
            "that has one attached."
        )
    return _find(source, group, "the fit")


def _find(fit: Any, group: str, what: str) -> xr.Dataset:
    groups = groups_of(fit)
    dataset = fit.to_dataset() if isinstance(fit, xr.DataTree) and not groups else groups.get(group)
    if dataset is None or "format_version" not in dataset.attrs:
        found = [name for name, one in groups.items() if "format_version" in one.attrs]
        way_out = "Save one with result.to_netcdf(path), or add one with result.attach(fit)."
        way_out = f"Pass group= as one of: {listing(found)}." if found else way_out
        where = f' in group="{group}"' if groups else ""
        raise InputError(f"path_or_fit: {what} holds no result{where}. {way_out}")
    version = dataset.attrs["format_version"]
    if not isinstance(version, int | np.integer) or version > FORMAT_VERSION:
        raise InputError(
            f"path_or_fit: {what} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade: pip install --upgrade pymc-credal"
        )
    missing = [name for name in NEEDED_VARIABLES if name not in dataset]
    if missing := missing + [name for name in NEEDED_ATTRS if name not in dataset.attrs]:
        raise InputError(f"path_or_fit: the result in {what} lacks {listing(missing)}. Run again.")
    return _retyped(dataset.compute(), str)


def _portable(dataset: xr.Dataset) -> xr.Dataset:
    texts = [text for text in (*dataset.attrs.values(), *dataset.dims) if isinstance(text, str)]
    for variable in (one for one in dataset.variables.values() if one.dtype.kind in "OUT"):
        texts += map(str, set(variable.values.ravel().tolist()))
    for text in sorted(filter(UNSTORABLE.search, texts), key=len):
        raise InputError(
            f"The result holds the name {text!a:.80}, with a character that no NetCDF file can "
            "store. Rename it, and test again."
        )
    # Text of varying length is the one kind that NetCDF and both Zarr formats all specify.
    return _retyped(dataset, object)


def _retyped(dataset: xr.Dataset, text: type) -> xr.Dataset:
    """A copy with one type of text, plain attributes, and nothing left of a file's encoding."""

    def copied(variable: Any) -> Any:
        values = np.array(variable.values)
        if values.dtype.kind in "OUT":
            # Some readers take an empty string for a missing value.
            texts = [item if isinstance(item, str) else "" for item in values.ravel().tolist()]
            # xarray takes an empty array of objects for one of floats.
            values = np.array(texts, text if texts else str).reshape(values.shape)
        return xr.Variable(variable.dims, values)

    return xr.Dataset(
        {name: copied(array.variable) for name, array in dataset.data_vars.items()},
        {name: copied(array.variable) for name, array in dataset.coords.items()},
        {k: v.item() if isinstance(v, np.generic) else v for k, v in dataset.attrs.items()},
    )
