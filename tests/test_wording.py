"""Numbers are written with the digits that matter."""

import numpy as np

from pymc_credal import wording


def test_a_number_is_rounded_to_a_tenth_of_its_step():
    assert wording.rounded(1234.5) == "1,200"
    assert wording.rounded(12.345, 1) == "12.3"
    assert wording.rounded(-0.001, 1) == "0.0"
    assert wording.rounded(1.234e-12) == "1.23e-12"


def test_a_lower_bound_is_never_rounded_up():
    assert [wording.rounded_down(bound) for bound in (0.1299, 0.00999)] == ["0.12", "0.0099"]


def test_a_rate_near_0_or_1_is_not_written_as_either():
    rates = 0, 0.00012, 0.4, 0.99988, 1
    assert list(map(wording.percent, rates)) == ["0%", "0.012%", "40.0%", "99.988%", "100%"]


def test_percentage_points_have_no_exponent():
    assert wording.percentage_points(1) == "100 percentage points"


def test_close_numbers_get_the_digits_that_tell_them_apart():
    assert wording.told_apart(1000.123, 1000.456) == ("1000.12", "1000.46")
    assert wording.extent(np.array([2001.0, 2003.0, 2004.0]), 3) == "2001 to 2004"


def test_a_range_may_be_open_at_one_end():
    ranges = (-np.inf, 1), (1, 2), (2, np.inf)
    texts = [wording.between(*one, 1) for one in ranges]
    assert texts == ["up to 1.0", "from 1.0 to 2.0", "above 2.0"]
