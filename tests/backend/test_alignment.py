"""The alignment against a general solver, and against its own optimality conditions."""

import numpy as np
import pytest
from scipy.optimize import minimize

import pymc_credal as pc
from pymc_credal.backend import alignment
from pymc_credal.backend.alignment import align


def by_general_solver(left, right):
    points = np.vstack([left, -right])
    sides = np.repeat(np.eye(2), [len(left), len(right)], axis=1)
    found = minimize(
        lambda w: (np.square(w @ points).sum(), 2 * points @ (w @ points)),
        sides.T @ [1 / len(left), 1 / len(right)],
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(points),
        constraints={"type": "eq", "fun": lambda w: sides @ w - 1, "jac": lambda w: sides},
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    return found.fun


def assert_consistent(found, left, right):
    for weights in found.left, found.right:
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(found.left @ left - found.right @ right, found.gap, atol=1e-9)


@pytest.mark.parametrize(("n_left", "n_right"), [(1, 1), (1, 5), (5, 1), (4, 6), (12, 15)])
@pytest.mark.parametrize("n_features", [1, 3, 20])
@pytest.mark.parametrize("shift", [0, 3])
def test_the_distance_equals_a_general_solvers(n_left, n_right, n_features, shift):
    rng = np.random.default_rng(0)
    left = rng.normal(shift, size=(n_left, n_features))
    right = rng.normal(size=(n_right, n_features))
    found = align(left, right)
    assert_consistent(found, left, right)
    assert found.squared_distance == pytest.approx(by_general_solver(left, right), abs=1e-7)


@pytest.mark.parametrize(
    ("left", "right", "squared"),
    [
        ([[0, 0]], [[0, 0]] * 4, 0),
        ([[0, 1]], [[-1, 0], [-1, 0], [1, 0], [1, 0]], 1),
        ([[0.5, 2]], [[0, 0], [1, 0], [2, 0], [3, 0]], 4),
        ([[0, 1], [1, 1]], [[0, 0], [1, 0]], 1),
        ([[-1, 0], [1, 0]], [[0, -1], [0, 1]], 0),
        ([[0, 0], [1, 1]], [[1, 1], [2, 0]], 0),
        (np.eye(9), np.eye(9), 0),
        ([[0, 1]], [[0, 0], [1e-13, 0], [0, 1e-13]], 1),
    ],
    ids=["equal", "twice", "collinear", "parallel", "crossing", "touching", "same", "crowded"],
)
def test_degenerate_hulls_get_their_known_distance(left, right, squared):
    left, right = np.array(left, float), np.array(right, float)
    found = align(left, right)
    assert_consistent(found, left, right)
    assert found.squared_distance == pytest.approx(squared, abs=1e-12)


def test_a_point_inside_a_simplex_gets_its_own_weights():
    right, weights = np.random.default_rng(0).normal(size=(4, 10)), np.array([0.1, 0.2, 0, 0.7])
    np.testing.assert_allclose(align((weights @ right)[None], right).right, weights, atol=1e-9)


@pytest.mark.parametrize("n_left", [1, 1000])
def test_a_thousand_vertices_reach_the_dual_bound(n_left):
    rng = np.random.default_rng(0)
    left, right = rng.normal(1.5, size=(n_left, 30)), rng.normal(size=(1000, 30))
    found = align(left, right)
    assert_consistent(found, left, right)
    # Any direction's separating margin is a lower bound on the distance.
    margin = (left @ found.gap).min() - (right @ found.gap).max()
    assert margin == pytest.approx(found.squared_distance, rel=1e-6)
    assert margin > 0.1


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_weights_do_not_depend_on_the_scale(scale):
    left, right = np.random.default_rng(0).normal(size=(2, 3, 8))
    np.testing.assert_allclose(
        align(left * scale, right * scale).right, align(left, right).right, atol=1e-9
    )


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_embeddings_that_are_not_finite_raise(bad):
    with pytest.raises(pc.SolverError, match="NaN or inf"):
        align(np.zeros((1, 2)), np.array([[1, 2], [bad, 0]]))


def gives_up(design, target, maxiter):
    raise RuntimeError("Maximum number of iterations reached.")


def stops_short(design, target, maxiter):
    return np.ones(design.shape[1]), 0.0


@pytest.mark.parametrize("solver", [gives_up, stops_short])
@pytest.mark.parametrize("method", ["full", "split"])
def test_a_failed_solve_raises_and_gives_no_p_value(monkeypatch, solver, method):
    monkeypatch.setattr(alignment, "nnls", solver)
    x, a, b = np.random.default_rng(0).normal([[0], [0], [3]], 1, (3, 40))
    with pytest.raises(pc.SolverError, match="no p-value"):
        pc.specification_test(x, [a, b], method=method, random_seed=1)
