import csv

from mien.core.event_settings import EventSettings
from mien.outputs.frames import FramesFormat
from support.tracks import add_signals, run_script


def test_new_columns_follow_the_shoulders_and_hold_their_values(bundle):
    signal_bundle, event_settings = add_signals(bundle, "valence"), EventSettings(zones={"banana": (0, 0, 1, 1)})
    results, _ = run_script(signal_bundle, lambda _: {"valence": -0.25}, event_settings=event_settings, seconds=0.1)
    frames_format = FramesFormat(signal_bundle.manifest)
    (row,) = csv.DictReader([frames_format.header, frames_format.format_rows("clip.mp4", results[-1:])])
    names = [*row]
    assert (
        names[names.index("shoulder_right_angle") + 1 :][:18]
        == (
            "gaze_yaw gaze_pitch attention AU02_left AU02_right AU12_left AU12_right AU14_left AU14_right AU43_left "
            "AU43_right eyes_visible mouth_visible valence arousal gesture_wink gesture_yawn zone"
        ).split()
    )
    assert [row[name] for name in ("valence", "arousal", "zone", "face_count", "frame_width")] == [
        "-0.25",
        "",
        "banana",
        "1",
        "640",
    ]
