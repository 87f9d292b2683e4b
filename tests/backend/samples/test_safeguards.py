"""Each safeguard of the four tests, in a case whose answer is known and is missed without it.

Most cases use the linear kernel. Embeddings are then plain means, and the textbook tests of means
give the answers.
"""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from pymc_credal.backend import faces, pvalues
from pymc_credal.backend.alignment import align
from pymc_credal.backend.kernels import Kernel
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Sample, Steps
from pymc_credal.backend.samples import split
from pymc_credal.backend.samples.columns import COLUMNS
from pymc_credal.backend.samples.distance import Effect
from pymc_credal.backend.samples.full import COLUMNS_SHARE, comparisons
from pymc_credal.backend.samples.nulls import studentise
from pymc_credal.backend.samples.run import HullTest

LINEAR = Kernel(lambda a, b: a @ b.T)
N_ROWS = 128  # the most rows that are each a block, so that no variance is left to chance


def compare(left, right, method="full", seed=0, n_resamples=9_999, kernel=LINEAR):
    """Test that each left sample lies in the hull of the right ones."""
    options = Options(seed, n_resamples=n_resamples, kernel=kernel, standardize=False)
    return HullTest(
        [*left, *right], comparisons("inclusion", len(left), len(right)), method, options
    )


def p_value(sample, vertices, **settings):
    return compare([sample], vertices, **settings).verdict.p_value


def gap_error(first, second, **settings):
    """Replicates of the error in the difference of two means, and their degrees of freedom."""
    resampler = compare([first], [second], **settings).resampler
    noise, freedom = resampler.gap_error(np.array([1.0, -1.0]))
    return noise[:, resampler.embedding.core], freedom


def gap_variance(first, second, **settings):
    return np.square(gap_error(first, second, **settings)[0]).mean()


def rows(values):
    return Sample(np.reshape(values, (len(values), -1)).astype(float))


def clusters(values, size=1, first=0):
    """Units of `size` rows in turn, with codes from `first`."""
    return Sample(rows(values).values, units=first + np.arange(len(values)) // size)


def chains(draws, label="a"):
    """From (chain, draw) or (chain, draw, column). Equal labels pair the draws of two samples."""
    chain, draw = np.indices(np.shape(draws)[:2]).reshape(2, -1)
    steps = Steps(np.char.add(label, chain.astype(str)), draw, np.ones(len(draw), int))
    return Sample(np.reshape(draws, (len(draw), -1)).astype(float), steps)


def bell(mean, error, n=N_ROWS):
    """Normal quantiles with exactly this mean and standard error."""
    scores = stats.norm.ppf((np.arange(n) + 0.5) / n)
    return mean + error * scores / stats.sem(scores)


def point(*mean, error=1e-3):
    """A sample on a line or in the plane, with this standard error in every direction."""
    angles = 2 * np.pi * np.arange(N_ROWS) / N_ROWS
    ring = np.c_[np.cos(angles), np.sin(angles)][:, : len(mean)]
    return rows(mean + error * ring / stats.sem(ring))


def ones(count, n):
    return (np.arange(n) < count).astype(float)


def autoregression(rho, shape, seed=0):
    """Stationary AR(1) series along the second axis, with innovations of variance 1."""
    noise = np.random.default_rng(seed).normal(size=shape)
    noise[:, 0] /= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=1)


# Refitting the replicates


@pytest.mark.parametrize("along", [-0.01, 2])
def test_at_or_near_a_vertex_the_null_is_chi_bar_squared(along):
    # Two standard errors along the edge, the truth may still be the vertex.
    found = p_value(point(along, 2, error=1), [point(0, 0), point(30, 0)])
    assert found == pytest.approx(stats.chi2.sf(4, [1, 2]).mean(), abs=0.015)


def test_well_inside_an_edge_the_null_loses_a_degree_of_freedom():
    found = p_value(point(15, 2, error=1), [point(0, 0), point(30, 0)])
    assert found == pytest.approx(stats.chi2.sf(4, 1), abs=0.015)


def refitted(vertices, weights, noise):
    """Replicates in the plane, for a sample that lies at a mixture of the vertices."""
    views = compare([point(0, 1, error=1)], [point(1, 0)]).resampler.embedding.views
    means = np.vstack([weights @ vertices, vertices])
    return faces.refit(means, np.r_[1, weights], 1, noise, views)[0][0]


@pytest.mark.parametrize("weights", [(0.3, 0.7), (1.0, 0.0)], ids=["along a face", "from a vertex"])
def test_refitting_stops_at_the_ends_of_the_hull(weights):
    segment, weights = np.array([[0.0, 0], [1, 0]]), np.array(weights)
    noise = np.random.default_rng(0).normal(size=(50, 2))
    exact = [align(moved[None], segment).squared_distance for moved in weights @ segment + noise]
    np.testing.assert_allclose(refitted(segment, weights, noise), exact, atol=1e-4)


def test_replicates_that_stay_inside_the_hull_tie_at_zero():
    noise = np.random.default_rng(0).normal(0, 0.01, (200, 2)).astype(np.float32)
    found = refitted(np.array([[0.0, 0], [1, 0.1], [0.3, 1]]), np.full(3, 1 / 3), noise)
    assert np.count_nonzero(found) == 0


# Variances from few blocks


def test_the_variance_of_a_mean_of_few_blocks_is_unbiased():
    values = bell(0, 1, n=5)
    assert gap_variance(clusters(values), point(0)) == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("freedom", [10, 30, 100])
def test_widened_normal_errors_have_students_quantile(freedom):
    squares = stats.chi2.ppf((np.arange(10_000) + 0.5) / 10_000, 1)
    found = np.sqrt(np.quantile(squares * studentise(squares, freedom), 0.95))
    assert 1 <= found / stats.t.ppf(0.975, freedom) <= 1.05


def test_few_units_are_no_more_significant_than_in_a_t_test():
    values = bell(2.5, 1, n=12)
    assert p_value(clusters(values), [point(0)]) >= stats.ttest_1samp(values, 0).pvalue


def zigzag(n, height):
    # Draws that alternate have no memory to batch away, so each is a block.
    return height * (-1.0) ** np.arange(n)


def test_unrelated_samples_have_welchs_degrees_of_freedom():
    few, many = zigzag(10, 1), zigzag(60, 2)
    freedom = gap_error(chains([few], "a"), chains([many], "b"))[1]
    assert freedom == pytest.approx(stats.ttest_ind(few, many, equal_var=False).df, rel=1e-3)


def test_paired_samples_have_the_degrees_of_freedom_of_their_pairs():
    first, second = zigzag(20, 1), zigzag(20, -1.2)
    freedom = gap_error(chains([first]), chains([second]))[1]
    assert freedom == pytest.approx(stats.ttest_rel(first, second).df, rel=1e-3)


@pytest.mark.parametrize(("count", "n", "rate"), [(10, 60, 0.3), (12, 100, 0.2)])
def test_skewed_units_are_no_more_significant_than_in_the_exact_binomial_test(count, n, rate):
    # A low count also lowers the estimated variance, which the t test does not allow for.
    found = p_value(clusters(ones(count, n)), [point(rate)])
    assert found >= stats.binomtest(count, n, rate).pvalue


# Small vertices and rare values


def assert_not_rejected_for_missing(found, n, rate):
    # Samples that miss the value tie with the data, and the other side's noise puts about half
    # of those ties on either side. So the p-value is near half the chance of missing it.
    assert found >= stats.binom.pmf(0, n, rate) / 3 > 0.05


@pytest.mark.parametrize("n_units", [12, 100])
def test_a_small_vertex_that_fits_is_not_hidden_by_a_nearer_large_one(n_units):
    small = bell(2.5, 1, n_units)
    found = p_value(point(0), [clusters(small), point(0.5)])
    assert stats.ttest_1samp(small, 0).pvalue <= found < 0.2


def test_a_small_vertex_that_shows_no_variance_may_still_be_the_true_one():
    vertices = [rows(np.zeros(30)), rows(ones(125, 5_000))]
    assert_not_rejected_for_missing(p_value(rows(ones(250, 5_000)), vertices), 30, 0.05)


@pytest.mark.parametrize(
    ("sample", "rate"),
    [(zigzag(30, 0.01), 0.05), (np.zeros(60), 0.03)],
    ids=["few rows", "no variance"],
)
def test_a_sample_that_could_well_have_missed_a_rare_value_is_not_rejected(sample, rate):
    vertices = [rows(ones(1_000 * rate, 1_000)), rows(ones(500, 1_000))]
    assert_not_rejected_for_missing(p_value(rows(sample), vertices), len(sample), rate)


@pytest.mark.parametrize("seed", range(3))
def test_a_value_too_rare_for_the_pilot_rows_is_still_allowed_for(seed):
    vertices = [rows(ones(20, 20_000)), rows(ones(500, 1_000))]
    found = p_value(rows(np.zeros(1_000)), vertices, seed=seed, n_resamples=999)
    assert_not_rejected_for_missing(found, 1_000, 0.001)


@pytest.mark.parametrize("kernel", [LINEAR, Kernel()], ids=["linear", "default"])
def test_a_vertex_inside_a_mixture_that_could_well_have_missed_a_value_is_not_rejected(kernel):
    # Half of the sample is from the first vertex, where 40 rows miss a rate of 5% one time in 8.
    values = np.eye(3)[np.repeat([0, 1, 2], [1_900, 2_000, 100])]
    vertices = [rows(np.eye(3)[[0] * 40]), rows(np.eye(3)[[1] * 400])]
    assert p_value(rows(values), vertices, kernel=kernel, n_resamples=999) > 0.05
    vertices[0] = rows(np.eye(3)[[0] * 400])
    assert p_value(rows(values), vertices, kernel=kernel, n_resamples=999) < 0.01


def test_importance_weights_that_lack_their_tail_are_not_rejected_for_it():
    # Reweighted from N(0, 1) to N(0, 2), the draws stop at 2.8, where the target has 5% left.
    draws, scores = np.random.default_rng(0).permutation(bell(0, 1, 1_000)), bell(0, 1, 4_000)
    draws = (draws / draws.std())[np.abs(draws / draws.std()) < 2.8]
    weights = np.exp(draws**2 / 4)
    vertex = replace(chains([draws]), weights=weights / weights.sum())
    sample = rows(2**0.5 * scores / scores.std())
    assert p_value(sample, [vertex], kernel=Kernel(), n_resamples=999) > 0.01


# Blocks, units and chains


@pytest.mark.parametrize(
    ("first", "second", "variance"),
    [
        pytest.param(rows(bell(0, 1, 2_560)), clusters(bell(0, 1e-3)), 1, id="rows"),
        pytest.param(clusters(bell(0, 1, 5_120)), point(0), 1, id="units"),
        pytest.param(rows(bell(0, 1, 2_560)), rows(bell(0, 1, 2_560)), 2, id="permuted rows"),
    ],
)
def test_sorted_data_give_the_variance_of_their_mean(first, second, variance):
    # From 128 random blocks, the estimate has a relative error of an eighth.
    assert gap_variance(first, second) == pytest.approx(variance, rel=0.4)


def test_permutations_that_hold_some_rows_in_place_give_gaps_of_real_reallocations():
    small, large = ones(2, 5), ones(333, 1_000)
    gaps = np.abs(gap_error(rows(small), rows(large), n_resamples=199)[0])
    moved = np.arange(6)
    possible = np.abs(moved / 5 - (335 - moved) / 1_000)
    assert np.abs(gaps - possible).min(axis=1).max() < 1e-5


def test_every_block_that_can_be_permuted_has_the_same_say_in_the_features():
    test = compare([rows(bell(0, 1, 1_000))], [rows(bell(0, 1, 1_500))])
    says = [np.bincount(one.layout.of_rows(one.pilot)) for one in test.resampler.samples]
    assert len(np.unique(np.concatenate(says))) == 1


def test_copies_of_a_row_within_a_unit_add_no_information():
    copies = clusters(np.repeat(bell(0, 1, 30), 10), size=10)
    assert gap_variance(copies, point(0)) == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize(
    "paired", [clusters, lambda values: chains([values])], ids=["units", "draws"]
)
def test_noise_that_paired_samples_share_cancels_from_their_gap(paired):
    shared, own = np.random.default_rng(0).normal(size=(2, 400))
    found = gap_variance(paired(10 * shared + own), paired(10 * shared))
    assert found == pytest.approx(1 / 400, rel=0.4)


def test_paired_chains_of_unequal_memory_still_share_their_noise():
    # The sticky part lengthens the first sample's batches only, and the shared part must cancel.
    shared = 10 * np.random.default_rng(1).normal(size=(4, 2_000, 10))
    sticky = autoregression(0.9, shared.shape)
    found = gap_variance(chains(shared + sticky), chains(shared), n_resamples=999)
    assert found == pytest.approx(1 / (1 - 0.9) ** 2 / 8_000, rel=0.25)


@pytest.mark.parametrize(("rho", "tolerance"), [(0.9, 0.05), (0.985, 0.15)])
def test_chains_give_the_known_variance_of_an_autoregressions_mean(rho, tolerance):
    # Fifty independent columns bring the estimate's error down to a third of the tolerance.
    draws = autoregression(rho, (4, 4_000, 50))
    found = gap_variance(chains(draws), clusters(np.zeros((5, 50))), n_resamples=999)
    assert found == pytest.approx(1 / (1 - rho) ** 2 / 16_000, rel=tolerance)


def test_a_short_chain_keeps_its_variance_beside_a_long_and_sticky_one():
    sticky = chains(1e-4 * autoregression(0.995, (1, 8_000, 10)), "b")
    short = chains(np.random.default_rng(1).normal(size=(1, 500, 10)))
    assert gap_variance(short, sticky, n_resamples=999) == pytest.approx(1 / 500, rel=0.3)
    assert gap_error(short, sticky, n_resamples=9)[1] >= 7


def test_a_chain_too_short_for_its_memory_keeps_eight_batches_and_is_flagged():
    drifting = chains([np.linspace(0, 1, 400)])
    assert gap_error(drifting, point(0))[1] == pytest.approx(7, abs=0.1)
    assert compare([drifting], [point(0)]).unmixed() == [0]


# Several comparisons, and ties


def test_the_worst_of_four_independent_vertices_gets_sidaks_p_value():
    inner = [point(mean, error=1) for mean in (2.2, 0, 0, 0)]
    alone = p_value(inner[0], [point(0), point(0)])
    found = compare(inner, [point(0)]).verdict.p_value
    assert found == pytest.approx(1 - (1 - alone) ** 4, abs=0.025)


def test_looking_at_a_second_bandwidth_costs_about_a_factor_of_two():
    # The narrow kernel sees only noise here, and both runs use the same permutations.
    first, second = np.random.default_rng(0).normal(size=(2, 60))
    first, second = rows(first - first.mean() + 0.45), rows(second - second.mean())
    alone, both = (
        p_value(first, [second], kernel=Kernel(bandwidth=bandwidth, rank="exact"))
        for bandwidth in (10, [10, 0.003])
    )
    assert 1.5 * alone < both < 3 * alone  # the views' sum is a third look


def test_a_view_in_which_everything_ties_costs_no_power():
    replicates = np.stack([np.random.default_rng(0).chisquare(1, 999), np.zeros(999)])
    evidence = pvalues.to_evidence(np.array([3.0, 0.0]), replicates, 1e-9)
    assert pvalues.p_value(evidence.max(axis=0)) == (1 + np.sum(replicates[0] >= 3)) / 1_000


@pytest.mark.parametrize("counts", [(1, 5), (2, 6), (4, 8)])
def test_ties_survive_rounding_so_binary_data_get_fishers_exact_p_value(counts):
    first, second = (rows(ones(count, 10)) for count in counts)
    exact = stats.fisher_exact([[count, 10 - count] for count in counts]).pvalue
    assert p_value(first, [second], kernel=Kernel()) == pytest.approx(exact, abs=0.015)


# Single columns, and far vertices


def test_a_sample_that_could_well_have_missed_one_columns_rare_value_is_not_rejected():
    noise = np.random.default_rng(0).normal(size=(1_000, 3))
    vertices = [rows(np.c_[noise + shift, ones(20, 1_000)]) for shift in (0, 3)]
    sample = rows(np.c_[noise[:100], np.zeros(100)])
    test = compare([sample], vertices, kernel=Kernel(), n_resamples=999)
    assert test.column_p_values[3] > 0.05


def test_one_slow_parameter_among_many_sets_the_length_of_the_batches():
    draws = np.random.default_rng(1).normal(size=(4, 2_000, 100))
    draws[..., 0] = 0.2 * autoregression(0.98, (4, 2_000))
    other = chains(np.random.default_rng(2).normal(size=draws.shape), "b")
    test = compare([chains(draws)], [other], kernel=Kernel(), n_resamples=9)
    assert len(test.resampler.samples[0].errors) < 64


def test_one_row_from_a_far_vertex_keeps_it_in_the_test():
    near, far = rows(bell(0, 0.1)), rows(bell(50, 0.1))
    for stray, set_aside in (0, [2]), (50, []):
        sample = rows(np.r_[stray, bell(0, 0.01, 10_000)])
        assert compare([sample], [near, far], kernel=Kernel()).far.tolist() == set_aside


# The distance's interval


def interval(test):
    return test.effect.interval(0.05)["distance_interval"][1]


def test_the_interval_reaches_zero_when_a_rare_value_may_have_been_missed():
    # Twenty draws at a rate of 0.1 are all zero one time in eight.
    test = compare([rows(np.zeros(20))], [rows(ones(200, 2_000)), rows(ones(500, 1_000))])
    assert test.effect.distance == pytest.approx(0.1)
    assert interval(test)[0] == 0


def test_the_interval_allows_for_a_noisy_vertex_that_is_not_the_nearest():
    noisy = clusters(bell(30, 1, n=12))
    lower, upper = interval(compare([point(0)], [point(20), noisy]))
    assert (upper - lower) / 2 >= stats.t.ppf(0.975, 11)


def test_a_distance_that_is_only_rounding_has_zero_in_its_interval():
    # Every unit has the same rows, so the replicates have no spread to cover the rounding.
    values = np.random.default_rng(0).normal(size=50)
    first, second = np.tile(values, 10), np.tile(values[::-1], 10) + 1e-6
    test = compare([clusters(first, 50)], [clusters(second, 50, first=10)], kernel=Kernel())
    assert test.effect.distance > 0
    assert interval(test)[0] == 0


def test_a_tolerance_never_lowers_the_p_value():
    verdict = compare([point(1, error=1)], [point(0), point(-1)]).verdict
    sure = Effect(distance=1.0, radius=np.full(999, 0.1))
    assert sure.beyond(verdict, tolerance=0.5).p_value == verdict.p_value > 0.05


# The split method


def split_p_value(sample, vertex):
    return p_value(sample, [vertex], method="split", n_resamples=999, kernel=Kernel())


def test_the_split_method_is_not_misled_by_sorted_rows():
    values = bell(0, 1, 300)
    assert split_p_value(rows(values), rows(values[::-1])) > 0.002


@pytest.mark.parametrize("kind", ["units", "chains"])
def test_the_split_method_does_not_count_copies_as_evidence(kind):
    # Ten values a side, one standard error apart, each repeated 200 times.
    first, second = (np.repeat(bell(mean, 1, 10), 200) for mean in (0, 1))
    if kind == "units":
        assert split_p_value(clusters(first, 200), clusters(second, 200, first=10)) > 0.01
    else:
        assert split_p_value(chains([first], "a"), chains([second], "b")) > 0.01


def test_the_split_method_pays_for_each_vertex_that_it_tests():
    inner = [point(50, error=0.1)] * 3
    found = compare(inner, [point(0)], "split", n_resamples=99, kernel=Kernel()).verdict.p_value
    assert found == pytest.approx(3 / 100)


def test_the_split_method_aligns_without_the_rows_that_it_tests_on():
    # Ten of the 110 rows are held back, so the share of ones is a whole number of hundredths.
    samples = [rows(ones(37, 110)), rows(np.zeros(110)), rows(np.ones(110))]
    options = Options(0, n_resamples=9, split_power=0.5)
    verdict = HullTest(samples, comparisons("specification", 1, 2), "split", options).verdict
    assert -100 * verdict.weights[0, 2] in [pytest.approx(count) for count in range(27, 38)]


@pytest.mark.parametrize("n", [5, 17])
def test_one_odd_value_is_no_evidence_to_the_split_method_wherever_it_falls(n):
    # Every permutation's statistic is zero but for rounding, where relative ties are no help.
    for values, decay in itertools.product(np.eye(2 * n)[::3], np.linspace(0.1, 3, 30)):
        gram = np.exp(-decay * np.subtract.outer(values, values) ** 2)
        assert pvalues.p_value(split._permuted_mmd(gram, 99, np.random.default_rng(0))) == 1


def test_hundreds_of_sparse_columns_keep_to_their_share_of_the_level():
    rng = np.random.default_rng(0)
    images = rng.random((3, 100, 300)) * (rng.random((3, 100, 300)) < 0.1)
    first, *others = map(Sample, images)
    test = compare([first], others, n_resamples=999, kernel=Kernel())
    (found,) = test.without_tolerance[1]
    of_columns = found.evidence[found.views.index(COLUMNS), 1:]
    reached = np.mean(of_columns > -np.log(0.02))
    assert reached == pytest.approx(0.02 * COLUMNS_SHARE, abs=0.003)
