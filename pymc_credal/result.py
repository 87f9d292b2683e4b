"""The result of a test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pymc_credal.errors import InputError
from pymc_credal.verdict import verdict_lines

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class CredalResult:
    """What a test found. Print it for the verdict in words.

    Attributes
    ----------
    dataset : xarray.Dataset
        Everything, labelled by vertex, view and observation. Its attributes say what was tested
        and how to repeat it.

    Examples
    --------
    >>> import pymc_credal as pc
    >>> result = pc.specification_test([2] * 20, {"ones": [1] * 20}, random_seed=1)
    >>> float(result.p_value), bool(result.reject)
    (0.001, True)
    """

    dataset: xr.Dataset

    @property
    def p_value(self) -> xr.DataArray:
        """The p-value. With ``by=``, one for each group, before adjustment."""
        return self.dataset["p_value"]

    @property
    def reject(self) -> xr.DataArray:
        """Whether the null is rejected at level alpha. With ``by=``, after adjustment."""
        return self.dataset["reject"]

    @property
    def statistic(self) -> xr.DataArray:
        """The value that was compared with ``dataset["null_distribution"]``."""
        return self.dataset["statistic"]

    @property
    def weights(self) -> xr.DataArray:
        """The weights of the nearest mixture, by vertex."""
        return self.dataset["weights"]

    def sel(self, group: Any) -> "CredalResult":
        """One group's part of a result made with ``by=``."""
        dim = self.dataset.attrs.get("by")
        if dim is None or dim not in self.dataset.dims:
            raise InputError("This result has no groups to select from. Run the test with by=.")
        labels = self.dataset[dim].values
        found = [i for i, label in enumerate(labels) if str(label) == str(group) or label == group]
        if not found:
            listed = ", ".join(map(str, labels[:20]))
            raise InputError(f"group={group!r} is not in this result, which has: {listed}.")
        if not self.dataset["testable"].values[found[0]]:
            raise InputError(f"group={group!r} was too small to test. Select another.")
        own = self.dataset["observation_group"].values == labels[found[0]]
        part = self.dataset.isel({dim: found[0], "observation": np.flatnonzero(own)})
        for name, marker in ("view", "view_p_value"), ("panel", "witness"), ("column", "cdf_at"):
            part = part.dropna(name, how="all", subset=[marker])
        return CredalResult(part)

    def __repr__(self) -> str:
        return "\n".join(verdict_lines(self.dataset))
