import numpy as np
import pandas as pd
import pytest

import mien

FRAMES = pd.DataFrame({"frame": [0, 1, 2, 6, 7], "face": 0, "AU12": [1.0, 1, 1, 3, 3]}).eval("time = frame / 2")
EVENTS = pd.DataFrame({"t": [0], "face": 0, "kind": "face", "name": "present", "phase": "start"})


def test_timeline_has_a_gap_where_the_face_was_untracked():
    (line,) = mien.plot_timeline(FRAMES, "AU12").axes[0].lines
    np.testing.assert_array_equal(line.get_ydata(), [1, 1, 1, np.nan, 3, 3])


def test_statistics_are_bars_for_intervals_and_a_line_for_bins():
    def plot_intensity(**options):
        return mien.plot_statistics(mien.compute_statistics(FRAMES, EVENTS, **options), "AU12", "mean_intensity").axes[
            0
        ]

    intervals = pd.DataFrame({"start": [0, 3], "end": [3, 4], "label": ["$rest", "task"]})
    assert [bar.get_height() for bar in plot_intensity(intervals=intervals).patches] == [1, 3]
    assert [bar.get_height() for bar in plot_intensity().patches] == [1.8]
    assert plot_intensity(bin_seconds=2).lines[0].get_xydata().tolist() == [[1, 1], [3, 3]]


def test_unknown_column_is_named():
    with pytest.raises(mien.MienError, match="lacks the columns AU99"):
        mien.plot_timeline(FRAMES, ["AU99"])
