"""What the findings of all jobs have in common."""

import numpy as np
import pytest
from scipy.special import ndtri

import pymc_credal as pc

QUICK = {"n_resamples": 199, "random_seed": 1}
RNG = np.random.default_rng(0)
NOISE, DRAWS = RNG.normal(size=400), RNG.normal(size=(200, 400))
LEVELS = np.array([0.1, 0.5, 0.9])
QUANTILES = np.tile(ndtri(LEVELS), (400, 1, 1))


@pytest.mark.parametrize("shift", [0, 1], ids=["pass", "rejection"])
def test_every_job_gives_the_same_finding_variables(shift):
    results = [
        pc.specification_test(NOISE + shift, list(DRAWS[:2]), **QUICK),
        pc.check_model(DRAWS, observed=NOISE + shift, **QUICK),
        pc.calibration_test(QUANTILES, NOISE + shift, levels=LEVELS, **QUICK),
    ]
    expected = {"finding": "U", "finding_direction": "i"}
    expected |= {f"finding_{name}": "U" for name in ("text", "unseen", "picture")}
    expected |= {
        f"finding_{name}": "f" for name in ("observed", "lower", "upper", "p_value", "gain")
    }
    for result in results:
        variables = result.dataset.variables.items()
        assert {name: v.dtype.kind for name, v in variables if v.dims == ("finding",)} == expected


@pytest.mark.parametrize(
    ("outcomes", "fault"),
    [(NOISE + 0.6, "low"), (NOISE - 0.6, "high"), (1.6 * NOISE, "narrow"), (0.6 * NOISE, "wide")],
)
def test_a_model_check_and_a_calibration_test_give_one_fault_one_name(outcomes, fault):
    for result in (
        pc.check_model(DRAWS, observed=outcomes, **QUICK),
        pc.calibration_test(QUANTILES, outcomes, levels=LEVELS, **QUICK),
    ):
        assert result.dataset["finding_text"].values[0].startswith(f"Predictions too {fault}: ")


def test_a_test_of_samples_states_its_distance_beside_its_findings():
    text = repr(pc.specification_test(NOISE + 1, list(DRAWS[:2]), **QUICK))
    assert "1. x is higher" in text
    assert "Kernel distance" in text
