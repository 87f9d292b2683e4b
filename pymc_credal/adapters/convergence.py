"""Whether a fit's draws can be taken for its posterior: R-hat, divergences and their origin."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from pymc_credal.adapters.chunks import thin
from pymc_credal.adapters.fits import Groups
from pymc_credal.adapters.selection import coords_items, select_coords
from pymc_credal.backend.records import Array, Caveat
from pymc_credal.backend.scores import mid_ranks
from pymc_credal.errors import InputError

MAX_SCALARS = 256  # keeps the cost to a fraction of a second
MAX_DRAWS = 1_000  # of each chain; thinning leaves differences between chains as they are
#: Past these, the draws may be of another distribution than the posterior.
MAX_R_HAT, MAX_DIVERGENT = 1.05, 0.01
_SAMPLED = ("posterior", "sample_stats")
_RECORDS = {"sampling_time", "tuning_steps"}
#: Groups of pymc-extras, and columns of Stan, that only an approximation has.
_APPROXIMATIONS = {"fit", "pathfinder", "lp_approx", "lp_approx__", "log_g", "log_g__"}


def r_hat_limit(n_draws: int) -> float:
    """ArviZ's 1.01, for chains of the usual 1,000 draws.

    The noise of R-hat grows as 1 / draws, and at 200 most sound fits have a scalar above 1.01.
    Shorter chains therefore get up to 1.05.
    """
    return min(max(1 + 10 / max(n_draws, 1), 1.01), MAX_R_HAT)


@dataclass(frozen=True)
class Sampling:
    """What is to be said of how a posterior was sampled."""

    caveats: tuple[Caveat, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def convergence_warnings(groups: Groups, what: str, coords: Any = None) -> list[str]:
    """A warning if the chains disagree."""
    return list(assess_sampling(groups, what, coords).warnings)


def assess_sampling(groups: Groups, what: str, coords: Any = None) -> Sampling:
    if _is_approximate(groups):
        reason = (
            f"The posterior of {what} has no record of a sampler, so it seems to be a variational "
            "or Laplace approximation, whose errors look like the model's. Check a fit by MCMC."
        )
        return Sampling((Caveat(reason),))
    posterior, stats = (_chosen_draws(groups, name, coords) for name in _SAMPLED)
    reasons, warnings, notes = [], [], []
    name, worst = _worst_r_hat(posterior, is_sampled=bool(stats) or _RECORDS & {*posterior.attrs})
    if worst > (limit := round(r_hat_limit(posterior.sizes.get("draw", 1)), 2)):
        text = (
            f'The chains of {what} have not converged: R-hat is {worst:.2f} for "{name}", above '
            f"{limit:.2f}. The result may reflect the sampler and not the model. Sample for "
            "longer, or reparameterise."
        )
        reasons += [text] * (worst > MAX_R_HAT)
        warnings += [text] * (posterior.sizes["chain"] > 1)
    if "diverging" in stats and (count := int(stats["diverging"].sum())):
        text = f"{count:,} of {stats['diverging'].size:,} transitions of {what} diverged"
        if count > MAX_DIVERGENT * stats["diverging"].size:
            reasons.append(
                f"{text}, so the result may reflect the sampler and not the model. Raise "
                "target_accept, or reparameterise."
            )
        else:
            notes.append(f"{text}, which is too few to doubt the result.")
    return Sampling(tuple(map(Caveat, reasons)), tuple(warnings), tuple(notes))


def _is_approximate(groups: Groups) -> bool:
    """Libraries mark what they return, and their samplers leave statistics and a timing too."""
    posterior, stats = (groups.get(name, xr.Dataset()) for name in _SAMPLED)
    if _APPROXIMATIONS & {*groups, *posterior.data_vars, *stats.data_vars}:
        return True
    library = str(posterior.attrs.get("inference_library", "")).lower()
    # Other libraries keep their record in sample_stats alone, which a lone posterior has lost.
    can_tell = library == "pymc" or (library == "numpyro" and "chain" not in posterior.dims)
    has_record = "sample_stats" in groups or _RECORDS & {*posterior.attrs}
    return can_tell and not has_record and len(np.unique(posterior.get("chain", 0))) == 1


def _chosen_draws(groups: Groups, group: str, coords: Any) -> xr.Dataset:
    draws = groups.get(group, xr.Dataset())
    with suppress(InputError):  # Without these labels, the draws are judged whole.
        chosen = {dim: labels for dim, labels in coords_items(coords) if dim in ("chain", "draw")}
        draws = select_coords(draws, chosen, group)
    if group == "posterior" and "chain" in draws.xindexes and draws["chain"].dims != ("chain",):
        with suppress(ValueError):  # as arviz.extract stacks them; resampled draws repeat
            draws = draws.unstack(draws["chain"].dims)
    return draws


def _worst_r_hat(posterior: xr.Dataset, is_sampled: object) -> tuple[str, float]:
    """To two decimals, as arviz.summary shows it. A lone chain is judged by its halves."""
    if posterior.sizes.get("chain", 0) < (1 if is_sampled else 2):
        return "", 1.0
    names, draws = _some_scalars(posterior) if posterior.sizes.get("draw", 0) >= 4 else ([], [])
    if not names:
        return "", 1.0
    found = r_hat(np.concatenate(draws))
    return names[found.argmax()], round(float(found.max()), 2)


def _some_scalars(posterior: xr.Dataset) -> tuple[list[str], list[Array]]:
    """Each scalar's variable, and (scalar, chain, draw) arrays. Small variables come first."""
    variables = [
        (str(name), variable)
        for name, variable in posterior.data_vars.variables.items()
        if {"chain", "draw"} <= set(variable.dims)
        and variable.dtype.kind in "biuf"
        and variable.size
    ]
    variables = sorted(variables, key=lambda item: item[1].size)[:MAX_SCALARS]
    names: list[str] = []
    draws = []
    for done, (name, variable) in enumerate(variables):
        share = (MAX_SCALARS - len(names)) // (len(variables) - done)
        others = [str(dim) for dim in variable.dims if dim not in ("chain", "draw")]
        few = variable.isel(thin(variable, others, share) | thin(variable, ["draw"], MAX_DRAWS))
        values = few.to_numpy().transpose(few.get_axis_num([*others, "chain", "draw"]))
        draws.append(values.reshape(math.prod(values.shape[:-2]), *values.shape[-2:]))
        names += [name] * len(draws[-1])
    return names, draws


def r_hat(draws: Array) -> Array:
    """For (scalar, chain, draw), the rank-normalised split R-hat of Vehtari et al. (2021).

    It is what `arviz.rhat` gives one scalar at a time, and 1 for a constant.
    """
    half = draws.shape[2] // 2
    halves = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1, dtype=np.float64)
    pooled = halves.reshape(len(draws), -1)
    with np.errstate(all="ignore"):
        folded = np.abs(pooled - np.median(pooled, axis=1, keepdims=True))
        scores = np.reshape([_normal_scores(row) for row in (*pooled, *folded)], (2, *halves.shape))
        between = scores.mean(axis=3).var(axis=2, ddof=1)
        within = scores.var(axis=3, ddof=1).mean(axis=2)
        found = np.sqrt(between / within + 1 - 1 / half)
    unknown = np.isnan(found) | np.isnan(pooled).any(axis=1)
    return np.asarray(np.where(unknown, 1, found).max(axis=0))


def _normal_scores(values: Array) -> Array:
    """Blom's scores of the average ranks."""
    count = len(values)
    return np.asarray(ndtri((count * mid_ranks(values) + 1 / 8) / (count + 1 / 4)))
