"""The verdict's line on the estimates."""

import re
from collections.abc import Iterator

import numpy as np
import xarray as xr

from pymc_credal.backend.records import Array
from pymc_credal.diagnostics.estimates.table import NOT_OF_MEAN
from pymc_credal.results.schema import is_stacked
from pymc_credal.wording import rounded

MOVED = 0.5  # sds, from which a move is worth a word
WIDER = 1.25  # likewise, the ratio of two intervals. True models reach it by chance
NEWS = 2.0  # the ratio of two sds that is worth a word after a pass, if no estimate was named
PULLS = 1.0  # sds, by which one observation must pull an estimate to be named
STEADY = "no interval widens much"
#: Few report an intercept or a scale, so any other estimate speaks before these.
NUISANCE = re.compile(r"(.*\[)?(intercept|const|level)\]?|sigma|sd|.*_sigma", re.IGNORECASE)


def estimate_lines(dataset: xr.Dataset) -> list[str]:
    """After a rejection, or if estimates were named; otherwise only if there is news."""
    if not dataset.sizes.get("estimate"):
        return []
    is_due = bool((dataset["reject"] & dataset["conclusive"]).any()) or "estimates" in dataset.attrs
    if is_stacked(dataset):
        parts = (_of_groups(dataset) or [STEADY]) * is_due
    elif is_due:
        parts = [*_moves(dataset), *(_widths(dataset) or [STEADY]), *_rivals(dataset)]
    else:
        is_news = (dataset["estimate_robust_sd"] > NEWS * dataset["estimate_sd"]).any()
        parts = [
            *(_widths(dataset) if is_news and dataset["conclusive"] else ()),
            *_rivals(dataset),
        ]
    owner = dataset["estimate_vertex"].values
    whose = f" of {owner}" if dataset.sizes["vertex"] > 1 and not is_stacked(dataset) else ""
    return [f"Estimates{whose}: {'; '.join(parts)}."] if parts else []


def _foremost(dataset: xr.Dataset, sizes: Array, least: float) -> tuple[int, ...] | None:
    """Where the largest of (..., estimate) sizes is, if it reaches `least`."""
    sizes = np.nan_to_num(sizes)
    is_nuisance = [bool(NUISANCE.fullmatch(label)) for label in dataset["estimate"].values]
    for own in np.where(is_nuisance, 0, sizes), sizes:
        if own.max(initial=0) >= least:
            return tuple(int(place) for place in np.unravel_index(own.argmax(), own.shape))
    return None


def _moves(dataset: xr.Dataset) -> Iterator[str]:
    mean, mended = dataset["estimate_mean"].values, dataset["estimate_mended"].values
    sds = np.fmax(dataset["estimate_robust_sd"].values, dataset["estimate_sd"].values)
    moves = np.abs(mended - mean)
    is_clear = moves > 2 * dataset["estimate_mended_error"].values
    if place := _foremost(dataset, is_clear * moves / sds, MOVED):
        finding, estimate = place
        step = min(moves[place], 5 * sds[estimate])
        yield (
            f"mending {finding + 1} moves {dataset['estimate'].values[estimate]} from "
            f"{rounded(mean[estimate], step)} to about {rounded(mended[place], step)}"
        )
    elif place := _foremost(dataset, moves / sds, MOVED):
        label = dataset["estimate"].values[place[1]]
        yield f"mending {place[0] + 1} may move {label} a little, within the Monte Carlo error"
    elif np.isfinite(mended).any():
        numbers = " or ".join(map(str, 1 + np.flatnonzero(np.isfinite(mended).any(axis=1))))
        yield f"mending {numbers} moves no parameter of the mean by more than {MOVED:g} sd"
    for number, reasons in enumerate(dataset["estimate_mended_reason"].values, 1):
        is_open = (reasons != "") & ((reasons != NOT_OF_MEAN) | (reasons == NOT_OF_MEAN).all())
        if is_open.any():
            some = dataset["estimate"].values[is_open][0] if "" in reasons else "them"
            yield f"where mending {number} moves {some} cannot be told ({reasons[is_open][0]})"
            return


def _lengths(dataset: xr.Dataset, name: str) -> Array:
    return np.asarray(np.diff(dataset[name].values)[..., 0])


def _ratios(dataset: xr.Dataset, name: str) -> Array:
    fitted = _lengths(dataset, "estimate_posterior_interval")
    return np.asarray(_lengths(dataset, name) / np.where(fitted > 0, fitted, np.nan))


def _widths(dataset: xr.Dataset) -> list[str]:
    if reason := max(np.ravel(dataset["estimate_robust_reason"]).tolist()):
        return [f"how wide their intervals should be cannot be told ({reason})"]
    ratios = _ratios(dataset, "estimate_robust_interval")
    if not (place := _foremost(dataset, ratios, WIDER)):
        return []
    one = dataset.isel(estimate=place[-1])
    label, ratio = one["estimate"].item(), rounded(ratios[place])
    text = f"the interval of {label} should be {ratio} times as wide"
    if (ratios >= WIDER).reshape(-1, ratios.shape[-1]).any(axis=0).sum() > 1:
        text = f"intervals should be wider, that of {label} {ratio} times as wide"
    return [text, *(() if is_stacked(dataset) else _pull(one))]


def _pull(one: xr.Dataset) -> Iterator[str]:
    """An observation that stands out from all the others together."""
    squares = np.square(one["estimate_influence"].values.astype(float))
    if squares.max() > max(squares.sum() / 2, (PULLS * float(one["estimate_sd"])) ** 2):
        yield f"observation {one['estimate_most_influential'].item()} pulls it most"


def _rivals(dataset: xr.Dataset) -> Iterator[str]:
    own = _lengths(dataset, "estimate_robust_interval")
    has_rival = dataset["estimate_rival_interval"].notnull().any(["vertex", "bound"]).values
    ratios = has_rival * _lengths(dataset, "estimate_interval") / np.where(own > 0, own, np.nan)
    if place := _foremost(dataset, ratios, WIDER):
        low, high = dataset["estimate_interval"].values[place]
        ends = " to ".join(rounded(end, high - low) for end in (low, high))
        yield f"with its rivals, {dataset['estimate'].values[place]} may be from {ends}"


def _of_groups(dataset: xr.Dataset) -> list[str]:
    reasons = set(np.ravel(dataset["estimate_mended_reason"]).tolist()) - {""}
    untold = ["where the groups' mends move them cannot be told"] * bool(reasons)
    return [*untold, *_widths(dataset)]
