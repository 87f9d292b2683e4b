"""One fault trips many views. Which of them names it?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pymc_credal.backend.records import FITTED, Weighed

#: Evidence, about -log p before adjustment, that a cause must have of its own. The null has
#: already been rejected, so it need only stand out among the few causes of that symptom.
LEAST_EVIDENCE = 3.5
#: Evidence that no symptom reaches by chance, even among hundreds of views.
PLAIN_EVIDENCE = 9.0
OF_THE_MEAN = ("trend", "bend", "link", "curve", "levels", "interaction")
OVERALL = ("spread", "skew", "tails", "shape")


@dataclass(frozen=True)
class Cause:
    explains: tuple[str, ...]  # families of views that its fault trips too
    ratio: float  # the least share of such a symptom's evidence that it then has itself
    applies: Callable[[Weighed, Weighed], bool]  # to a view and the symptom
    preference: float = 1.0  # a factor on its evidence, against other causes


def _is_excess_of_zeros(one: Weighed, symptom: Weighed) -> bool:
    return one.view.aspect == "zeros" and not one.downward


def _is_within(one: Weighed, other: Weighed) -> bool:
    return set(one.about) <= set(other.about)


CAUSES = (
    # A fit matches the overall mean, unless a prior holds it back.
    Cause(("location",), 0.0, lambda one, _: one.family == "prior"),
    # Excess zeros always overdisperse, and overdispersion adds only a few zeros.
    Cause(OVERALL, 0.2, _is_excess_of_zeros, 1.7),
    # Stray zeros lie furthest off where the mean is high.
    Cause(("spread along",), 0.5, _is_excess_of_zeros),
    Cause(OVERALL, 0.2, lambda one, _: one.view.aspect == "dispersion"),
    # Outliers widen the fitted scale, which leaves the bulk too narrow.
    Cause(("shape",), 0.4, lambda one, _: one.family == "tails" and not one.downward),
    # Groups that differ in spread look heavy-tailed together.
    Cause(
        OVERALL, 0.2, lambda one, _: (one.family, one.view.aspect) == ("spread by level", "spread")
    ),
    # The whole shape along a covariate includes its mean.
    Cause(
        ("spread along", "spread by level"),
        0.4,
        lambda one, symptom: (
            symptom.view.aspect == "shape"
            and one.family in OF_THE_MEAN
            and one.about == symptom.about
        ),
    ),
    # A wrong link bends the line as a whole, and so multiplies its covariates.
    Cause(("interaction",), 0.5, lambda one, _: one.family == "link"),
    # A field has slopes and bends along each of its axes.
    Cause(
        ("trend", "bend", "curve", "interaction"),
        0.65,
        lambda one, symptom: one.in_plane and _is_within(symptom, one),
    ),
    # Observations that share a missed level or slope are alike as neighbours.
    Cause(
        ("neighbours",),
        0.3,
        lambda one, symptom: (
            one.family in ("levels", "interaction")
            and _is_within(one, symptom)
            and len(symptom.about) > 1
            and not symptom.in_plane
        ),
    ),
)


def likely_fault(weighed: Sequence[Weighed]) -> Weighed:
    """The strongest view, unless a more specific one accounts for it."""
    strongest = max(weighed, key=lambda one: one.strength)
    outcome = strongest.view.outcome
    rivals = [one for one in weighed if one.view.outcome == outcome or one.family == "prior"]
    fault = _plain_cause(rivals, _subtle_cause(rivals, strongest))
    return _subtle_cause(rivals, fault) if fault.family == "location" else fault


def _subtle_cause(rivals: Sequence[Weighed], symptom: Weighed) -> Weighed:
    # Along a number with few values, neighbours share a level, so that plane is no sign of a field.
    stepped = {name for one in rivals if one.family == "levels" for name in one.about}
    rivals = [one for one in rivals if not (one.in_plane and stepped.intersection(one.about))]
    causes = [
        (cause.preference * one.evidence[0], one)
        for cause in CAUSES
        if symptom.family in cause.explains
        for one in rivals
        if cause.applies(one, symptom)
        and one.evidence[0] >= max(LEAST_EVIDENCE, cause.ratio * symptom.evidence[0])
    ]
    return max(causes, key=lambda pair: pair[0], default=(0, symptom))[1]


def _plain_cause(rivals: Sequence[Weighed], symptom: Weighed) -> Weighed:
    """A gross fault in the mean also shows in the overall shape, and makes neighbours alike.

    Those views square the residuals, so their evidence grows as the square of its own.
    """
    if symptom.family not in (*OVERALL, "neighbours") or symptom.view.aspect == "dispersion":
        return symptom
    root = max(symptom.evidence[0], 0) ** 0.5

    def least(one: Weighed) -> float:
        # Correlated noise wanders into slopes and bends, so those must account for more of it.
        may_wander = symptom.family == "neighbours" and one.family in ("trend", "bend")
        return float(max(PLAIN_EVIDENCE, (3.5 if may_wander else 2.5) * root))

    causes = [
        one
        for one in rivals
        if one.family in (*OF_THE_MEAN, "location")
        and (_is_within(one, symptom) or not symptom.about)
        and one.evidence[0] >= least(one)
    ]
    # A covariate says more than the fitted value about what to mend.
    return max(causes, key=lambda one: (one.about != (FITTED,), one.evidence[0]), default=symptom)
