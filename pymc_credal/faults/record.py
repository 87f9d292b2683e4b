"""A kind of fault: the views that show it, the mends for it, and what is said of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pymc_credal.backend.bases import Basis
from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.records import FITTED, Array, Covariate, ViewEvidence, ViewKind
from pymc_credal.faults.fitting import Fit, Mend
from pymc_credal.faults.scores import Scores


@dataclass(frozen=True, eq=False)
class Fault:
    views: tuple[ViewKind, ...]  # the first that applies gives a finding its label
    #: Faults of one topic along the same covariates make one finding: the one that matters most.
    topic: str
    #: The forms that its mend may take. The fit so far shows where to put a step or a period.
    mends: Callable[["Site", Fit], Iterable[Mend]]
    #: None if the fitted mend does not bear the fault out.
    describe: Callable[["Mended"], "Description | None"]
    unseen: Callable[["Site"], "Unseen | None"] | None = None


@dataclass(frozen=True, eq=False)
class Subject:
    """One outcome of a model, or one series of a node."""

    name: str
    scores: Scores
    labels: Array  # (row,)
    covariates: Mapping[str, Covariate]
    rows: Array  # (row,): its place among the observations, of which it may hold a sample
    near_rows: Array  # the rows that the views' pairs count among
    directions: Sequence[Basis] = ()  # that the fit has absorbed
    has_other_terms: bool = False  # its fitted value holds more than those
    #: Whether the scores are independent and of the right spread under the model, as gains need.
    is_sound: bool = True
    kind: Literal["values", "effects", "censored"] = "values"
    leverage: float = 0.0

    @property
    def noun(self) -> str:
        return "effects" if self.kind == "effects" else "residuals"

    @property
    def unit(self) -> str:
        """What follows a size, if it is not in the outcome's own units."""
        if self.kind == "censored":
            return " sd"
        return " in probability" if self.scores.support.binary else ""

    @cached_property
    def predictor(self) -> Array:
        """The fitted value on the scale of the link, free of noise if the covariates give it."""
        values = self.scores.link.predictor(self.scores.means)
        if self.has_other_terms or not self.directions:
            return values
        design = np.column_stack(
            [np.ones(len(values)), *(b.matrix[self.rows] for b in self.directions)]
        )
        return np.asarray(design @ np.linalg.lstsq(design, values)[0])


@dataclass(frozen=True, eq=False)
class Site:
    """A kind of fault in one subject, along some covariates."""

    fault: Fault
    subject: Subject
    views: Sequence[ViewEvidence]
    p_value: float  # the smallest adjusted one among them

    @property
    def scores(self) -> Scores:
        return self.subject.scores

    @property
    def about(self) -> tuple[str, ...]:
        return self.views[0].about

    @cached_property
    def strongest(self) -> ViewEvidence:
        return max(self.views, key=lambda one: one.strength)

    @property
    def share(self) -> float:
        return sum(one.view.share for one in self.views)

    @cached_property
    def along(self) -> list[Covariate]:
        fitted = Covariate(FITTED, self.subject.predictor) if FITTED in self.about else None
        return [fitted or self.subject.covariates[name] for name in self.about]

    @property
    def x(self) -> Covariate:
        return self.along[0]

    @property
    def shown(self) -> Covariate:
        """The first covariate, as the user knows it."""
        return Covariate(FITTED, self.scores.means) if self.x.name == FITTED else self.x

    @property
    def is_held(self) -> bool:
        """Whether the model has a term in the first covariate already."""
        held = {one.about for one in self.subject.directions if one.kind != "parabola"}
        return self.x.in_model or self.about[:1] in held or self.x.name == FITTED


@dataclass(frozen=True)
class Mended:
    """A mend that has been fitted, beside all others."""

    site: Site
    mend: Mend
    fit: Fit

    @property
    def coefficients(self) -> Array:
        return self.fit.term(self.mend).coefficients

    @property
    def scatter(self) -> float:
        """The sd of the population that its coefficients come from."""
        freedom = self.fit.freedom[[one.mend for one in self.fit.terms].index(self.mend)]
        return float(np.sqrt(np.square(self.coefficients).sum() / freedom))  # MacKay (1992)

    @property
    def term(self) -> Array:
        """(row,): what it adds to its part of the model."""
        return np.asarray(self.mend.columns @ self.coefficients)

    @property
    def unit(self) -> float:
        """Takes a change in the linear predictor to one in the outcome, on average."""
        return float(self.site.scores.link.slopes.mean())


@dataclass(frozen=True)
class Show:
    """Which picture shows a fault; `diagnostics/models/pictures.py` draws each kind."""

    kind: Literal["outcome", "ranges", "mean", "spread", "share", "slopes", "lags", "map"]
    along: Sequence[Covariate] = ()
    detail: Any = None  # a step's place, the `Range` whose share it is, or the pairs of neighbours


@dataclass(frozen=True)
class Description:
    title: str  # the fault, in the field's words
    measure: str  # its size, as a clause
    mend: str  # what to change, as a noun phrase
    size: float
    show: Show
    usual: float = 0.0  # the size under the model: 0 for a difference, and 1 for a ratio


@dataclass(frozen=True)
class Unseen:
    """How a view of one number answers to a fault, and the words for a fault of some size."""

    response: float  # of the view's sum, to a size of 1
    words: Callable[[float], str]
