"""Long work shows a bar, short work shows none, and Ctrl-C stops work."""

import itertools
import threading

import numpy as np
import pandas as pd
import pytest

import pymc_credal as pc
from pymc_credal import progress
from pymc_credal.backend import parallel

QUICK = {"n_resamples": 99, "random_seed": 1}
A, B, C = np.random.default_rng(0).normal(size=(3, 300))
FRAME = pd.DataFrame({"y": A, "site": np.arange(300) % 2})
CHANCES = np.random.default_rng(0).dirichlet([1, 1], (300, 2))
WORK = {
    "Embedding": lambda **options: pc.specification_test(A, [B, C], **options),
    "Testing": lambda **options: pc.inclusion_test([A, B], [C], **options),
    "Aligning": lambda **options: pc.specification_test(A, [B, C], method="split", **options),
    "Testing groups": lambda **options: pc.equality_test(FRAME, FRAME, by="site", **options),
    "Simulating": lambda **options: pc.power([A], B, sizes=[5, 6], n_simulations=1, **options),
    "Replicating": lambda **options: pc.check_model(
        np.random.default_rng(0).normal(size=(500, 600)), observed=np.r_[B, C], **options
    ),
    "Testing mixtures": lambda **options: pc.calibration_test(CHANCES, A > 0, **options),
    "Betting": lambda **options: pc.calibration_test(CHANCES, A > 0, weights="adaptive", **options),
}


@pytest.mark.parametrize("label", WORK)
def test_long_work_shows_a_bar_on_standard_error_unless_told_not_to(monkeypatch, capsys, label):
    monkeypatch.setattr(progress, "PATIENCE", -1)
    quiet = WORK[label](progressbar=False, **QUICK)
    assert tuple(capsys.readouterr()) == ("", "")
    assert str(WORK[label](**QUICK)) == str(quiet)
    out, err = capsys.readouterr()
    assert out == ""
    assert label in err
    assert "100%" in err


def test_short_work_shows_no_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 1e6)
    WORK["Testing groups"](**QUICK)
    assert tuple(capsys.readouterr()) == ("", "")


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("patience", [-1, 1e6])
def test_an_interrupt_stops_the_work_and_its_threads(monkeypatch, n_threads, patience):
    monkeypatch.setattr(progress, "PATIENCE", patience)
    monkeypatch.setattr(parallel, "_thread_budget", lambda: n_threads)
    calls, threads = itertools.count(), set(threading.enumerate())

    def kernel(x, y):
        if next(calls) == 6:
            raise KeyboardInterrupt
        return np.exp(-np.square(x - y.T))

    with pytest.raises(KeyboardInterrupt):
        pc.specification_test(A, [B] * 200, kernel=kernel, **QUICK)
    assert next(calls) < 20
    for thread in set(threading.enumerate()) - threads:
        thread.join(10)
        assert not thread.is_alive()
