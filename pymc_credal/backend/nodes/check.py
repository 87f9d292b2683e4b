"""Check every node of one model.

If the model is true, a posterior draw and the data together are a draw from its joint
distribution (Johnson 2007). Given its parents in that draw, each node is then a held-out sample.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend import pvalues
from pymc_credal.backend.models.shares import claims_of, share_out, strongest
from pymc_credal.backend.nodes.examine import Examined, batches, examine
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Node, Verdict, ViewEvidence, ViewKind
from pymc_credal.progress import track

#: Of the level. The data have the most views; a prior has one, and seldom needs much.
ROLE_SHARES = {"observed": 0.6, "effects": 0.34, "prior": 0.06}


@dataclass(frozen=True)
class NodeCheck:
    verdict: Verdict
    nodes: list[Examined]  # their views have their shares of the level
    node_p_values: Array  # (node,), adjusted for one another
    beside: tuple[ViewEvidence, ...]  # the other views, likewise
    beside_p_value: float


def check_graph(
    nodes: Sequence[Node],
    n_draws: int,
    kinds: Sequence[ViewKind],
    options: Options,
    beside: Sequence[ViewEvidence] = (),
) -> NodeCheck:
    """`beside` are views of the data from a model check, with their shares of the data's part."""
    total = sum(len(batches(node, n_draws, options)) for node in nodes)
    steps = track(range(total), total, options.label("Checking nodes"))
    next(steps)
    examined = [examine(node, n_draws, kinds, options, lambda: next(steps, None)) for node in nodes]

    groups = [*(one.weighed for one in examined), *[list(beside)] * bool(beside)]
    shares = [share_out(one.weighed, one.node.covariates) for one in examined]
    roles = [one.node.role for one in examined]
    # A node that the data can hardly move gets little.
    claims = [one.claim * claims_of(one.weighed).max() for one in examined]
    if beside:
        own = np.array([one.view.share for one in beside])
        shares.append(own / own.sum())
        roles.append("observed")
        claims.append(own.sum())
    shares = [part * own for part, own in zip(_parts(roles, claims), shares, strict=True)]
    count = min(len(group[0].evidence) for group in groups)  # whole draws may be fewer
    weighed = [replace(one, evidence=one.evidence[:count]) for group in groups for one in group]
    verdict = strongest(weighed, np.concatenate(shares), np.ones(1))

    evidence = np.stack([one.evidence + np.log(one.view.share) for one in verdict.weighed])
    ends = np.cumsum([0, *map(len, groups)])
    p_values = pvalues.step_down(np.maximum.reduceat(evidence, ends[:-1]))
    examined = [
        replace(one, weighed=list(verdict.weighed[start:end]))
        for one, start, end in zip(examined, ends, ends[1:], strict=False)
    ]
    others = verdict.weighed[ends[len(examined)] :]
    return NodeCheck(
        verdict, examined, p_values[: len(examined)], others, p_values[-1] if beside else 1
    )


def _parts(roles: Sequence[str], claims: Sequence[float]) -> Array:
    """Each role's share, split by the claims of its nodes."""
    totals: dict[str, float] = defaultdict(float)
    for role, claim in zip(roles, claims, strict=True):
        totals[role] += claim
    pairs = zip(roles, claims, strict=True)
    shares = np.array([ROLE_SHARES[role] * claim / max(totals[role], 1) for role, claim in pairs])
    return np.asarray(shares / shares.sum())
