import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mien.sources.timestamps import StreamClock, TimestampSorter


@settings(derandomize=True, deadline=None)
@given(st.lists(st.none() | st.floats(-100, 100), min_size=2), st.none() | st.floats(0, 100))
def test_times_are_non_negative_and_increase_for_any_timestamps(timestamps, origin):
    times = [*map(StreamClock(0.04, origin).convert_timestamp, timestamps)]
    assert times[0] >= 0
    assert (np.diff(times) > 0).all()


@pytest.mark.parametrize(
    ("timestamps", "expected_times"),
    [
        ([0, 0.04, 0.04, 0.12], [0, 0.04, 0.041, 0.12]),
        ([0, 5, 5.04], [0, 5, 5.04]),
        ([0, 1, 0, 0.04], [0, 1, 1.04, 1.08]),
        ([0, 3600, 3600.04], [0, 0.04, 0.08]),
        ([0, 0, 0, 0], [0, 0.001, 0.041, 0.081]),
    ],
    ids=["duplicate", "gap", "restart", "discontinuity", "constant"],
)
def test_irregular_timestamps_do_not_shift_later_frames(timestamps, expected_times):
    assert [*map(StreamClock(0.04, 0, max_jump=10).convert_timestamp, timestamps)] == pytest.approx(expected_times)


@pytest.mark.parametrize(("decoder_delay", "skipped_count"), [(0, 0), (4, 0), (0, 3)])
def test_correct_timestamps_survive_decoder_delay_and_skipped_packets(decoder_delay, skipped_count):
    sorter, timestamps = TimestampSorter(has_presentation_timestamps=True), []
    for index in range(12):
        sorter.add_packet(index, index)
        if index >= decoder_delay + skipped_count:
            timestamps.append(sorter.get_timestamp(index - decoder_delay, reorder_depth=0))
    assert timestamps == list(range(skipped_count, 12 - decoder_delay))
