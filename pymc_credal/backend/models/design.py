"""The views of a model check: which features of which scores are crossed with which context."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.contexts import Context
from pymc_credal.backend.models import scores
from pymc_credal.backend.records import Array, View
from pymc_credal.backend.views import Views

RAW = -1  # the channel of the outcome's own values
POOLED = -2  # ranks among the draws of all models, when they are too many to take one by one
MAX_REFERENCES = 4
N_PROJECTIONS = 6
RESOLUTION = 1e-5


@dataclass(frozen=True)
class Channel:
    """One scalar series of codes: an outcome or a projection, ranked against a reference."""

    series: int  # an outcome's position; later positions are projections of all outcomes
    reference: int  # a model's position, RAW or POOLED
    basis: int | None  # the context basis that it is crossed with
    studentised: bool = False  # residuals in standard deviations, in place of ranks


@dataclass(frozen=True)
class Design:
    """A channel's sums are its plain features, then the crossed ones; views pick among all sums."""

    channels: tuple[Channel, ...]
    bases: tuple[Array, ...]  # (observation, context feature)
    picks: Array  # (feature,): positions among the channels' sums
    views: Views
    references: Array  # (view,)
    #: (view,): how far random effects may move a view's mean, relative to a plain view.
    sensitivities: Array
    n_sums: int


def projections(n_outcomes: int, rng: np.random.Generator) -> Array:
    """(projection, outcome) directions along which dependence between outcomes shows."""
    if n_outcomes > 3:
        return np.vstack([np.ones(n_outcomes), rng.normal(size=(N_PROJECTIONS - 1, n_outcomes))])
    axes = np.eye(n_outcomes)
    pairs = itertools.combinations(axes, 2)
    return np.array([a + sign * b for a, b in pairs for sign in (1, -1)]).reshape(-1, n_outcomes)


def design_views(
    outcomes: Sequence[str],
    n_joint: int,
    n_models: int,
    contexts: Sequence[Sequence[Context]],
    *,
    fitted_to_data: bool,
    ranked: bool,
    studentised: bool,
) -> Design:
    """Lay out all views, given each outcome's contexts. Unless `ranked`, only raw values serve."""
    references = [POOLED] if n_models > MAX_REFERENCES else list(range(n_models))
    # A fit absorbs location, spread and straight lines, so little of the level is spent on them.
    absorbed = 0.3 if fitted_to_data else 1.0
    plain = [
        ("location", scores.LOCATION, absorbed),
        ("spread", scores.SPREAD, absorbed),
        ("skew", scores.SKEW, 1.0),
        ("tails", scores.TAILS, 0.5),
        ("shape", scores.SHAPE, 0.7),
    ]
    builder = _Builder()
    for series, outcome in enumerate(outcomes):
        owner = outcome if len(outcomes) > 1 else ""
        basis = builder.add_basis(contexts[series])
        builder.open(Channel(series, RAW, None if ranked else basis))
        builder.plain(View("raw values", "", owner, 0.5), scores.WHOLE)
        for reference in references if ranked else [RAW]:
            if ranked:
                builder.open(Channel(series, reference, basis))
            for name, columns, prior in plain if ranked else plain[:2]:
                builder.plain(View(name, "", owner, prior), columns)
            builder.crossed(owner, contexts[series], absorbed)
            if studentised:
                builder.open(Channel(series, reference, None, studentised=True))
                builder.plain(View("outliers", "", owner), scores.OUTLIERS)
    for series, reference in itertools.product(range(n_joint), references if ranked else [POOLED]):
        builder.open(Channel(len(outcomes) + series, reference, None))
        for _, columns, prior in plain if ranked else []:
            builder.plain(View("dependence", share=prior / 2), columns)
    return builder.finish()


class _Builder:
    def __init__(self) -> None:
        self.channels: list[Channel] = []
        self.bases: list[Array] = []
        self.views: list[tuple[View, Array, float, int, float]] = []
        self.start = self.end = 0

    def add_basis(self, contexts: Sequence[Context]) -> int | None:
        if not contexts:
            return None
        self.bases.append(np.hstack([basis for one in contexts for basis in _parts(one)]))
        return len(self.bases) - 1

    def open(self, channel: Channel) -> None:
        width = 0 if channel.basis is None else self.bases[channel.basis].shape[1]
        self.channels.append(channel)
        self.start = self.end
        self.end += scores.feature_table().shape[1] + scores.N_CROSSED * width

    def plain(
        self, view: View, columns: Sequence[int], spread: float = 1.0, sensitivity: float = 1.0
    ) -> None:
        picks = self.start + np.asarray(columns)
        reference = self.channels[-1].reference
        self.views.append((view, picks, spread, reference, sensitivity * (reference != RAW)))

    def crossed(self, owner: str, contexts: Sequence[Context], absorbed: float) -> None:
        first = 0
        for one in contexts:
            ends = first + np.cumsum([part.shape[1] for part in _parts(one)])
            trend, detail = np.arange(first, ends[0]), np.arange(ends[0], ends[1])
            smooth = detail if one.smooth is one.detail else np.arange(ends[1], ends[2])
            first = int(ends[-1])
            for name, rows, basis, columns, prior in [
                ("trend", trend, one.trend, scores.LOCATION, absorbed),
                ("mean", detail, one.detail, scores.LOCATION, 1.0),
                ("spread", smooth, one.smooth, scores.SPREAD, 1.0),
                ("shape", smooth, one.smooth, scores.COARSE, 0.3),
            ]:
                if len(rows):
                    offsets = scores.feature_table().shape[1] + scores.N_CROSSED * rows
                    spectrum = np.linalg.eigvalsh(basis.T @ basis / len(basis))
                    spread = float(np.linalg.norm(spectrum))
                    # Leverage may vary along a context, and it acts mostly on the spread.
                    sensitivity = np.sqrt(spectrum[-1]) * (4 if name in ("spread", "shape") else 1)
                    picks = np.add.outer(offsets, columns).ravel().tolist()
                    self.plain(View(name, one.name, owner, prior), picks, spread, sensitivity)

    def finish(self) -> Design:
        records, picks, spreads, references, sensitivities = zip(*self.views, strict=True)
        views = Views.side_by_side(records, list(map(len, picks)), np.array(spreads), RESOLUTION)
        return Design(
            tuple(self.channels),
            tuple(self.bases),
            np.concatenate(picks),
            views,
            np.array(references),
            np.array(sensitivities),
            self.end,
        )


def _parts(context: Context) -> list[Array]:
    same = context.smooth is context.detail
    return [context.trend, context.detail] + ([] if same else [context.smooth])
