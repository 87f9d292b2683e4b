"""What a test decided, in a few words: for one test, or counted over the groups of ``by=``."""

import xarray as xr

from pymc_credal.results.schema import tests_the_average


def decision(dataset: xr.Dataset, level: str = "") -> str:
    """Of one test. A calibration test also says whether its average can be shipped."""
    word = "rejected" if dataset["reject"] else "not rejected"
    numbers = _p_values(dataset, "")
    if "by" not in dataset.attrs and dataset["p_value"] <= dataset["min_p_value"]:
        numbers += ", the smallest possible"
    numbers += f", {level}" * bool(level)
    own = f"{word if dataset['conclusive'] else 'inconclusive'} ({numbers})"
    if not tests_the_average(dataset):
        return own
    even = "rejected" if dataset["even_reject"] else "not rejected"
    if even == word and dataset["conclusive"]:
        also = "and" if dataset["reject"] else "nor"
        return f"{own} for the set, {also} for {average(dataset)} ({_p_values(dataset, 'even_')})"
    return f"{average(dataset)} is {even} ({_p_values(dataset, 'even_')}); the set is {own}"


def tally(dataset: xr.Dataset) -> str:
    conclusive, n_tested = dataset["conclusive"], int(dataset["testable"].sum())
    n_inconclusive = n_tested - int(conclusive.sum())
    own = f"rejected in {int((dataset['reject'] & conclusive).sum())} of {n_tested}"
    own += f", inconclusive in {n_inconclusive}" * (n_inconclusive > 0)
    own = f"inconclusive in {n_inconclusive} of {n_tested}" if n_inconclusive == n_tested else own
    if not tests_the_average(dataset):
        return own
    n_even = int(dataset["even_reject"].sum())
    return f"{average(dataset)} is rejected in {n_even} of {n_tested}; the set is {own}"


def average(dataset: xr.Dataset) -> str:
    """What to call the even mixture."""
    return "the average" if dataset.sizes["vertex"] > 1 else "the forecast"


def common_reason(dataset: xr.Dataset) -> str:
    """Why a test is inconclusive, or why groups are, if they have one reason."""
    is_inconclusive = ~dataset["conclusive"] & dataset.get("testable", True)
    reasons = set(dataset["inconclusive_reason"].values[is_inconclusive.values].tolist())
    return reasons.pop() if len(reasons) == 1 else ""


def _p_values(dataset: xr.Dataset, prefix: str) -> str:
    text = f"p = {float(dataset[f'{prefix}p_value']):.3g}"
    if "by" in dataset.attrs:
        text += f", adjusted {float(dataset[f'{prefix}adjusted_p_value']):.3g}"
    return text
