"""Read a stored result."""

from typing import Any

from pymc_credal.results import storage
from pymc_credal.results.result import CredalResult


def load_result(path_or_fit: Any, *, group: str = "credal") -> CredalResult:
    """Read a saved result, or one that is attached to a fit.

    Parameters
    ----------
    path_or_fit : path, DataTree or InferenceData
        A file from `CredalResult.to_netcdf`, or a fit from `CredalResult.attach`: in memory, or
        saved as NetCDF or Zarr.
    group : str
        The group of a fit that holds the result.

    Returns
    -------
    CredalResult
        In memory, with no file left open. It prints, summarises and plots as before.

    Examples
    --------
    >>> import pymc_credal as pc, xarray as xr
    >>> result = pc.specification_test([2] * 20, {"ones": [1] * 20}, random_seed=1)
    >>> float(pc.load_result(result.attach(xr.DataTree())).p_value)
    0.001
    """
    return CredalResult(storage.read(path_or_fit, group))
