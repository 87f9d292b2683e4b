"""Fit mends to the scores by Newton's method, and judge them by their marginal likelihood."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.records import Array
from pymc_credal.faults.likelihood import Channel, draw_errors, log_likelihoods
from pymc_credal.faults.scores import Range, Scores

#: Besides channels: a term of the linear predictor, an effect for each row, and earlier residuals.
Part: TypeAlias = Literal["link", "row effect", "lag", "scale", "skew", "tails", "zeros"] | Range

#: Prior sds of a mend's effect on the score. One of 0.5 is typical of faults that are just seen.
WIDTHS = np.geomspace(0.03, 100, 37)
WIDTH_ODDS = -2 * np.log1p(np.square(np.log(WIDTHS / 0.5) / 2))
WIDTH_ODDS -= np.logaddexp.reduce(WIDTH_ODDS)
STEP = 1e-3  # of the finite differences
MAX_ITERATIONS, TUNED_UNTIL, CONVERGED = 40, 12, 0.02


@dataclass(frozen=True, eq=False)
class Mend:
    """A small model for the scores: coefficients with one normal prior, on some columns."""

    part: Part
    columns: Array  # (row, k)
    odds: float = 0.0  # the log prior of this one among a fault's several, such as a step's places
    detail: Any = None  # what its words need; for a lag, the (row, row) weights of earlier rows


@dataclass(frozen=True)
class Term:
    """A mend with its prior and its estimate, in units where its effect on the score is about 1."""

    mend: Mend
    unit: float  # of the coefficients
    width: float
    odds: float  # all of its log prior, that of the width included
    estimate: Array

    @classmethod
    def of(cls, mend: Mend, scores: Scores, odds: float = 0, width: float = 1) -> "Term":
        effects = (
            mend.columns * scores.sensitivities[:, None] if mend.part == "link" else mend.columns
        )
        largest = np.abs(effects).max() or 1
        size = largest * np.sqrt(np.square(effects / largest).sum(axis=1).mean()) or 1
        return cls(mend, 1 / size, width, odds + mend.odds, np.zeros(mend.columns.shape[1]))

    @property
    def coefficients(self) -> Array:
        return self.unit * self.estimate


@dataclass(frozen=True)
class Fit:
    scores: Scores
    terms: tuple[Term, ...]
    log_likelihood: float
    evidence: float  # the log marginal likelihood, plus the terms' log priors
    freedom: Array  # (term,): effective parameters

    def term(self, mend: Mend) -> Term:
        return next(one for one in self.terms if one.mend is mend)

    def promise(self, mend: Mend, odds: float) -> float:
        """About how far one more mend would raise the evidence, without fitting it."""
        model = _Model(self.scores, (*self.terms, Term.of(mend, self.scores)))
        theta, widths = model.start()
        value, gradient, curvature = model.derivatives(theta, jointly=mend.part == "zeros")
        gain = np.logaddexp.reduce(model.marginals(theta, widths, gradient, curvature) + WIDTH_ODDS)
        if mend.part == "zeros":  # At rest it has a few already, so the others have moved too.
            rest = slice(-len(model.places[-1]))
            slope = (gradient - theta / widths**2)[rest]
            step = np.linalg.solve(curvature[rest, rest] + np.diag(widths[rest] ** -2.0), slope)
            gain += value - self.log_likelihood + step @ slope / 2
        return float(gain) + odds + mend.odds

    def plus(self, mend: Mend, odds: float) -> "Fit":
        return fit_terms(self.scores, (*self.terms, Term.of(mend, self.scores, odds)), tune=True)

    def without(self, mends: Sequence[Mend]) -> "Fit":
        return fit_terms(self.scores, [one for one in self.terms if one.mend not in mends])

    @cached_property
    def channels(self) -> dict[Channel, Array]:
        model = _Model(self.scores, self.terms)
        return model.channels(model.start()[0])[0]

    @cached_property
    def residuals(self) -> Array:
        """(row,): the slope of each row's log likelihood in its mean. Wild rows count little."""
        steps = STEP * np.exp(self.channels.get("scale", 0.0)) * np.array([[1], [-1]])
        moved = {**self.channels, "mean": self.channels["mean"] + steps}
        return np.asarray(np.subtract(*log_likelihoods(self.scores, moved)) / (2 * STEP))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(data set, row) scores from the mended model. An extra zero is NaN."""
        from scipy.sparse.linalg import splu

        errors = draw_errors(self.channels, (count, len(self.scores)), rng)
        lags = [one for one in self.terms if one.mend.part == "lag"]
        if not lags:
            return np.asarray(self.channels["mean"] + errors)
        model = _Model(self.scores, [one for one in self.terms if one.mend.part != "lag"])
        carry = sum(one.estimate[0].clip(-1, 1) * one.mend.detail for one in lags)
        carried = splu(sparse.csc_array(sparse.eye_array(len(self.scores)) - carry))
        mean = model.channels(model.start()[0])[0]["mean"]
        return np.asarray(mean + carried.solve(np.nan_to_num(errors).T).T + 0 * errors)


def fit_terms(scores: Scores, terms: Sequence[Term], tune: bool = False) -> Fit:
    """The posterior mode, and Laplace's marginal. With `tune`, the last term's width is chosen."""
    model, last = _Model(scores, terms), terms[-1] if tune else None
    theta, widths = model.start()
    for iteration in range(MAX_ITERATIONS):
        value, gradient, curvature = model.derivatives(theta, jointly=iteration > 0 or not tune)
        if tune and iteration < TUNED_UNTIL:
            marginals = model.marginals(theta, widths, gradient, curvature)
            best = int((marginals + WIDTH_ODDS).argmax())
            widths[model.places[-1]] = WIDTHS[best]
            odds = terms[-1].odds + np.logaddexp.reduce(marginals + WIDTH_ODDS) - marginals[best]
            last = replace(terms[-1], width=WIDTHS[best], odds=odds)
        precision, slope = curvature + np.diag(widths**-2.0), gradient - theta / widths**2
        step = np.linalg.solve(precision, slope)
        if (
            step @ slope < 2 * CONVERGED
            or (moved := model.climb(theta, step, widths, value)) is None
        ):
            break
        theta = moved
    terms = [*terms[:-1], last] if last else terms
    terms = [replace(one, estimate=theta[at]) for one, at in zip(terms, model.places, strict=True)]
    occam = (
        np.square(theta / widths).sum() + np.linalg.slogdet(precision * np.outer(widths, widths))[1]
    )
    freedom = 1 - np.linalg.inv(precision).diagonal() / widths**2
    evidence = value - occam / 2 + sum(one.odds for one in terms)
    return Fit(
        scores, tuple(terms), value, evidence, np.array([freedom[at].sum() for at in model.places])
    )


class _Model:
    """The channels as functions of all coefficients."""

    def __init__(self, scores: Scores, terms: Sequence[Term]) -> None:
        self.scores, self.terms = scores, terms
        ends = np.cumsum([0, *(len(one.estimate) for one in terms)])
        self.places = [np.arange(*pair) for pair in itertools.pairwise(ends)]
        self.parts: dict[Part, tuple[Array, Array]] = {
            "link": (np.zeros(0, int), np.zeros((len(scores), 0)))
        }
        for one, at in zip(terms, self.places, strict=True):
            _join(self.parts, one.mend.part, at, one.unit * one.mend.columns)

    def start(self) -> tuple[Array, Array]:
        theta = np.concatenate([[], *(one.estimate for one in self.terms)])
        widths = np.repeat([float(one.width) for one in self.terms], list(map(len, self.places)))
        return theta, widths

    def channels(
        self, theta: Array
    ) -> tuple[dict[Channel, Array], dict[Channel, tuple[Array, Array]]]:
        """Their values, and for each the coefficients that it depends on, with its Jacobian."""
        values: dict[Channel, Array] = {}
        slopes: dict[Channel, tuple[Array, Array]] = {}
        for part, (at, columns) in self.parts.items():
            if part == "lag":
                continue
            linear, factor = columns @ theta[at], None
            channel: Channel = (
                "mean" if part == "link" else "scale" if part == "row effect" else part
            )
            if part == "link":
                if (widening := self.scores.growth[1]).any():
                    values["scale"] = widening * linear
                    slopes["scale"] = at, widening[:, None] * columns
                linear, factor = self._mean(linear)
            elif part == "row effect":
                linear, factor = _row_effect(linear, self.scores.sensitivities)
            values[channel] = values.get(channel, 0) + linear
            _join(slopes, channel, at, columns if factor is None else factor[:, None] * columns)
        left, (own, plain) = self.scores.centres - values["mean"], slopes["mean"]
        for one, at in zip(self.terms, self.places, strict=True):
            if one.mend.part == "lag":
                earlier, (known, jacobian) = one.mend.detail @ left, slopes["mean"]
                values["mean"] = values["mean"] + theta[at] * earlier
                jacobian = np.c_[jacobian, earlier]
                jacobian[:, : len(own)] -= theta[at] * (one.mend.detail @ plain)
                slopes["mean"] = np.r_[known, at], jacobian
        return values, slopes

    def _mean(self, predictor: Array) -> tuple[Array, Array]:
        curvatures, sensitivities = self.scores.growth[0], self.scores.sensitivities
        grown = np.expm1(np.minimum(curvatures * predictor, 20))
        return sensitivities * grown / curvatures, sensitivities * (1 + grown)

    def derivatives(self, theta: Array, jointly: bool = True) -> tuple[float, Array, Array]:
        """The log likelihood, its gradient, and a positive version of its negative Hessian.

        A row depends on a few channels alone, so differences in those serve every coefficient.
        Far from the mode, the curvature between channels misleads, and `jointly` may leave it out.
        """
        values, slopes = self.channels(theta)
        names, eye = sorted(values, key=lambda name: name != "mean"), np.eye(len(values))
        pairs = list(itertools.combinations(range(len(names)), 2)) if jointly else []
        moves = np.array([0 * eye[0], *eye, *-eye, *(eye[a] + eye[b] for a, b in pairs)])
        steps: list[Any] = [
            STEP * np.exp(np.clip(values.get("scale", 0), -30, 30)),
            *[STEP] * len(names),
        ]
        moved = {n: values[n] + moves[:, [i]] * steps[i] for i, n in enumerate(names)}
        middle, up, down, both = np.split(
            log_likelihoods(self.scores, moved), [1, 1 + len(names), 1 + 2 * len(names)]
        )
        gradient, hessian = np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        for a, name in enumerate(names):
            at, jacobian = slopes[name]
            gradient[at] += (up[a] - down[a]) / (2 * steps[a]) @ jacobian
            second = (up[a] + down[a] - 2 * middle[0]) / np.square(steps[a])
            hessian[np.ix_(at, at)] += jacobian.T * second @ jacobian
        for (a, b), joint in zip(pairs, both, strict=True):
            (rows, first), (columns, other) = slopes[names[a]], slopes[names[b]]
            second = (joint - up[a] - up[b] + middle[0]) / (steps[a] * steps[b])
            hessian[np.ix_(rows, columns)] += (block := first.T * second @ other)
            hessian[np.ix_(columns, rows)] += block.T
        sizes, axes = np.linalg.eigh(-hessian)
        sizes = np.abs(sizes) + 1e-11 * np.abs(sizes).max(initial=0)  # so that it can be inverted
        return float(middle.sum()), gradient, axes * sizes @ axes.T

    def marginals(self, theta: Array, widths: Array, gradient: Array, curvature: Array) -> Array:
        """For each of `WIDTHS`, the last term's log Bayes factor, if the likelihood is normal."""
        own, pulled = len(self.places[-1]), gradient + curvature @ theta
        others = curvature[:-own, :-own] + np.diag(widths[:-own] ** -2.0)
        taken = np.linalg.solve(others, curvature[:-own, -own:]).T
        sizes, axes = np.linalg.eigh(curvature[-own:, -own:] - taken @ curvature[:-own, -own:])
        pulls, variances = (
            (pulled[-own:] - taken @ pulled[:-own]) @ axes,
            np.square(WIDTHS)[:, None],
        )
        spread = 1 + variances * np.maximum(sizes, 0)
        return np.asarray((variances * np.square(pulls) / spread - np.log(spread)).sum(axis=1) / 2)

    def climb(self, theta: Array, step: Array, widths: Array, value: float) -> Array | None:
        """The longest of some parts of a step that raises the posterior, if any does."""
        for share in 0.3 ** np.arange(8):
            moved = theta + share * step
            gain = log_likelihoods(self.scores, self.channels(moved)[0]).sum() - value
            if gain > (np.square(moved / widths) - np.square(theta / widths)).sum() / 2:
                return np.asarray(moved)
        return None


def _row_effect(size: Array, sensitivities: Array) -> tuple[Array, Array]:
    """The log scale and its slope. An effect of sd τ for each row gives a variance of 1 + τ²k²."""
    shares = np.square(sensitivities / sensitivities.max())
    shares /= shares.mean()
    extra = np.expm1(2 * size.clip(0, 30)) * shares
    taken = 1 - np.minimum(size, 0) * shares / 2  # less than the model has, and bounded
    log_scale = np.log1p(extra) / 2 + np.minimum(size, 0) * shares / taken
    return log_scale, (shares + extra) / (1 + extra) / np.square(taken)


def _join(known: dict[Any, tuple[Array, Array]], key: Any, at: Array, columns: Array) -> None:
    if key in known:
        at, columns = np.r_[known[key][0], at], np.hstack([known[key][1], columns])
    known[key] = at, columns
