"""Fit one model under a family of priors."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pymc_credal.adapters.fitting import build_all, fit_all
from pymc_credal.errors import InputError

_RESERVED = ("model", "return_inferencedata")


def fit_priors(
    build_model: Callable[..., Any],
    priors: Mapping[str, Mapping[str, Any]],
    *,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    **sample_kwargs: Any,
) -> dict[str, Any]:
    """Fit a model once for each prior, ready for `check_model` and `CredalSet.from_draws`.

    Parameters
    ----------
    build_model : callable
        Returns a new `pymc.Model` with observed data, or `bambi.Model`, given one prior's keyword
        arguments.
    priors : dict of dict
        The keyword arguments of `build_model`, by the prior's name.
    random_seed : int or Generator, optional
        Each fit gets seeds of its own, derived from this one.
    progressbar : bool
        Whether to show one bar over all the fits.
    **sample_kwargs
        Passed to `pymc.sample`, or to Bambi's ``Model.fit``.

    Returns
    -------
    dict
        The fits by name, each with the groups ``posterior``, ``posterior_predictive``,
        ``log_likelihood``, ``log_prior``, ``prior`` and ``prior_predictive``.

    Examples
    --------
    >>> import pymc as pm, pymc_credal as pc
    >>> def build_model(sd):
    ...     with pm.Model() as model:
    ...         pm.Normal("y", pm.Normal("mu", 0, sd), 1, observed=[1.2, 0.4, 2.1, 1.5, 0.9])
    ...     return model
    >>> priors = {"wide": {"sd": 10}, "tight": {"sd": 0.1}}
    >>> fits = pc.fit_priors(
    ...     build_model, priors, draws=100, tune=100, cores=1, random_seed=1, progressbar=False
    ... )
    >>> pc.CredalSet.from_draws(fits).expectation().upper_vertex.item()
    'wide'
    """
    for name in (name for name in _RESERVED if name in sample_kwargs):
        raise InputError(f"{name}= is set by fit_priors itself. Leave it out.")
    try:
        rng = np.random.default_rng(random_seed)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"random_seed={random_seed!r} must be an integer from 0, a Generator or None."
        ) from error
    models = build_all(build_model, priors)
    return fit_all(models, rng, progressbar, sample_kwargs)
