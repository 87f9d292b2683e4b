"""The records that the backend takes and returns. Adapters validate; nothing here does."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: A NumPy or a Dask array, of any real or boolean dtype, with finite values. Never written to.
Chunked: TypeAlias = Any
GIVEN = "given"
TIME_WORDS = "t|(time(stamp|step)?|date(time)?|year|quarter|month|week|day|hour|visit|period)s?"
PLACE_WORDS = "(east|north)(ing)?|lat(itude)?|lon(g|gitude)?|lng|utm|[xy]?coords?"


@dataclass(frozen=True)
class Steps:
    """Where a sample's rows lie in their Markov chains.

    A step is one (chain, draw). Steps are sorted by chain, then by draw, and so are the rows.
    """

    chain: Array  # (step,) str: the chain's label
    draw: Array  # (step,) int: the draw's label, so thinned fits still line up with whole ones
    size: Array  # (step,) int, at least 1: rows in the step; a replicate data set has many


@dataclass(frozen=True)
class Sample:
    """One vertex. With neither `steps` nor `units`, its rows are independent."""

    values: Chunked  # (row, column)
    steps: Steps | None = None
    units: Array | None = None  # (row,) int >= 0; a code means one unit in all samples of a test
    weights: Array | None = None  # (row,) that sum to 1; only with `steps` or `units`

    def __len__(self) -> int:
        return int(self.values.shape[0])


@dataclass(frozen=True)
class Covariate:
    """One known value for each observation."""

    name: str
    values: Array  # (observation,) float, or int codes into `levels`
    levels: tuple[str, ...] | None = None
    in_seconds: bool = False  # it holds durations, or dates counted from the first
    first_date: np.datetime64 | None = None
    in_model: bool = False  # the model is known to have a term in it
    source: str = GIVEN  # or where it was found
    priority: float = 0.0  # for a place among the pairs of covariates, if there are too many

    @property
    def is_regular(self) -> bool:
        """Whether its values are evenly spaced, as those of time or of a grid are."""
        steps = np.diff(np.unique(self.values / (np.abs(self.values).max() or 1)))
        return len(steps) > 1 and bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.15) > 0.6)

    @property
    def is_time(self) -> bool:
        """By its type, by its name, or by having an even step for each row."""
        if self.levels is not None or self.is_place:
            return False
        is_series = self.is_regular and len(np.unique(self.values)) == len(self.values)
        return self.in_seconds or is_series or is_named(self.name, TIME_WORDS)

    @property
    def is_place(self) -> bool:
        return is_named(self.name, PLACE_WORDS)


def is_named(name: str, words: str) -> bool:
    """Whether a name such as "visitDate" or "year_idx" holds one of these words."""
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return any(re.fullmatch(words, part.lower()) for part in parts)


@dataclass(frozen=True)
class Influence:
    """What is known of how the data have shaped one model's draws."""

    #: An upper bound on the parameters fitted to the data: 0 if the draws have not seen them.
    n_parameters: float = 0
    whole: bool = False  # each draw is known to be one data set, whose observations go together
    weights: Chunked | None = None  # (draw, observation) from PSIS, adding up to 1 over the draws
    pareto_k: Array | None = None  # (observation,)


@dataclass(frozen=True)
class Predictive:
    """Observations, each paired with its own draws from every model."""

    observed: Array  # (observation, outcome) float64; a categorical outcome holds codes from 0
    draws: tuple[Chunked, ...]  # for each model (draw, observation, outcome); counts may differ
    n_levels: tuple[int, ...]  # for each outcome: its number of categories, or 0 if it is numeric
    influences: tuple[Influence, ...]  # for each model
    covariates: tuple[Covariate, ...] = ()
    #: Dates that were not asked for, and only give neighbours.
    time_covariates: tuple[Covariate, ...] = ()
    #: (observation, outcome): 1 if the true value is at least the observed one, -1 if at most.
    censoring: Array | None = None
    statistics: Mapping[str, Callable[[Array], Any]] = field(default_factory=dict)
    #: Positions of continuous outcomes whose data, and so whose draws, are rounded to a lattice.
    rounded: frozenset[int] = frozenset()
    of_trials: frozenset[int] = frozenset()  # those that a model takes for successes in trials


@dataclass(frozen=True)
class Conditional:
    """A node at some posterior draws, beside its law given its parents in each.

    That law comes as exact `scores` or, failing those, as `references` to rank the values among.
    """

    values: Array  # (draw, 1 + replicate, row, series): the node's own, then draws from its law
    centres: Array  # (draw, 1, row, series): where the law lies
    scores: Array | None = None  # like `values`; standard normal under the law
    references: Array | None = None  # (draw, reference, row, series): further draws from the law


@dataclass(frozen=True)
class Node:
    """One random variable of a model, laid out as rows of a few series."""

    name: str
    #: Effects are a population whose shape the model claims. A prior claims only a range.
    role: Literal["observed", "effects", "prior"]
    read: Callable[[Array, int], Conditional]  # takes positions of draws, and how many replicates
    n_rows: int
    series: tuple[str, ...]
    n_references: int = 0
    upward: bool = False  # only a high score is far out
    censored: bool = False
    has_fitted: bool = False  # its centres depend on its parents alone, so views may follow them
    covariates: tuple[Covariate, ...] = ()
    time_covariates: tuple[Covariate, ...] = ()
    of_trials: bool = False
    is_sole_outcome: bool = False  # of a model check, whose views then do not name it


@dataclass(frozen=True)
class View:
    """One way to look at the data. Its name is for people; code reads the fields."""

    aspect: str  # what it looks at, such as "spread"
    context: str = ""  # what it runs along, if anything: a covariate, or the fitted value
    outcome: str = ""  # which outcome, if there are several
    share: float = field(default=1.0, compare=False)  # of the level, up to a factor

    @property
    def name(self) -> str:
        label = f"{self.aspect} by {self.context}" if self.context else self.aspect
        return f"{self.outcome}: {label}" if self.outcome else label


SUMMED = View("all views summed")
FITTED = "fitted value"


@dataclass(frozen=True)
class ViewKind:
    """Sums of one feature of the observations against each basis of one kind.

    The feature must have mean zero under any true model. Each family gets a fixed share of the
    level, and splits it among its views, so that many covariates do not drown the other faults.
    """

    aspect: str  # the first part of the view's name
    family: "Family"
    #: A kind of `Basis`; "all" for a plain sum, "pairs" for products of neighbours, and "outcomes"
    #: for a plain sum over projections of several outcomes.
    along: str
    feature: str = "score"  # as `features.py` names it
    #: What stands in for it where the fit cannot be taken out of the data, if anything.
    limited: str | None = "share"
    weight: float = 1.0  # within its family
    #: Its family when it runs along the fitted value, if that means another fault.
    fitted_family: "Family | None" = None
    downward: float = 0.5  # the part of a signed sum's weight that looks for too little of it


@dataclass(frozen=True)
class Family:
    name: str
    share: float = 1.0  # of the level, up to a factor. It moves only power


@dataclass(frozen=True)
class ViewEvidence:
    """A view of a model or a node, in one direction if it has two, and the evidence in it."""

    view: View
    kind: ViewKind
    evidence: Array  # (1 + replicate,), about -log p
    about: tuple[str, ...] = ()  # the covariates that it involves
    series: int = 0  # the position of its outcome
    downward: bool = False
    absorbed: bool = False
    claim: float = 1.0  # as in `Basis`
    basis: Array | None = None  # (observation, column), if it is a sum against one
    pairs: Array | None = None  # (2, pair) positions among the rows that have neighbours
    #: For a view of one number: the data's, and its standard error.
    number: tuple[float, float] | None = None

    @property
    def strength(self) -> float:
        """The data's evidence, less what its share of the level asks for."""
        return float(self.evidence[0] + np.log(self.view.share))


#: Views that are no sums of features.
STATISTIC = ViewKind("statistic", Family("statistics"), "statistic")
PRIOR = ViewKind("prior", Family("prior"), "furthest")
FURTHEST = ViewKind("outliers", Family("tails"), "furthest")


@dataclass(frozen=True)
class Verdict:
    """What a method concludes, before any diagnostics."""

    p_value: float
    statistic: float
    null: Array  # (replicate,): the statistic under the null; empty for an e-value
    min_p_value: float  # the smallest p-value that this run could have given
    views: tuple[View, ...]
    view_p_values: Array  # (view,), adjusted for one another
    view_statistics: Array  # (view,)
    weights: Array  # (vertex,), or (comparison, sample) for the four tests
    #: (vertex,), or (comparison,) for the four tests; empty if no vertex was tested alone.
    vertex_p_values: Array = field(default_factory=lambda: np.zeros(0))
    notes: tuple[str, ...] = ()
    weighed: tuple[
        ViewEvidence, ...
    ] = ()  # the views of a model or of nodes, to find the faults in
    tested: Array | None = None  # the mixture that the views are of, if `weights` is another


@dataclass(frozen=True)
class Caveat:
    """Why a verdict may not speak of the user's model, which makes it inconclusive."""

    reason: str  # the cause, and what to pass or do
    of_pass: bool = True
    of_rejection: bool = True


#: Named arrays with their dimensions, as xarray takes them.
Variables: TypeAlias = dict[str, tuple[tuple[str, ...], Any]]
