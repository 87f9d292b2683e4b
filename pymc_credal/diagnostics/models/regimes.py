"""Say how each model was checked."""

from collections import defaultdict
from collections.abc import Iterator

from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.adapters.psis import pareto_k_threshold
from pymc_credal.backend.candidates import MAX_ALONE
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.models.regimes import Regime
from pymc_credal.errors import listing

ABSORBED = "What the fit absorbs, such as the overall mean, cannot show as misfit."
RULES = {
    "left out": f"Each observation was checked against its leave-one-out prediction. {ABSORBED}",
    "undone": f"The data were also used to fit, which was allowed for. {ABSORBED}",
    "limited": (
        "The check was limited to faults along covariates, in the raw values, and too much spread."
    ),
}
BARE = (
    "The draws came without their fit, so they were kept whole and checked as if the data were "
    "held out. A model with many parameters that was fitted to these data, such as a multilevel "
    "one, needs its fit: pass that instead."
)
DEPENDENT = "The observations depend on each other within a draw, so the draws were kept whole."
CENSORED = (
    "A censored observation was scored over all ranks beyond its bound. Residuals and the distance "
    "are of normal scores, and the fitted value was not checked."
)


def notes_and_warnings(
    labelled: LabelledPredictive, check: ModelCheck, loo: bool | None
) -> tuple[list[str], list[str]]:
    """A note that holds for only some of the models names them."""
    about: dict[str, list[str]] = defaultdict(list)
    warnings: list[str] = []
    for model, regime in check.regimes.items():
        for note in _notes(labelled, model, regime):
            about[note].append(labelled.models[model])
        warnings += _loo_warnings(labelled, model, regime) if loo else []
    notes = [
        note if len(names) == len(check.regimes) else f"For {listing(names, 5)}: {note}"
        for note, names in about.items()
    ]
    if (count := len(check.verdict.null)) < check.options.n_resamples:
        notes.append(f"With {count:,} whole draws, p cannot be below {1 / (count + 1):.2g}.")
    if len(labelled.models) > MAX_ALONE:
        notes.append(f"Only the {MAX_ALONE} most promising models were also tested alone.")
    return notes, warnings


def _notes(labelled: LabelledPredictive, model: int, regime: Regime) -> Iterator[str]:
    if regime.rule in RULES:
        yield RULES[regime.rule]
    if labelled.origins[model] == "bare":
        yield BARE
    if regime.whole and regime.rule == "undone":
        yield DEPENDENT
    if regime.censored:
        yield CENSORED


def _loo_warnings(labelled: LabelledPredictive, model: int, regime: Regime) -> Iterator[str]:
    """The user insisted on leaving out, and so hears of every doubt about it."""
    name, pareto_k = labelled.models[model], labelled.data.influences[model].pareto_k
    assert pareto_k is not None
    threshold = pareto_k_threshold(labelled.data.draws[model].shape[0])
    used = regime.rule == "left out"
    outcome = "Check the model on held-out data too." if used else "They were not used."
    if (high := pareto_k > threshold).any():
        yield (
            f"Pareto k is above {threshold:.2f} for {high.sum():,} of {len(high):,} observations "
            f'in model "{name}" ({listing(labelled.observations[high], 5)}), so their '
            f"leave-one-out predictions are unreliable. {outcome}"
        )
    elif not used:
        yield f'loo=True could not be followed for model "{name}". {DEPENDENT}'
