"""The public data sets that the manual and the demo use."""

from importlib import resources

import pandas as pd

from pymc_credal.adapters.arguments import check_choice

NAMES = "gbsg", "huron", "mcycle", "newcomb", "oxboys", "penguins", "quine", "roaches", "whiteside"


def load_data(name: str) -> pd.DataFrame:
    """Read one of the small public data sets that come with the package.

    Parameters
    ----------
    name : str
        ``"gbsg"`` (survival), ``"huron"`` (a time series), ``"mcycle"`` (a curve), ``"newcomb"``
        (outliers), ``"oxboys"`` (growth), ``"penguins"`` and ``"whiteside"`` (regressions), or
        ``"quine"`` and ``"roaches"`` (counts). The package's ``data/README.md`` has their sources.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import pymc_credal as pc
    >>> pc.load_data("oxboys").columns.tolist()
    ['boy', 'age', 'height']
    """
    check_choice("name", name, NAMES)
    with (resources.files("pymc_credal") / "data" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)
