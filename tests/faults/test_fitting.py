"""The mends' likelihood and its fit, against independent calculations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import ndtr

from pymc_credal.backend.features import Support
from pymc_credal.faults import likelihood
from pymc_credal.faults.fitting import Mend, Term, fit_terms
from pymc_credal.faults.scores import Scores, edges_for, summarise

N = 300
NORMAL = stats.norm.ppf((np.arange(2_000) + 0.5) / 2_000)
X, NOISE = np.random.default_rng(0).normal(size=(2, N))


def scores_of(observed, draws=NORMAL):
    support = Support.of(draws, observed)
    edges = edges_for(observed, draws, support)
    values = np.c_[observed, np.tile(draws, (len(observed), 1))]
    return Scores.of(summarise(values, support, edges), support, edges)


def test_scores_go_on_beyond_the_last_draw():
    observed = np.array([-12, -1, 0.5, 3, 10, 40])
    assert_allclose(scores_of(observed).centres, observed, rtol=0.03, atol=0.01)


def test_a_count_is_the_interval_of_its_own_chance():
    draws, observed = stats.poisson.ppf(ndtr(NORMAL), 3), np.arange(8.0)
    scores = scores_of(observed, draws)
    chances = np.exp(likelihood.log_likelihoods(scores, {}))
    assert_allclose(chances, stats.poisson.pmf(observed, 3), atol=1e-3)


@pytest.mark.parametrize("channel", ["mean", "scale", "skew", "tails"])
@pytest.mark.parametrize("value", [-0.5, 0.7])
def test_a_mended_score_has_a_density_and_is_drawn_from_it(channel, value):
    channels = {"mean": np.array(0.0), channel: np.array(value)}

    def density(score):
        normal, log_slope = likelihood.normalised(np.array(score), channels)
        return stats.norm.pdf(normal) * np.exp(log_slope)

    upper = channels["mean"] + likelihood.from_normal(np.array(1.0), channels)
    assert integrate.quad(density, -np.inf, upper)[0] == pytest.approx(ndtr(1), abs=1e-6)


def test_a_line_has_the_marginal_likelihood_of_a_normal_linear_model():
    scores = scores_of(NOISE + 0.3 * X)
    term = Term.of(Mend("link", X[:, None]), scores, width=0.5)
    fit, column = fit_terms(scores, [term]), term.unit * X * scores.sensitivities
    exact = stats.multivariate_normal(cov=np.eye(N) + 0.25 * np.outer(column, column))
    expected = exact.logpdf(scores.centres) + N * np.log(2 * np.pi) / 2
    assert fit.evidence == pytest.approx(expected, abs=0.05)
    assert fit.terms[0].coefficients == pytest.approx(X @ scores.values / (X @ X), rel=0.03)
