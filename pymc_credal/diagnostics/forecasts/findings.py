"""A forecast's faults in words: which rate is off, where, and by how much."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import betainc, ndtr, rel_entr

from pymc_credal.backend.forecasts.betting import REFUTATION
from pymc_credal.backend.records import FITTED, Array, Covariate
from pymc_credal.diagnostics.findings import Finding
from pymc_credal.diagnostics.forecasts import reliability
from pymc_credal.diagnostics.forecasts.events import Event, Words, distinct
from pymc_credal.wording import extent, missed_along, percent, percentage_points

#: Numbers of bins. Thirds show a broad drift, and tenths a narrow one.
RESOLUTIONS = (3, reliability.N_BINS)
#: One fault trips many rates. Those with less than this share of its log ratio are side effects.
MIN_SHARE = 0.6
#: The worst of many rates outdoes the plain one behind it, so it counts for this much only.
VAGUE = 1 / 3


@dataclass(frozen=True)
class Topic:
    """Where a fault is sought. Each topic gives one finding: its rate that strays most."""

    name: str
    subject: str  # what follows "an error"
    rank: float = 1.0  # times its log ratio. Below 1, a plainer fault of like strength comes first
    can_be_side_effect: bool = True
    covariate: Covariate | None = field(default=None, compare=False)  # that it runs along


CONFIDENCE = Topic("confidence", "in the top label's chance")
CLASS_RATES = Topic("class rates", "in a class's rate")
CURVE = Topic("reliability curve", "in a third of the curve", rank=VAGUE)
ZEROS = Topic("zero chances", "at a chance of 0", can_be_side_effect=False)
LOCATION = Topic("location", "at the central quantile")
COVERAGE = Topic("coverage", "in coverage")
SHAPE = Topic("shape", "at some quantile", rank=VAGUE)


@dataclass(frozen=True)
class RateFault:
    topic: Topic
    words: Words
    place: str  # among which cases, if not all
    count: int
    observed: float
    lower: float
    upper: float
    p_value: float  # adjusted within the topic
    log_ratio: float  # of the likelihoods, against the nearest rate that is allowed
    unseen: float  # the largest error in the topic that the data leave possible

    @property
    def direction(self) -> int:
        return int(self.observed > self.upper) - int(self.observed < self.lower)

    @property
    def name(self) -> str:
        return self.topic.name if self.place or self.topic is SHAPE else self._fault

    @property
    def claim(self) -> str:
        """In the model check's words, where it would find the same fault."""
        if (along := self.topic.covariate) is not None:
            title = missed_along(along.name, along.levels is not None, self.words.of_spread)
            return f"{title}:{self.place}, {self.size}"
        title = self.words.titles[self.direction > 0] if self.words.titles else self._fault
        return f"{title}{self.place}: {self.size}"

    @property
    def size(self) -> str:
        cases = f"those {self.count:,} cases" if self.place else "cases"
        expected = f"{percent(self.lower)} to {percent(self.upper)}" if self.upper else "none"
        return f"{self.words.happens} in {percent(self.observed)} of {cases} ({expected} expected)"

    @property
    def _fault(self) -> str:
        return self.words.often if self.direction > 0 else self.words.seldom


@dataclass(frozen=True)
class _Split:
    """An event, counted in bins of the cases."""

    event: Event
    bins: Array
    n_bins: int
    place: Callable[[Array], str]  # words for the cases of one bin, from their mask


@dataclass(frozen=True)
class FaultSearch:
    """Looks for faults, given what the null allows."""

    tally: reliability.Tally
    covariates: Sequence[Covariate]
    tolerance: float
    by_bounds: bool = False  # whether a rate may lie anywhere within its event's bounds

    def of_classes(self, events: Sequence[Event], impossible: Event) -> list[RateFault]:
        """`events` are a mixture's `class_events`."""
        shown = reliability.curve_places(self.tally.overall(events[1:]))
        curves = (
            _Split(event, reliability.chance_bins(event.predicted, n), n, partial(_given, event))
            for n in RESOLUTIONS
            for event in (events[1 + place] for place in shown)
        )
        kept = distinct(events)
        faults = [self._overall(CONFIDENCE, [kept[-1]])] if kept[-1] is events[0] else []
        faults.append(self._overall(CLASS_RATES, [one for one in kept if one is not events[0]]))
        faults += [*self._along(kept), self._worst(CURVE, curves)]
        return faults + ([self._overall(ZEROS, [impossible])] if impossible.happened.any() else [])

    def of_numbers(self, by_quantile: Sequence[Event], central: Sequence[Event]) -> list[RateFault]:
        pairs = zip((LOCATION, COVERAGE), central, strict=False)  # One level has no interval.
        faults = [self._overall(topic, [event]) for topic, event in pairs][::-1]
        return [*faults, *self._along(central), self._overall(SHAPE, by_quantile)]

    def _overall(self, topic: Topic, events: Sequence[Event]) -> RateFault:
        everyone = np.zeros(len(events[0].predicted), int)
        return self._worst(topic, (_Split(event, everyone, 1, lambda _: "") for event in events))

    def _along(self, events: Sequence[Event]) -> Iterator[RateFault]:
        for covariate in self.covariates[: reliability.N_COVARIATES]:
            name, counts = covariate.name, RESOLUTIONS[: 1 if covariate.levels else None]
            name = f"the {name}" if name == FITTED else name
            along = replace(covariate, name=name)
            topic = Topic(f"error by {covariate.name}", f"along {name}", 1, False, along)
            splits = (
                _Split(event, *bins, partial(_among, name, covariate))
                for bins in (reliability.covariate_bins(covariate, n) for n in counts)
                for event in events
            )
            fault = self._worst(topic, splits, beyond_overall=True)
            # These covariates were chosen from all.
            chosen_from = max(len(self.covariates) / reliability.N_COVARIATES, 1)
            yield replace(fault, p_value=fault.p_value * chosen_from)

    def _worst(
        self, topic: Topic, splits: Iterable[_Split], beyond_overall: bool = False
    ) -> RateFault:
        """The rate that strays most, with Bonferroni's adjustment for all that were looked at."""
        found = [(self._worst_bin(topic, split, beyond_overall), split.n_bins) for split in splits]
        worst = min((fault for fault, _ in found), key=lambda one: (one.p_value, -one.log_ratio))
        coarsest = min(n_bins for _, n_bins in found)
        unseen = max(fault.unseen for fault, n_bins in found if n_bins == coarsest)
        return replace(worst, p_value=worst.p_value * len(found), unseen=unseen)

    def _worst_bin(self, topic: Topic, split: _Split, beyond_overall: bool) -> RateFault:
        moments = self.tally.moments(split.event, split.bins, split.n_bins)
        filled = np.flatnonzero(moments[0])
        count, predicted, observed, least, most, trials = moments[:, filled]
        if not self.by_bounds:
            least = most = predicted
        least, most = (1 - self.tolerance) * least, (1 - self.tolerance) * most + self.tolerance
        # Unequal chances lessen the noise, but only chances that are known can be counted on.
        trials = np.where(most - least > 1e-9, np.minimum(trials, count), trials)
        nearest = np.clip(observed, least, most)
        p_values, log_ratio = _binomial_test(observed, nearest, trials)
        if beyond_overall:
            p_values = np.maximum(p_values, _beyond_overall(observed, nearest, count, trials))
        lower, upper = self.tally.null_range(least, most, trials)
        noise = np.maximum(least - lower, upper - most) + 1 / trials
        allowed = np.maximum(predicted - least, most - predicted)
        unseen = min((np.maximum(np.abs(observed - predicted), allowed) + noise).max(), 1)
        at = np.lexsort([-log_ratio, p_values])[0]
        columns = observed, lower, upper, p_values * len(filled), log_ratio
        seen, low, high, p_value, strength = (float(column[at]) for column in columns)
        place, words = split.place(split.bins == filled[at]), split.event.words
        return RateFault(
            topic, words, place, int(count[at]), seen, low, high, p_value, strength, unseen
        )


def _binomial_test(observed: Array, chance: Array, trials: Array) -> tuple[Array, Array]:
    """Two-sided p-values, and log likelihood ratios, which tell apart those that underflow."""
    floor = np.exp(-REFUTATION) / trials  # An impossible event counts as it does in the bets.
    chance, hits = np.clip(chance, floor, 1 - floor), observed * trials
    above = np.where(hits > 0, betainc(hits, trials - hits + 1, chance), 1)
    below = np.where(hits < trials, betainc(trials - hits, hits + 1, 1 - chance), 1)
    log_ratio = trials * (rel_entr(observed, chance) + rel_entr(1 - observed, 1 - chance))
    return np.minimum(2 * np.minimum(above, below), 1), log_ratio


def _beyond_overall(observed: Array, chance: Array, count: Array, trials: Array) -> Array:
    """P-values for a bin to be worse than the whole, so that no covariate is blamed for that."""
    errors, shares = observed - chance, count / count.sum()
    excess = np.sign(errors) * (errors - shares @ errors)
    own = np.maximum(chance * (1 - chance), observed * (1 - observed)) / trials
    variance = (1 - 2 * shares) * own + np.square(shares) @ own
    p_values: Array = np.minimum(2 * ndtr(-excess / np.sqrt(np.maximum(variance, 1e-30))), 1)
    return p_values


def _given(event: Event, cases: Array) -> str:
    return f" where its chance is {extent(event.predicted[cases], 2)}"


def _among(name: str, covariate: Covariate, cases: Array) -> str:
    values = covariate.values[cases]
    if covariate.levels:
        return f" where {name} is {covariate.levels[values[0]]}"
    # Dates and ordered categories have become numbers, which only the percentiles explain.
    start = 100 * np.mean(covariate.values < values.min())
    ranks = f"percentiles {start:.0f} to {start + 100 * cases.mean():.0f}"
    return f" where {name} is {extent(values, 3)} ({ranks})"


def leading(faults: Sequence[RateFault], p_value: float, alpha: float) -> list[RateFault]:
    """The faults to name, the strongest first and without their side effects.

    If the test rejects, at `p_value`, though no rate is clearly off, the likeliest one is named.
    """
    clear = [one for one in faults if one.direction and one.p_value * len(faults) <= alpha]
    if not clear and p_value <= alpha:
        return sorted((one for one in faults if one.direction), key=lambda one: one.p_value)[:1]

    def strength(fault: RateFault) -> float:
        return fault.topic.rank * fault.log_ratio

    least = MIN_SHARE * max((strength(one) for one in clear if one.topic is not ZEROS), default=0)
    kept = [one for one in clear if not one.topic.can_be_side_effect or strength(one) >= least]
    return sorted(kept, key=strength, reverse=True)


def forecast_findings(faults: Sequence[RateFault], p_value: float, alpha: float) -> list[Finding]:
    """The faults that are named, and then the topics where none is clear."""
    named = leading(faults, p_value, alpha)
    # A rate that strays beside a named fault is its side effect, and is left out.
    unclear = [one for one in faults if one not in named and not (named and one.direction)]
    findings = []
    for fault in [*named, *unclear]:
        adjusted = min(fault.p_value * len(faults), 1)
        if fault in named:
            label, direction, text = fault.name, fault.direction, fault.claim
            if adjusted > alpha:  # It is only the likeliest cause, and takes the test's p-value.
                adjusted, text = p_value, f"probably {text}"
            text = f"{text[0].upper()}{text[1:]}."
        else:
            label, direction = fault.topic.name, 0
            text = f"Nothing clear{fault.place}: {fault.size}."
        findings.append(
            Finding(
                label=label,
                text=text,
                observed=fault.observed,
                lower=fault.lower,
                upper=fault.upper,
                direction=direction,
                # One mixture's fault is evidence against the null only as far as all are rejected.
                p_value=max(adjusted, p_value),
                unseen=f"an error of {percentage_points(fault.unseen)} {fault.topic.subject}",
            )
        )
    return findings
