"""The result of a test."""

import os
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from pymc_credal.errors import InputError, listing
from pymc_credal.results import storage
from pymc_credal.results.migrations import migrate
from pymc_credal.results.schema import is_stacked
from pymc_credal.results.stacking import unstack
from pymc_credal.results.words.verdict import verdict_html, verdict_lines

Fit = TypeVar("Fit")


@dataclass(frozen=True, eq=False, repr=False)
class CredalResult:
    """What a test found. Print it for the verdict in words.

    Attributes
    ----------
    dataset : xarray.Dataset
        Everything, labelled by vertex, view and observation. Its attributes say which ``job``
        made it, what was tested and how to repeat it.

    Examples
    --------
    >>> import pymc_credal as pc
    >>> result = pc.specification_test([2] * 20, {"ones": [1] * 20}, random_seed=1)
    >>> float(result.p_value), bool(result.reject)
    (0.001, True)
    """

    dataset: xr.Dataset

    def __post_init__(self) -> None:
        object.__setattr__(self, "dataset", migrate(self.dataset))

    @property
    def p_value(self) -> xr.DataArray:
        """The p-value. With ``by=``, one for each group, before adjustment."""
        return self.dataset["p_value"]

    @property
    def reject(self) -> xr.DataArray:
        """Whether the null is rejected at level alpha. With ``by=``, after adjustment."""
        return self.dataset["reject"]

    @property
    def conclusive(self) -> xr.DataArray:
        """False if the verdict may not speak of your model; ``inconclusive_reason`` says why."""
        return self.dataset["conclusive"]

    @property
    def statistic(self) -> xr.DataArray:
        """The value that was compared with ``dataset["null_distribution"]``."""
        return self.dataset["statistic"]

    @property
    def weights(self) -> xr.DataArray:
        """The weights of the nearest mixture, by vertex."""
        return self.dataset["weights"]

    def sel(self, group: Any) -> "CredalResult":
        """One group's part of a result made with ``by=``.

        Parameters
        ----------
        group : label
            A value of the `by` variable.

        Returns
        -------
        CredalResult
            Its decision is still the one adjusted over all groups.

        Examples
        --------
        >>> import pymc_credal as pc
        >>> draws = np.random.default_rng(0).normal(size=(200, 40))
        >>> shifted, site = draws[0] + np.repeat([0, 3], 20), np.repeat(["a", "b"], 20)
        >>> result = pc.check_model(draws[1:], observed=shifted, by=site, random_seed=1)
        >>> bool(result.sel("b").reject)
        True
        """
        if not is_stacked(self.dataset):
            raise InputError(
                f"group={group!r}: this result has no groups. Leave it out, or test with by=."
            )
        dim = self.dataset.attrs["by"]
        labels = self.dataset[dim].values.tolist()
        found = [
            index
            for index, label in enumerate(labels)
            if str(label) == str(group) or (np.isscalar(group) and label == group)
        ]
        if not found:
            raise InputError(
                f"group={group!r} is not in this result, which has: {listing(labels)}."
            )
        if not self.dataset["testable"].values[found[0]]:
            raise InputError(f"group={group!r} was too small to test. Select another.")
        return CredalResult(unstack(self.dataset, found[0]))

    def to_netcdf(self, path: str | os.PathLike[str]) -> None:
        """Save the result, for `load_result`. A failed write leaves an existing file whole.

        Parameters
        ----------
        path : str or path
            The file to make, or an earlier result to replace. To keep it in a fit, see `attach`.

        Examples
        --------
        >>> import tempfile, pymc_credal as pc
        >>> result = pc.specification_test([2] * 20, {"ones": [1] * 20}, random_seed=1)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.to_netcdf(f"{folder}/result.nc")
        ...     float(pc.load_result(f"{folder}/result.nc").p_value)
        0.001
        """
        storage.write(self.dataset, path)

    def attach(self, fit: Fit, *, group: str = "credal") -> Fit:
        """A copy of a fit with this result as one more group, which ArviZ saves and loads.

        Parameters
        ----------
        fit : DataTree or InferenceData
            It is left unchanged.
        group : str
            The group's name. An earlier result of that name is replaced; nothing else is.

        Returns
        -------
        DataTree or InferenceData
            Of the type of `fit`.

        Examples
        --------
        >>> import pymc_credal as pc
        >>> result = pc.specification_test([2] * 20, {"ones": [1] * 20}, random_seed=1)
        >>> list(result.attach(xr.DataTree.from_dict({"posterior": xr.Dataset()})).children)
        ['posterior', 'credal']
        """
        attached: Fit = storage.attach(self.dataset, fit, group)
        return attached

    def __repr__(self) -> str:
        return "\n".join(verdict_lines(self.dataset))

    def _repr_html_(self) -> str:
        return verdict_html(self.dataset)
