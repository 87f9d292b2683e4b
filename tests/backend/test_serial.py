"""What the order of rows shows, and which rows are copies."""

import numpy as np
import pytest
from scipy.signal import lfilter

from pymc_credal.backend import serial
from pymc_credal.backend.copies import copy_codes
from pymc_credal.backend.records import Sample
from pymc_credal.backend.samples.dependence import cap_units, read_dependence
from pymc_credal.backend.serial import block_length


def chain(rng, rho, n):
    return lfilter([1], [1, -rho], rng.normal(size=n))


def runs(rng, count, size, width=1):
    return np.repeat(rng.normal(0, 2, (count, width)), size, axis=0) + rng.normal(
        size=(count * size, width)
    )


def sorted_table(rng):
    x = np.sort(rng.normal(size=600))
    return np.c_[x, np.sin(20 * x) + rng.normal(0, 0.3, 600)]


def reading(*tables, independent=None):
    samples = [Sample(np.reshape(table, (len(table), -1))) for table in tables]
    return read_dependence(samples, independent)[1]


DEPENDENT = {
    "a chain": lambda rng: chain(rng, 0.7, 300),
    "a slow chain": lambda rng: chain(rng, 0.999, 1_000),
    "one column of many": lambda rng: np.c_[rng.normal(size=(500, 99)), chain(rng, 0.6, 500)],
    "clusters": lambda rng: runs(rng, 30, 6),
    "long clusters of a large table": lambda rng: runs(rng, 40, 3_000),
    "a spread that lasts": lambda rng: np.exp(chain(rng, 0.9, 1_000) / 2) * rng.normal(size=1_000),
}
INDEPENDENT = {
    "noise": lambda rng: rng.standard_cauchy((200, 20)),
    "rare values": lambda rng: rng.random((200, 200)) < 0.01,
    "sorted": sorted_table,
    "sorted within runs": lambda rng: np.sort(rng.normal(size=(30, 20))).ravel(),
    "three runs": lambda rng: runs(rng, 3, 200),
    "ten runs of a wide table": lambda rng: runs(rng, 10, 60, 30),
    "one odd run": lambda rng: rng.normal(4 * (np.arange(1_000) // 30 == 7)),
    "rare levels, sorted": lambda rng: np.eye(3)[np.repeat([0, 1, 2], [70, 5, 5])],
    "the cycle of a design": lambda rng: np.arange(400) % 20 < 10,
}


@pytest.mark.parametrize("name", [*DEPENDENT, *INDEPENDENT])
def test_only_a_likeness_that_fades_makes_a_chain(name):
    draw = (DEPENDENT | INDEPENDENT)[name]
    found = [reading(draw(np.random.default_rng(seed))).chains for seed in range(5)]
    assert found == [(0,) * (name in DEPENDENT)] * 5


def test_the_user_may_declare_either():
    rng = np.random.default_rng(0)
    assert reading(chain(rng, 0.9, 300), independent=True).chains == ()
    assert reading(rng.normal(size=30), independent=False).chains == (0,)


def test_samples_that_each_show_little_dependence_show_it_together():
    rng = np.random.default_rng(0)
    tables = [chain(rng, 0.25, 100) for _ in range(20)]
    assert sum(len(reading(table).chains) for table in tables) <= 5
    assert len(reading(*tables).chains) >= 12


@pytest.mark.parametrize("size", [4, 40])
def test_a_block_is_about_as_long_as_a_cluster(size):
    values = runs(np.random.default_rng(0), 2_000 // size, size, 8)
    assert size / 2 <= serial.block_length(values) <= 2 * size


def test_copies_are_told_from_values_that_tie():
    rng = np.random.default_rng(0)
    distinct, rows = rng.normal(size=(100, 3)).round(2), rng.integers(100, size=300)
    codes = copy_codes(distinct[rows])
    assert len(set(zip(codes, rows, strict=True))) == len(set(codes)) == len(set(rows))
    assert copy_codes(rng.normal(size=(300, 1)).round(1)) is None
    assert copy_codes(rng.poisson(1, (3_000, 4))) is None
    # Values that another sample has too are the atoms of their law.
    assert reading(distinct[rows], distinct[rng.integers(100, size=300)]).copied == ()
    assert reading(distinct[rows], rng.normal(size=(300, 3))).copied == (0,)


def test_only_a_unit_that_would_carry_the_variance_is_weighed_down():
    def sample(sizes):
        units = np.repeat(np.arange(len(sizes)), sizes)
        return Sample(np.zeros((len(units), 1)), units=units)

    assert cap_units([sample([20] + [5] * 999)])[1] is None
    (giant, even), cap = cap_units([sample([150] + [5] * 29), sample([40] * 10)])
    assert cap == 15
    assert np.bincount(giant.units, giant.weights)[:2] == pytest.approx([15 / 160, 5 / 160])
    np.testing.assert_allclose(even.weights, 1 / 400)


@pytest.mark.filterwarnings("error")
def test_errors_that_never_vary_get_the_shortest_blocks_without_a_warning():
    assert block_length(np.zeros((200, 3))) == 2
