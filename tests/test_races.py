"""A few trials of the race that `make stress` runs 300 of."""

import pytest

from tests.stress import Race


@pytest.mark.parametrize("seed", range(4))
def test_no_frame_is_lost_no_read_is_wrong_and_no_alarm_is_false(tmp_path, seed):
    Race(tmp_path, seed).run()
