"""A step runs once, and never waits for the same step of another check."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from pymc_credal.backend.caching import cached_property


def test_two_instances_compute_at_the_same_time_and_each_only_once():
    both_inside = Barrier(2, timeout=30)

    class Check:
        @cached_property
        def step(self):
            return both_inside.wait()

    checks = [Check(), Check()]
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda check: check.step, checks))
    assert sorted(found) == [0, 1]
    assert [check.step for check in checks] == found
