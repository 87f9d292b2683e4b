"""Test the calibration of a credal predictor."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal

from pymc_credal.adapters.arguments import Seed, check_choice, independence_setting, make_options
from pymc_credal.adapters.forecasts.read import LabelledForecasts, read_forecasts, with_found_units
from pymc_credal.adapters.groups import split_groups
from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.forecasts.dependence import FoundUnits
from pymc_credal.backend.forecasts.records import Draws, Forecasts, Quantiles
from pymc_credal.backend.forecasts.run import run_calibration
from pymc_credal.backend.options import Options
from pymc_credal.diagnostics.diagnosis import Diagnosis
from pymc_credal.diagnostics.forecasts.explain import explain_calibration
from pymc_credal.diagnostics.models.explain import settings_of
from pymc_credal.errors import InputError
from pymc_credal.faults.catalogue import VIEW_KINDS
from pymc_credal.limits import MIN_POINTS, check_minimum
from pymc_credal.results.build import Header, finish
from pymc_credal.results.groups import finish_groups
from pymc_credal.results.result import CredalResult

NULLS = {
    "constant": "some fixed mixture of the members is calibrated",
    "adaptive": "in each case, the true distribution is a mixture of the members' predictions",
}
#: By kind and weights, where the forecasts are not whole distributions.
OTHER_NULLS = {
    ("interval", "adaptive"): "in each case, the true probabilities lie within the bounds",
    ("quantile", "constant"): "some fixed average of the members' quantiles is calibrated",
    ("quantile", "adaptive"): "in each case, each true quantile lies within those of the members",
}


def calibration_test(
    probabilities: Any,
    labels: Any,
    *,
    weights: Literal["constant", "adaptive"] = "constant",
    given: Any = None,
    by: Any = None,
    unit: Any = None,
    independent: bool | None = None,
    classes: Sequence[Any] | None = None,
    kind: Literal["classification", "regression", "interval", "quantile"] | None = None,
    levels: Any = None,
    var_names: str | None = None,
    group: str | None = None,
    member_dims: str | Sequence[str] | None = None,
    alpha: float = 0.05,
    n_resamples: int = 999,
    tolerance: float = 0.0,
    nan_policy: Literal["raise", "omit"] = "raise",
    random_seed: Seed = None,
    progressbar: bool = True,
) -> CredalResult:
    """Test whether an ensemble's set of predictions is calibrated, on held-out cases.

    Parameters
    ----------
    probabilities : array, DataArray, fit, or a dict or list of members
        Class probabilities shaped (case, member, class), each member's ``predict_proba`` output,
        or a fit's draws of class probabilities. For regression, draws shaped (case, member,
        draw), or each member's (draw, case) draws or fit, or ``{"mean": ..., "sd": ...}``. For
        intervals, ``{"lower": ..., "upper": ...}``, each (case, class). For quantiles, (case,
        member, level).
    labels : array or Series
        What came true: integers, strings or booleans, or the outcomes of a regression.
    weights : {"constant", "adaptive"}
        The null. ``"constant"``: some fixed mixture of the members is calibrated. ``"adaptive"``:
        the truth lies in each case's set. Neither implies the other.
    given : str, list, dict, array, Series or DataFrame, optional
        Covariates or subgroups within which calibration must hold too.
    by : str or array, optional
        Each of its values gets a test of its own, adjusted by Holm's method.
    unit : str or array, optional
        A label for each case, such as the patient. Cases that share one may depend on each other.
    independent : bool, optional
        With no `unit`, runs of neighbours whose errors are alike, and copies of a case, are read
        as units. True declares the cases independent, and False asks for such runs.
    classes : sequence, optional
        The label of each column, such as scikit-learn's ``classes_``.
    kind : {"classification", "regression", "interval", "quantile"}, optional
        Needed for intervals and quantiles, and where the input leaves it open.
    levels : sequence of float, optional
        The level of each quantile, unless their labels give it.
    var_names, group : str, optional
        Where a fit holds the predictions.
    member_dims : str or list, optional
        The dimensions of a DataArray that count members.
    alpha, n_resamples, random_seed, progressbar
        As in `specification_test`.
    nan_policy : {"raise", "omit"}
        Whether cases with NaN or inf are an error, or are dropped and counted.
    tolerance : float
        Widen each prediction by mixing in up to this share, below 1, of any distribution.

    Returns
    -------
    CredalResult
        ``weights`` is the mixture to ship. ``reject`` is the verdict on the set, and the
        dataset's ``even_reject`` that on the members' average, whose best ``repair`` it names.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> too_sure = {"a": np.tile([0.05, 0.95], (300, 1)), "b": np.tile([0.1, 0.9], (300, 1))}
    >>> bool(calibration_test(too_sure, rng.random(300) < 0.7, random_seed=1).reject)
    True
    """
    check_choice("weights", weights, tuple(NULLS))
    if isinstance(kind, str) and (kind, weights) == ("interval", "constant"):
        raise InputError(
            'kind="interval" gives sets with no members to mix. Pass weights="adaptive".'
        )
    if not (isinstance(tolerance, Real) and 0 <= float(tolerance) < 1):
        raise InputError(
            f"tolerance={tolerance!r:.60} cannot be used. It must be a share from 0 to below 1."
        )
    options = make_options(
        alpha=alpha,
        n_resamples=n_resamples,
        tolerance=tolerance,
        independent=independent,
        random_seed=random_seed,
        progressbar=progressbar,
    )
    declared = independence_setting(options.independent, unit)
    with read_forecasts(
        probabilities,
        labels,
        given=given,
        by=by,
        unit=unit,
        levels=levels,
        var_names=var_names,
        group=group,
        classes=classes,
        kind=kind,
        member_dims=member_dims,
        nan_policy=nan_policy,
        seed=int(options.rng("normal draws").integers(2**63)),
    ) as read:
        labelled, found = with_found_units(read, options.independent)
        settings = _settings(labelled) | {"nan_policy": nan_policy}
        null = OTHER_NULLS.get((settings["kind"], weights), NULLS[weights])
        null += f", once widened by a share {tolerance:g} of anything." if tolerance else "."
        header = Header("calibration", null, weights, options, {**settings, **declared})
        run = partial(_test_and_explain, weights == "adaptive", found)
        if labelled.by is None:
            return finish(header, run(labelled, options))
        return finish_groups(header, run, split_groups(labelled), labelled.by.name, "holm")


def _test_and_explain(
    adaptive: bool,
    found: FoundUnits | None,
    labelled: LabelledForecasts | LabelledPredictive,
    options: Options,
) -> Diagnosis:
    tested = run_calibration(_with_units(labelled), adaptive, options)
    return explain_calibration(labelled, tested, found, options)


def _with_units(labelled: LabelledForecasts | LabelledPredictive) -> Forecasts | Quantiles | Draws:
    """What the backend takes. Units are counted here, since each group of by= needs enough."""
    units = None
    if (unit := labelled.unit) is not None:
        check_minimum(count := len(unit.levels or ()), MIN_POINTS, "unit", f'unit="{unit.name}"')
        if count < len(unit.values):  # If no two cases share a unit, they are independent.
            units = unit.values
    if isinstance(labelled, LabelledPredictive):
        return Draws(labelled.data, labelled.outcomes, VIEW_KINDS, units)
    return replace(labelled.data, units=units)


def _settings(labelled: LabelledForecasts | LabelledPredictive) -> dict[str, str]:
    settings = {"given": ", ".join(covariate.name for covariate in labelled.data.covariates)}
    settings |= {"unit": labelled.unit.name} if labelled.unit else {}
    if isinstance(labelled, LabelledPredictive):
        own = {name: str(value) for name, value in settings_of(labelled).items()}
        return {"kind": "regression", **own, **settings}
    if isinstance(labelled.data, Quantiles):
        levels = ", ".join(f"{level:g}" for level in labelled.data.levels)
        return {"kind": "quantile", "levels": levels, **settings}
    return {"kind": "interval" if labelled.data.are_bounds else "classification", **settings}
