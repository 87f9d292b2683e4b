"""Check every node of one model.

If the model is true, a posterior draw and the data together are a draw from its joint
distribution (Johnson 2007). Given its parents in that draw, each node is then a held-out sample.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pymc_credal.backend import pvalues
from pymc_credal.backend.models.evidence import ABSORBED, share_out, strongest
from pymc_credal.backend.nodes.examine import Examined, batches, examine
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Node, Verdict, ViewKind
from pymc_credal.progress import track

#: Of the level. The data have the most views; a prior has one, and seldom needs much.
ROLE_SHARES = {"observed": 0.6, "effects": 0.34, "prior": 0.06}


@dataclass(frozen=True)
class NodeCheck:
    verdict: Verdict
    nodes: list[Examined]
    node_p_values: Array  # (node,), adjusted for one another


def check_graph(
    nodes: Sequence[Node], n_draws: int, kinds: Sequence[ViewKind], options: Options
) -> NodeCheck:
    total = sum(len(batches(node, n_draws, options)) for node in nodes)
    steps = track(range(total), total, options.label("Checking nodes"))
    next(steps)
    examined = [examine(node, n_draws, kinds, options, lambda: next(steps, None)) for node in nodes]

    shares = [
        part * share_out(one.weighed)
        for one, part in zip(examined, _node_shares(examined), strict=True)
    ]
    weighed = [view for one in examined for view in one.weighed]
    verdict = strongest(weighed, np.concatenate(shares), np.ones(1))

    evidence = np.stack([one.evidence + np.log(one.view.share) for one in verdict.weighed])
    starts = np.cumsum([0, *map(len, shares[:-1])])
    return NodeCheck(verdict, examined, pvalues.step_down(np.maximum.reduceat(evidence, starts)))


def _node_shares(examined: Sequence[Examined]) -> Array:
    """Each role's share, split among its nodes. A node that the data cannot move gets little."""
    claims = [ABSORBED if all(v.absorbed for v in one.weighed) else 1 for one in examined]
    totals: dict[str, float] = defaultdict(float)
    for one, claim in zip(examined, claims, strict=True):
        totals[one.node.role] += claim
    shares = np.array(
        [
            ROLE_SHARES[one.node.role] * claim / max(totals[one.node.role], 1)
            for one, claim in zip(examined, claims, strict=True)
        ]
    )
    return np.asarray(shares / shares.sum())
