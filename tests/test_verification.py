"""The verification suite detects results that miss their targets."""

import numpy as np
import pandas as pd
import pytest

import samplers
from tables import print_and_exit


@pytest.mark.parametrize(
    ("shift", "width", "passes"), [(0, 1, True), (0.5, 1, False), (0, 0.65, False), (0, 1.5, False)]
)
def test_rank_tests_detect_a_shifted_or_misscaled_posterior(shift, width, passes):
    rng = np.random.default_rng(1)
    draws = rng.normal(shift, width, (200, samplers.RANK_COUNT - 1))
    ranks = pd.DataFrame({"rate": (draws < rng.normal(size=(200, 1))).sum(1)})
    assert (
        30 * samplers.compute_p_values(ranks).min() > samplers.FAMILYWISE_LEVEL
    ) == passes  # as one of ten parameters


@pytest.mark.parametrize(("outcomes", "fails"), [([True, None], False), ([True, False], True), ([], True)])
def test_a_missed_target_or_an_empty_table_is_a_failure(outcomes, fails):
    with pytest.raises(SystemExit) as exit_info:
        print_and_exit(["Case"], [(["name"], is_met) for is_met in outcomes])
    assert bool(exit_info.value.code) == fails
