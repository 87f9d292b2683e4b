"""What every job hands to its result, and the variables that the jobs share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Caveat, Covariate, Variables, Verdict
from pymc_credal.faults.mending import Named

VIEW_FIELDS = ("aspect", "context", "outcome")


@dataclass(frozen=True)
class Diagnosis:
    """One test's labelled arrays, and what should be said about them."""

    variables: Variables
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    n_omitted: int = 0
    method: str | None = None  # if it depends on what the data allowed
    caveats: tuple[Caveat, ...] = ()
    method_notes: tuple[str, ...] = ()  # routine, so the report has them and the verdict does not
    named: tuple[Named | None, ...] = ()  # each finding's mend, if it has one, for the estimates

    def why_inconclusive(self, rejected: bool) -> str:
        """Empty if the verdict is of the user's model. With ``by=``, it comes after the test."""
        applying = (one for one in self.caveats if (one.of_rejection if rejected else one.of_pass))
        return " ".join(dict.fromkeys(one.reason for one in applying))


def verdict_variables(verdict: Verdict, options: Options) -> Variables:
    views = verdict.views
    return {
        "p_value": ((), verdict.p_value),
        "reject": ((), verdict.p_value <= options.alpha),
        "statistic": ((), verdict.statistic),
        "min_p_value": ((), verdict.min_p_value),
        "null_distribution": (("replicate",), verdict.null),
        "view": (("view",), np.array([view.name for view in views])),
        **{
            f"view_{name}": (("view",), np.array([getattr(view, name) for view in views]))
            for name in VIEW_FIELDS
        },
        "view_p_value": (("view",), verdict.view_p_values),
        "view_statistic": (("view",), verdict.view_statistics),
    }


def covariate_variables(covariates: Sequence[Covariate], unused: Mapping[str, str]) -> Variables:
    """What a model was checked along, and each column that was found but left out."""
    columns = {
        "covariate": ("covariate", [one.name for one in covariates]),
        "covariate_source": ("covariate", [one.source for one in covariates]),
        "unused": ("unused", list(unused)),
        "unused_reason": ("unused", list(unused.values())),
    }
    return {name: ((dim,), np.array(texts, str)) for name, (dim, texts) in columns.items()}


def deciding_vertex(verdict: Verdict, models: Sequence[str]) -> Variables:
    """The model that the views are of, unless they are of a mixture."""
    weights = verdict.weights if verdict.tested is None else verdict.tested
    return {"deciding_vertex": ((), models[int(weights.argmax())] if weights.max() == 1 else "")}


def source_variables(sides: Mapping[str, Mapping[str, int]]) -> Variables:
    """Label both sides' samples, given their sizes. Names used on both sides get the side's."""
    names = bare = [name for sizes in sides.values() for name in sizes]
    owners = [side for side, sizes in sides.items() for _ in sizes]
    if len(set(names)) < len(names):
        names = [f"{side}: {name}" for side, name in zip(owners, names, strict=True)]
    return {
        "side": (("side",), np.array(list(sides))),
        "source": (("source",), np.array(names)),
        "source_name": (("source",), np.array(bare)),
        "source_side": (("source",), np.array(owners)),
        "n_points": (("source",), np.array([n for s in sides.values() for n in s.values()])),
    }


def member_variables(sizes: Mapping[str, int], observations: Array, verdict: Verdict) -> Variables:
    """Label the data and the models, or members, that they were tested against."""
    variables = source_variables({"data": {"data": len(observations)}, "models": sizes})
    variables |= {
        "vertex": (("vertex",), np.array(list(sizes))),
        "vertex_side": (("vertex",), np.full(len(sizes), "models")),
        "weights": (("vertex",), verdict.weights),
        "observation": (("observation",), observations),
    }
    if len(verdict.vertex_p_values):
        variables["vertex_p_value"] = ("vertex",), verdict.vertex_p_values
    return variables
