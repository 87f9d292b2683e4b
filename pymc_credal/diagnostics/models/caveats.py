"""When the verdict of a model check does not speak of the model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.models.check import MixtureTest, ModelCheck
from pymc_credal.backend.models.regimes import HIGH_K, psis_works
from pymc_credal.backend.records import Caveat

GIVE_LIKELIHOOD = "Pass model=, or add one (in PyMC, with pm.compute_log_likelihood)."
GIVE_NEW_DATA = (
    'For a full check, pass one fit with model=, or held-out data with group="predictions".'
)


def verdict_caveats(
    labelled: LabelledPredictive, check: ModelCheck, p_value: float, loo: bool | None
) -> tuple[Caveat, ...]:
    """A rejection needs every model to have been checked soundly, and a pass only one."""
    verdict, alpha = check.verdict, check.options.alpha
    of_rejection = [one for own in labelled.caveats for one in own if one.of_rejection]
    if p_value <= alpha:
        of_rejection += [
            one for model in check.regimes for one in _rejection_caveats(labelled, check, model)
        ]
    # After adjustment over groups, the deciding test may pass with a p-value below alpha.
    passing = [t for t in check.tests if t.verdict.p_value > min(alpha, verdict.p_value - 1e-12)]
    of_pass = min((list(_pass_caveats(labelled, check, test, loo)) for test in passing), key=len)
    return (
        *(replace(one, of_pass=False) for one in of_rejection),
        *(replace(one, of_rejection=False) for one in of_pass),
    )


def _rejection_caveats(
    labelled: LabelledPredictive, check: ModelCheck, model: int
) -> Iterator[Caveat]:
    """Signs that a rejection is of the inputs and not of the model."""
    origin = labelled.origins[model]
    if origin in ("held out", "confirmed"):
        return
    found, what = check.closeness(model), _draws_of(labelled, model)
    if found.is_unrelated:
        remedy = "Pass the model with the data that it was fitted to."
        if origin != "model":
            remedy = "Pass model=; or, if they predict new rows, those rows' data with observed=."
        yield Caveat(f"{what} are unrelated to the data, as if for other rows. {remedy}")
    elif origin == "bare" and found.is_too_close:
        yield Caveat(
            f"{what} lie nearer to the data than to each other, as they do if a model with many "
            "parameters was fitted to these data. Pass the fit itself. If the data are held out, "
            "the findings stand."
        )
    elif check.regimes[model].rule == "undone" and found.is_too_close and found.follows_data:
        yield Caveat(
            f"{what} follow the data more closely than the parameters in the posterior could. "
            "Keep all parameters in the fit, group effects too, or add a log likelihood."
        )


def _draws_of(labelled: LabelledPredictive, model: int) -> str:
    return f'The draws of "{labelled.models[model]}"' if labelled.models[1:] else "The draws"


def _pass_caveats(
    labelled: LabelledPredictive, check: ModelCheck, test: MixtureTest, loo: bool | None
) -> Iterator[Caveat]:
    """Why one mixture's pass may mean nothing."""
    members = np.flatnonzero(test.verdict.weights).tolist()
    yield from (one for model in members for one in labelled.caveats[model] if one.of_pass)
    if test.regime.rule == "limited":
        limited = (model for model in members if check.regimes[model].rule == "limited")
        model = next(limited, members[0])
        owner = f' of "{labelled.models[model]}"' if labelled.models[1:] else ""
        yield Caveat(f"The check{owner} could see little, since {_why_limited(check, model, loo)}")


def _why_limited(check: ModelCheck, model: int, loo: bool | None) -> str:
    """The cause, and the way out."""
    influence, n_rows = check.data.influences[model], len(check.observed)
    if check.assessment(model).hides_parameters:
        return (
            "the draws rest on more parameters than the posterior holds. Keep all of them in the "
            "fit, group effects too, and pass model= or add a log likelihood."
        )
    many = f"the fit has about {influence.n_parameters:,.0f} parameters for {n_rows:,} observations"
    if np.isinf(influence.n_parameters):
        many = "the fit has no posterior to count its parameters by"
    if influence.whole or psis_works(influence):
        cause = f"its observations depend on each other within a draw. {GIVE_NEW_DATA}"
    elif influence.pareto_k is not None:
        count = np.sum(influence.pareto_k > HIGH_K)
        cause = f"Pareto k is above {HIGH_K} for {count:,} of them. {GIVE_NEW_DATA}"
    elif loo is False:
        cause = "loo=False. Leave loo out, and give the fit a log likelihood."
    else:
        cause = f"it has no pointwise log likelihood for these draws. {GIVE_LIKELIHOOD}"
    return f"{many}, and {cause}"
