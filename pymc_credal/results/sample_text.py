"""What the verdict of one of the four tests adds to its findings."""

import xarray as xr

from pymc_credal.results.findings_text import with_p_values


def sample_lines(dataset: xr.Dataset) -> list[str]:
    """After a rejection, what the findings leave unsaid. Earlier releases stored none of it."""
    if "misfit_share" not in dataset or not dataset["reject"]:
        return []
    lines, alpha = _column_lines(dataset), dataset.attrs["alpha"]
    if (percent := int(100 * dataset["misfit_share"].item())) > 0:
        whose = dataset["observation_source"].item()
        claim = {
            "specification": "of the sample fits no mixture",
            "plausibility": "of any mixture of one set fits no mixture of the other",
        }.get(dataset.attrs["test"], f'of vertex "{whose}" fits no mixture')
        lines.append(f"At least {percent}% {claim} ({100 * (1 - alpha):g}% confidence).")
    return lines


def _column_lines(dataset: xr.Dataset) -> list[str]:
    p_values = dataset["column_p_value"]
    if len(p_values) == 1 or p_values.isnull().all():
        return []
    named = p_values[p_values <= dataset.attrs["alpha"]]
    if len(named):
        rest = named[~named["column"].isin(dataset["finding"].values)]
        return [f"Also unexplained: {with_p_values(rest.sortby(rest))}."] if len(rest) else []
    if dataset.sizes["finding"]:
        return ["Each column fits on its own, but their dependence does not."]
    return [
        "No column is at fault on its own: the difference lies in their dependence, or is too "
        "slight in each to be named."
    ]
