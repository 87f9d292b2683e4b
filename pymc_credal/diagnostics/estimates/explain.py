"""Join the widths, the moves and the rival models into one credal interval for each estimate."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pymc_credal.adapters.models.read import LabelledPredictive
from pymc_credal.backend.estimates.moves import NOISY, UntoldError
from pymc_credal.backend.estimates.records import Estimands
from pymc_credal.backend.estimates.widths import MIN_GROUPS, Width
from pymc_credal.backend.models.check import ModelCheck
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import PRIOR, Array, Covariate, Node
from pymc_credal.diagnostics.diagnosis import Diagnosis
from pymc_credal.diagnostics.estimates import dependence
from pymc_credal.diagnostics.estimates.intervals import Fitted, Moved, Widened, hull
from pymc_credal.diagnostics.estimates.mending import CENSORED, OF_LINK, Mending
from pymc_credal.diagnostics.estimates.table import NOT_OF_MEAN, estimate_variables
from pymc_credal.diagnostics.estimates.terms import covariates_of
from pymc_credal.errors import listing
from pymc_credal.faults.mending import Named

IN_DOUBT = "the posterior is in doubt"
INCONCLUSIVE = "the rejection is inconclusive"
OF_GROUP = "it is a fault of one group; check without by="
OF_MIXTURE = "it is a fault of a mixture of the models"
OF_PRIOR = "it is a fault of a prior"


@dataclass(frozen=True)
class Estimates:
    """Those of whole fits. Each group of ``by=`` adds only its own findings to them."""

    estimands: Sequence[Estimands | None]  # for each model
    covariates: dict[str, Covariate]
    by: Covariate | None
    doubts: Sequence[str]  # for each model, `IN_DOUBT` or empty
    options: Options
    are_named: bool  # so the user wants an error rather than none of them
    _fitted: dict[int, Fitted] = field(default_factory=dict)

    @classmethod
    def of(cls, labelled: LabelledPredictive, options: Options, are_named: bool) -> "Estimates":
        covariates = covariates_of(labelled.data)
        doubts = [
            IN_DOUBT * any(one.of_pass and one.of_rejection for one in own)
            for own in labelled.caveats
        ]
        return cls(labelled.estimands, covariates, labelled.by, doubts, options, are_named)

    def weighed(self) -> "Estimates":
        """With the one pass over each log likelihood made, so that groups need not carry those."""
        fitted: dict[int, Fitted] = {}
        for model, one in enumerate(self.estimands):
            if one is not None and (found := self._attempt(self.fitted, model)) is not None:
                fitted[model] = replace(found, estimands=replace(one, densities=()))
        estimands = [fitted[m].estimands if m in fitted else None for m in range(len(self.doubts))]
        return replace(self, estimands=estimands, _fitted=fitted)

    def fitted(self, model: int) -> Fitted:
        if model not in self._fitted:
            estimands = self.estimands[model]
            assert estimands is not None
            self._fitted[model] = Fitted.of(estimands, self.options, self.doubts[model])
        return self._fitted[model]

    def added_to(
        self,
        diagnosis: Diagnosis,
        check: ModelCheck,
        rows: Array | None = None,
        nodes: Sequence[Node] = (),
    ) -> Diagnosis:
        """`rows` are those of the check, if it is of one group."""
        variables = diagnosis.variables
        sizes = {dim: len(variables[dim][1]) for dim in ("finding", "vertex", "observation")}
        table = _Table(self, diagnosis, check, rows, nodes)
        values = self._attempt(table.values)
        notes = ("The estimates could not be computed; name some with estimates= to see why.",)
        return replace(
            diagnosis,
            variables=variables | estimate_variables(values or {}, sizes),
            notes=(*diagnosis.notes, *self._lacking((values or {}).get("estimate", ()))),
            method_notes=diagnosis.method_notes + notes * (values is None),
            named=(),
        )

    def _lacking(self, shown: Sequence[str]) -> Iterator[str]:
        named = [label for one in self.estimands if one and self.are_named for label in one.labels]
        if lacking := [label for label in dict.fromkeys(named) if label not in shown]:
            yield f"The best model lacks the estimates {listing(lacking)}. Check their fit alone."

    def _attempt(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                return function(*arguments)
        except Exception:  # The verdict does not rest on what nobody asked for.
            if self.are_named:
                raise
            return None


@dataclass(frozen=True)
class _Table:
    estimates: Estimates
    diagnosis: Diagnosis
    check: ModelCheck
    rows: Array | None
    nodes: Sequence[Node]

    def values(self) -> dict[str, Any]:
        if not (models := self._best_models()):
            return {}
        lead, own = models[0], self._widened(models[0])
        fitted, estimands = own.fitted, own.fitted.estimands
        each, together = self._moved(lead, own)
        moved = [one for one in (*each, together) if isinstance(one, Moved)]
        interval = estimands.from_scale(hull(own.interval, [one.interval for one in moved]))
        rivals = np.full((len(self._get("vertex")), 2, len(estimands.labels)), np.nan)
        for model in models[1:]:
            rivals[model] = _as_labelled(self._widened(model), estimands.labels)
        mean, sd = estimands.draws.mean(axis=0), estimands.draws.std(axis=0, ddof=1)
        values = {
            "estimate": estimands.labels,
            "estimate_vertex": self._get("vertex")[lead],
            "estimate_mean": mean,
            "estimate_sd": sd,
            "estimate_posterior_interval": estimands.from_scale(fitted.interval).T,
            "estimate_robust_sd": sd * (own.sd / fitted.sd),
            "estimate_robust_by": own.unit,
            "estimate_robust_interval": estimands.from_scale(own.interval).T,
            "estimate_robust_reason": fitted.why_no_width,
            "estimate_rival_interval": rivals.swapaxes(1, 2),
            "estimate_interval": hull(interval, list(rivals)).T,
        }
        if fitted.influence is not None:
            influence = fitted.influence.mean(axis=0) * (sd / fitted.sd)[:, None]
            influence = influence if self.rows is None else influence[:, self.rows]
            most = self._get("observation")[np.abs(influence).argmax(axis=1)]
            values |= {"estimate_influence": influence, "estimate_most_influential": most}
        return values | _by_finding(each, fitted)

    def _get(self, name: str) -> Array:
        return np.asarray(self.diagnosis.variables[name][1])

    def _best_models(self) -> list[int]:
        """The models that are not rejected, best first; or else those of the nearest mixture."""
        weights, p_values = self._get("weights"), self._get("vertex_p_value")
        models = np.flatnonzero(p_values > self.check.options.alpha)
        if not len(models):
            is_deciding = self._get("vertex") == self._get("deciding_vertex")
            models = np.flatnonzero(is_deciding if is_deciding.any() else weights)
        order = sorted(models.tolist(), key=lambda model: (-weights[model], -p_values[model]))
        estimands = self.estimates.estimands
        return [model for model in order if estimands and estimands[model] is not None]

    def _widened(self, model: int) -> Widened:
        fitted = self.estimates.fitted(model)
        others = [] if fitted.influence is None else list(self._widths(model, fitted.influence))
        return Widened.of(fitted, others)

    def _widths(self, model: int, influence: Array) -> Iterator[Width]:
        covariates = self.estimates.covariates
        weights = np.eye(1, len(self._get("vertex")), model)[0]
        many = [one for one in covariates.values() if len(one.levels or ()) >= MIN_GROUPS]
        held = self.check.test(weights).absorption.held if many else frozenset()
        groupings = [one for one in many if one.in_model or ("levels", one.name) in held]
        yield from dependence.of_model(influence, [*groupings, *filter(None, [self.estimates.by])])
        for named in filter(None, self.diagnosis.named):
            yield from dependence.of_finding(influence, named, covariates)

    def _moved(self, model: int, widened: Widened) -> tuple[list[Moved | str], Moved | str]:
        """For each finding, its move or the reason for none; and that of all mends at once."""
        fitted = widened.fitted
        influence = None if fitted.influence is None else fitted.influence.mean(axis=0)
        mending = Mending(self.check, model, fitted.estimands, influence, self.nodes)

        def moved(some: Sequence[Named]) -> Moved | str:
            covariates = self.estimates.covariates
            is_by_group = all(dependence.has_many_groups(one, covariates) for one in some)
            try:
                return widened.mended(mending.moves([one.found for one in some]), is_by_group)
            except UntoldError as error:
                return str(error)

        each: list[Moved | str] = []
        movable = []
        for label, named in zip(self._get("finding"), self.diagnosis.named, strict=False):
            if named is None or named.found.mend.part != "link":
                each.append(self._outside_the_mean(label, named))
                continue
            each.append(self._obstacle(model) or moved([named]))
            movable += [named] * isinstance(each[-1], Moved)
        return each, moved(movable) if movable[1:] else ""

    def _outside_the_mean(self, label: str, named: Named | None) -> str:
        """Most such mends only weigh the rows anew, which the width allows for."""
        if named is not None and named.found.site.subject.kind == "censored":
            return CENSORED  # What lies beyond them rests on the shape of the law.
        if named is not None:
            return OF_LINK * (named.found.site.fault.topic == "values")
        return OF_PRIOR * (PRIOR.aspect in self._get("view_aspect")[self._get("view") == label])

    def _obstacle(self, model: int) -> str:
        if self.rows is not None:
            return OF_GROUP
        if self._get("deciding_vertex") != self._get("vertex")[model]:
            return OF_MIXTURE
        is_inconclusive = bool(self.diagnosis.why_inconclusive(rejected=True))
        return self.estimates.doubts[model] or INCONCLUSIVE * is_inconclusive


def _as_labelled(widened: Widened, labels: Sequence[str]) -> Array:
    """(2, label): a rival's intervals, or its posterior's if they cannot be widened."""
    fitted, estimands = widened.fitted, widened.fitted.estimands
    ends = estimands.from_scale(hull(fitted.interval, [widened.interval]))
    known = dict(zip(estimands.labels, ends.T, strict=True))
    return np.array([known.get(label, [np.nan] * 2) for label in labels]).T


def _by_finding(each: Sequence[Moved | str], fitted: Fitted) -> dict[str, Any]:
    estimands = fitted.estimands
    mean, unknown = estimands.draws.mean(axis=0), np.full(len(estimands.labels), np.nan)
    rows: list[tuple[Any, ...]] = []
    for one in each:
        if isinstance(one, str):
            rows.append((unknown, unknown, unknown, np.c_[unknown, unknown], [one] * len(mean)))
            continue
        centre = estimands.to_scale(mean) + one.move
        step = fitted.sd / 100  # for the slope that takes an sd back to the estimate's own units
        slope = (estimands.from_scale(centre + step) - estimands.from_scale(centre)) / step
        reasons = np.where(one.follows_mean, np.where(np.isnan(one.move), NOISY, ""), NOT_OF_MEAN)
        interval = estimands.from_scale(one.interval).T
        rows.append(
            (estimands.from_scale(centre), slope * one.error, slope * one.sd, interval, reasons)
        )
    names = (f"estimate_mended{end}" for end in ("", "_error", "_sd", "_interval", "_reason"))
    return dict(zip(names, zip(*rows, strict=True), strict=False))
