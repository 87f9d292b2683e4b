"""Label what one of the four tests finds."""

from collections.abc import Iterator

import numpy as np

from pymc_credal.adapters.samples.read import Matched
from pymc_credal.backend.records import Array, Caveat, Variables
from pymc_credal.backend.samples.full import HullPair, Hypothesis
from pymc_credal.backend.samples.run import HullTest
from pymc_credal.diagnostics.diagnosis import Diagnosis, source_variables, verdict_variables
from pymc_credal.diagnostics.samples.columns import column_faults, leading_columns
from pymc_credal.diagnostics.samples.findings import sample_findings
from pymc_credal.diagnostics.samples.misfit import misfit_share
from pymc_credal.diagnostics.samples.subsample import subsample
from pymc_credal.diagnostics.samples.witnesses import describe_samples
from pymc_credal.errors import listing

MAX_INTERVALS = 4  # comparisons whose weights get intervals, the most significant first


def explain_samples(
    hypothesis: Hypothesis, names: tuple[str, str], matched: Matched, test: HullTest
) -> Diagnosis:
    """`names` are those of the two sides."""
    options, n_left = test.options, len(matched.left)
    variables = verdict_variables(test.verdict, options) | test.effect.interval(options.alpha)
    vertices = zip(names, (matched.left, matched.right), strict=True)
    variables |= source_variables({side: {k: len(s) for k, s in v.items()} for side, v in vertices})
    sources, worst = variables["source"][1], int(test.ranking[0])
    focus = int(test.verdict.weights[worst].argmax())
    shown = subsample(
        test.resampler, test.verdict.weights[worst], focus, leading_columns(test), test.columns
    )
    variables |= describe_samples(test, shown, worst, n_left)
    variables |= _weights(hypothesis, test, matched, variables)
    sides = [_name_sides(hypothesis, pair, variables) for pair in test.pairs]
    variables |= sample_findings(column_faults(test, shown), matched.columns, sides)
    share = 0.0
    if test.without_tolerance[0].p_value <= options.alpha:
        # The comparison was chosen by the data, so it pays for all of them.
        level = options.alpha / len(test.pairs)
        share = misfit_share(test.resampler, shown, test.near_pairs[worst], level)
    variables["misfit_share"] = (), share

    rows = shown.rows[focus]
    labels = np.asarray(rows if matched.rows[focus] is None else matched.rows[focus][rows])
    labels = labels if labels.dtype.kind in "iu" else np.array([str(label) for label in labels])
    variables["observation"] = ("observation",), labels
    variables["observation_source"] = (), sources[focus]
    features = test.whole.embedding.embedder.features
    variables["bandwidth"] = (), features.bandwidths[features.middle]
    warnings = (*matched.warnings, *_warnings(test, sources))
    notes = (*matched.notes, *_notes(test, sources), *test.verdict.notes)
    caveats = tuple(_caveats(test, sources))
    return Diagnosis(variables, notes, warnings, matched.n_omitted, caveats=caveats)


def _name_sides(hypothesis: Hypothesis, pair: HullPair, known: Variables) -> tuple[str, str]:
    sources, sides = known["source_name"][1], known["source_side"][1]
    if hypothesis == "specification":
        return "the sample", "the nearest mixture"

    def name(members: Array) -> str:
        side = sides[members[0]]
        if np.count_nonzero(sides == side) == 1 and sources[members[0]].isdecimal():
            return f"the {side} set"
        if len(members) == 1:
            return f'"{known["source"][1][members[0]]}"'
        return f"the {side} set's nearest mixture"

    return name(pair[0]), name(pair[1])


def _notes(test: HullTest, sources: Array) -> Iterator[str]:
    dependence, alpha = test.dependence, test.options.alpha
    override = "If they are independent, pass independent=True."
    if dependence.chains and test.options.independent is None:
        yield (
            f"Neighbouring rows are alike in: {listing(sources[list(dependence.chains)])}. They "
            f"were read as a chain. If they come in clusters, unit= is sharper. {override}"
        )
    if dependence.copied:
        yield (
            f"Many rows are copies in: {listing(sources[list(dependence.copied)])}. Each row and "
            f"its copies were read as one unit. {override}"
        )
    if dependence.cap is not None:
        yield (
            "A few large units would outweigh the others, so none counts for more than "
            f"{dependence.cap:,} rows."
        )
    if beyond := [
        at for at, p in test.beyond_tolerance.items() if max(p, test.verdict.p_value) <= alpha
    ]:
        distances = (
            f"{test.columns.names[at]} ({test.column_effects[at].distance:.2g})" for at in beyond
        )
        yield f"Beyond the tolerance, each by its own distance: {listing(distances)}."


def _caveats(test: HullTest, sources: Array) -> Iterator[Caveat]:
    if drifting := [at for at in test.unmixed() if at in test.dependence.chains]:
        yield Caveat(
            f"The rows drift too slowly to show their own noise in: {listing(sources[drifting])}. "
            "Pass longer series or, if their order means nothing, independent=True.",
            of_pass=False,
        )


def _warnings(test: HullTest, sources: Array) -> Iterator[str]:
    if unmixed := test.unmixed():
        yield (
            f"Too few independent batches of draws or units in: {listing(sources[unmixed])}. The "
            "p-value may be off. Run the chains for longer, check that they mix, or add units."
        )


def _weights(
    hypothesis: Hypothesis, test: HullTest, matched: Matched, known: Variables
) -> Variables:
    n_left, verdict = len(matched.left), test.verdict
    sources, sides = known["source"][1], known["source_side"][1]
    weights, intervals = np.abs(verdict.weights), np.full((*verdict.weights.shape, 2), np.nan)
    for comparison in test.ranking[:MAX_INTERVALS]:
        intervals[comparison] = test.weight_intervals(comparison)
    # A vertex that is tested alone has a weight of 1 on its own side, which says nothing.
    if hypothesis == "equality":
        np.fill_diagonal(weights, 0)
        intervals[np.arange(len(weights)), np.arange(len(weights))] *= 0
    tested, vertices = sources, sources
    if hypothesis in ("specification", "inclusion"):
        tested, vertices = np.array(list(matched.left)), np.array(list(matched.right))
        weights, intervals, sides = weights[:, n_left:], intervals[:, n_left:], sides[n_left:]
    variables: Variables = {"vertex": (("vertex",), vertices), "vertex_side": (("vertex",), sides)}
    if hypothesis in ("specification", "plausibility"):
        return variables | {
            "weights": (("vertex",), weights[0]),
            "weight_interval": (("vertex", "bound"), intervals[0]),
        }
    return variables | {
        "tested_vertex": (("tested_vertex",), tested),
        "vertex_p_value": (("tested_vertex",), verdict.vertex_p_values),
        "weights": (("tested_vertex", "vertex"), weights),
        "weight_interval": (("tested_vertex", "vertex", "bound"), intervals),
    }
