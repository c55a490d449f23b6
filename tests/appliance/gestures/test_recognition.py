import numpy as np
import pytest

from mien.core.analysis_settings import AnalysisSettings
from support.tracks import add_signals, compute_oscillation, compute_trapezoid, get_started_names, run_script

HELD_ACTIONS = {
    "smile": {"AU12": 3},
    "pucker": {"AU18": 3},
    "mouth_open": {"AU25": 3, "AU26": 2},
    "jaw_drop": {"AU25": 4, "AU26": 4},
    "lips_part": {"AU25": 2.5},
    "teeth": {"AU25": 3, "AU12": 3},
    "upper_lip_raise": {"AU10": 3},
    "lip_press": {"AU24": 3},
    "lip_stretch": {"AU20": 3},
    "chin_raise": {"AU17": 3},
    "lip_corner_depress": {"AU15": 3},
    "brow_raise": {"AU01": 3, "AU02": 3},
    "frown": {"AU04": 3},
    "nose_wrinkle": {"AU09": 3},
    "eyes_wide": {"AU05": 3},
    "eyes_closed": {"AU45": 5},
    "turn_left": {"yaw": -30},
    "turn_right": {"yaw": 30},
    "tilt_left": {"roll": -18},
    "tilt_right": {"roll": 18},
    "head_up": {"pitch": 20},
    "head_down": {"pitch": -20},
    "shoulder_up": {"shoulders": 10},
    "shoulder_down": {"shoulders": -10},
}


@pytest.mark.parametrize("name", HELD_ACTIONS)
def test_held_action_gives_one_start_and_one_end(bundle, name):
    _, events = run_script(
        bundle,
        lambda t: {key: compute_trapezoid(t, 2, 3.5, level) for key, level in HELD_ACTIONS[name].items()},
        fps=15,
    )
    start, end = (event for event in events if event.name == name)
    assert 2 < start.t < 3.1
    assert 3.5 < end.t < 4.6
    assert start.onset == end.onset == pytest.approx(2, abs=0.07)
    assert end.duration == pytest.approx(end.t - start.onset)


@pytest.mark.parametrize(("name", "change"), [("head_forward", 12), ("head_back", -10)])
def test_size_change_gives_a_leaning_gesture(bundle, name, change):
    assert get_started_names(
        run_script(bundle, lambda t: {"size": 60 + compute_trapezoid(t, 2, 3.5, change)})[1], "gesture"
    ) == [name]


@pytest.mark.parametrize(("fps", "drop_rate"), [(8, 0), (15, 0), (30, 0), (60, 0), (30, 0.3)])
@pytest.mark.parametrize(("name", "axis"), [("nod", "pitch"), ("shake", "yaw")])
def test_nod_and_shake_are_detected_at_any_frame_rate(bundle, name, axis, fps, drop_rate):
    _, events = run_script(bundle, lambda t: {axis: compute_oscillation(t, 7)}, fps=fps, drop_rate=drop_rate)
    assert get_started_names(events, "gesture") == [name]
    assert next(event.onset for event in events if event.name == name) == pytest.approx(2, abs=0.07 + 0.1 * drop_rate)


def test_single_stroke_is_not_a_nod(bundle):
    _, events = run_script(bundle, lambda t: {"pitch": compute_oscillation(t, 9, end=2.6, frequency=0.83)})
    assert "nod" not in get_started_names(events, "gesture")


def test_blink_is_not_eyes_closed(bundle):
    _, events = run_script(bundle, lambda t: {"AU45": 5.0 * (2 < t < 2.2)})
    assert get_started_names(events, "au") == ["AU45"]
    assert not get_started_names(events, "gesture")


def test_constant_pose_offset_is_not_a_gesture(bundle):
    assert not get_started_names(run_script(bundle, lambda _: {"yaw": 30, "pitch": -20})[1], "gesture")


def test_gestures_of_unknown_channels_are_unknown(bundle):
    gestures = run_script(bundle, lambda _: {}, seconds=1)[0][-1].faces[0].get_probabilities("gesture")
    unknown = [name for name, value in zip(bundle.manifest.gestures, gestures, strict=True) if np.isnan(value)]
    assert unknown == ["shoulder_up", "shoulder_down", "shoulder_shake", "wink"]


@pytest.mark.parametrize(("level", "kind"), [("gestures", "gesture"), ("emotions", "emotion"), ("states", "state")])
def test_disabled_stage_gives_no_events(bundle, level, kind):
    def script(t):
        return {
            "AU12": compute_trapezoid(t, 1, 4, 3),
            "AU06": compute_trapezoid(t, 1, 4, 2),
            "roll": compute_trapezoid(t, 1, 4, 18),
            "pitch": compute_oscillation(t, 7),
        }

    assert get_started_names(run_script(bundle, script)[1], kind)
    assert not get_started_names(run_script(bundle, script, settings=AnalysisSettings(**{level: False}))[1], kind)


@pytest.mark.parametrize("hold_seconds", [2, 12, 40, 200])
@pytest.mark.parametrize("name", ["turn_right", "tilt_left", "head_down"])
def test_return_from_a_held_pose_is_not_the_opposite_gesture(bundle, name, hold_seconds):
    ((axis, angle),) = HELD_ACTIONS[name].items()

    def script(t):
        spans = (8, 8 + hold_seconds), (11 + hold_seconds, 13 + hold_seconds)
        return {axis: sum(compute_trapezoid(t, *span, angle, 0.6) for span in spans)}

    _, events = run_script(bundle, script, seconds=hold_seconds + 16, fps=8)
    assert get_started_names(events, "gesture") == [name, name]
    assert next(event.duration for event in events if (event.name, event.phase) == (name, "end")) > min(
        hold_seconds, 12
    )


def test_turning_to_face_the_camera_is_not_a_turn_but_turning_away_again_is(bundle):
    _, events = run_script(bundle, lambda t: {"yaw": 35 - compute_trapezoid(t, 2, 4, 35)})
    assert [(event.name, event.t > 4) for event in events if (event.kind, event.phase) == ("gesture", "start")] == [
        ("turn_right", True)
    ]


@pytest.mark.parametrize(("closure", "expected"), [((4, 0), ["wink"]), ((0.5, 4), ["wink"]), ((4, 3.5), [])])
def test_wink_is_the_closure_of_one_eye(bundle, closure, expected):
    def script(t):
        return {name: level * (2 < t < 2.3) for name, level in zip(("AU43_left", "AU43_right"), closure, strict=True)}

    assert (
        get_started_names(run_script(add_signals(bundle, "AU43_left", "AU43_right"), script)[1], "gesture") == expected
    )


@pytest.mark.parametrize(
    ("hold_seconds", "other_aus", "is_yawn"),
    [(2.5, {"AU07": 3}, True), (0.6, {}, False), (2.5, {"AU05": 3}, False), (2.5, {"AU12": 4}, False)],
)
def test_yawn_is_a_long_gape_without_surprise_or_laughter(bundle, hold_seconds, other_aus, is_yawn):
    levels = {"AU25": 4, "AU26": 4, **other_aus}
    _, events = run_script(
        bundle, lambda t: {au: compute_trapezoid(t, 1, 1 + hold_seconds, level) for au, level in levels.items()}
    )
    assert get_started_names(events, "gesture").count("yawn") == is_yawn


@pytest.mark.parametrize("start", [2.0, 2.02, 2.04])
def test_smile_starts_within_150_ms_of_a_fast_onset(bundle, start):
    _, events = run_script(bundle, lambda t: {"AU12": compute_trapezoid(t, start, 4, 3.5, rise_time=0.2)})
    assert 0 < next(event.t for event in events if event.name == "smile") - start <= 0.15


def test_syllables_give_no_mouth_gestures(bundle):
    def script(t):
        opening = abs(compute_oscillation(t, 1, 1, 5))
        return {
            "AU25": 3 * opening,
            "AU26": 2.5 * opening,
            "AU18": 2 - 2 * opening if opening else 0,
            "speaking": t > 1.4,
        }

    assert not get_started_names(run_script(bundle, script)[1], "gesture")


def test_walking_toward_the_camera_is_not_leaning(bundle):
    assert not get_started_names(run_script(bundle, lambda t: {"size": 200 / (5 - min(t, 3.5))})[1], "gesture")


@pytest.mark.parametrize(("size", "expected"), [(80, ["nod"]), (25, [])])
def test_small_strokes_count_only_on_a_large_face(bundle, size, expected):
    _, events = run_script(bundle, lambda t: {"size": size, "pitch": compute_oscillation(t, 3)})
    assert get_started_names(events, "gesture") == expected


def test_lips_that_stay_parted_through_a_phrase_give_no_event(bundle):
    _, events = run_script(bundle, lambda t: {"AU25": compute_trapezoid(t, 1, 3, 3), "speaking": 1.4 < t < 3})
    assert not get_started_names(events, "gesture")
