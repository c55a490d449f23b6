import msgspec
import numpy as np
import pytest

from mien.bundle.tables import encode_table
from mien.core.geometry import Pose
from mien.core.measurements import FaceMeasurement
from mien.emotions.classifier import classify_clip
from mien.emotions.dbn import EmotionTables, SignalEvidence
from mien.emotions.evidence import EvidenceSampler
from mien.gestures.hmm import STEP_RATE
from mien.outputs.summary import Summary
from support.tracks import add_signals, compute_oscillation, compute_trapezoid, get_started_names, run_script

PROTOTYPES = {
    "anger": "AU04 AU05 AU07 AU23",
    "fear": "AU01 AU02 AU04 AU05 AU20 AU25",
    "joy": "AU06 AU12 AU10 AU25",
    "sadness": "AU01 AU04 AU15",
    "surprise": "AU01 AU02 AU05 AU25 AU26",
    "disgust": "AU09 AU10 AU15 AU16",
}


def create_prototype_script(emotion, level=3.0, **overrides):
    return lambda t: {au: compute_trapezoid(t, 1, 4.5, level) for au in PROTOTYPES[emotion].split()} | overrides


def classify_results(bundle, results):
    summary = Summary(bundle, "clip")
    for result in results:
        summary.add_result(result)
    return summary.compute_rows()[0].emotion


@pytest.mark.parametrize("fps", [8, 60])
@pytest.mark.parametrize("emotion", PROTOTYPES)
def test_prototype_gives_its_emotion_and_reasons(bundle, emotion, fps):
    results, events = run_script(bundle, create_prototype_script(emotion), fps=fps)
    start, _ = (event for event in events if event.name == emotion)
    assert set(start.because) & set(PROTOTYPES[emotion].split())
    assert classify_results(bundle, results) == emotion


def test_broad_smile_gives_only_joy(bundle):
    assert get_started_names(run_script(bundle, create_prototype_script("joy"))[1], "emotion") == ["joy"]


def test_rest_is_neutral(bundle):
    results, events = run_script(bundle, lambda _: {})
    assert [event.name for event in events] == ["present", "present"]
    assert classify_results(bundle, results) == "neutral"


def test_speech_is_neutral(bundle):
    def script(t):
        opening = abs(compute_oscillation(t, 1, 0, 6))
        return {"AU25": 3 * opening, "AU26": 2 * opening, "AU10": opening, "AU16": opening, "speaking": True}

    results, events = run_script(bundle, script)
    assert not get_started_names(events, "emotion")
    assert classify_results(bundle, results) == "neutral"


def test_probability_increases_with_intensity(bundle):
    faint, slight, strong = (
        run_script(bundle, create_prototype_script("anger", level))[0][120]
        .faces[0]
        .get_named_probabilities("emotion")["anger"]
        for level in (0.2, 0.7, 3)
    )
    assert faint < slight < strong


def test_missing_evidence_is_marginalised_and_no_evidence_is_unknown(bundle):
    upper_face = dict.fromkeys(("AU01", "AU02", "AU04", "AU05", "AU07"), np.nan)
    assert "joy" in get_started_names(run_script(bundle, create_prototype_script("joy", **upper_face))[1], "emotion")
    empty_values = dict.fromkeys([*bundle.manifest.aus, "yaw", "pitch", "roll", "size"], np.nan)
    results, _ = run_script(bundle, lambda _: empty_values)
    assert np.isnan(results[-1].faces[0].get_probabilities("emotion", "state")).all()
    assert classify_results(bundle, results) is None


@pytest.mark.parametrize(("is_photo", "speeds"), [(False, [20, 5, 0, 10]), (True, [np.nan] * 4)])
def test_head_speeds_are_per_second_and_unknown_in_a_photo(is_photo, speeds):
    sampler, empty_values = EvidenceSampler(), np.zeros(0)
    for time in np.arange(10) / STEP_RATE:
        measurement = FaceMeasurement(
            0, None, Pose(20 * time, -5 * time, 3), 60 * np.exp(time / 10), empty_values, empty_values, False
        )
        evidence = sampler.sample_evidence(empty_values, measurement, is_photo)
    np.testing.assert_allclose(evidence, speeds)


@pytest.mark.parametrize(("state", "axis"), [("agreeing", "pitch"), ("disagreeing", "yaw")])
def test_nod_and_shake_give_their_states(bundle, state, axis):
    assert get_started_names(run_script(bundle, lambda t: {axis: compute_oscillation(t, 7, 1, 4)})[1], "state") == [
        state
    ]


def create_head_movement_script(**values):
    return lambda t: (
        {
            "yaw": compute_oscillation(t, 9, 1, 5),
            "pitch": compute_trapezoid(t, 1, 5, -20),
            "size": 60 - compute_trapezoid(t, 1, 5, 12),
        }
        | values
    )


def test_head_movement_without_known_aus_gives_unknown_emotions_and_states(bundle):
    results, events = run_script(bundle, create_head_movement_script(**dict.fromkeys(bundle.manifest.aus, np.nan)))
    assert "head_down" in get_started_names(events, "gesture")
    assert np.isnan([result.faces[0].get_probabilities("emotion", "state") for result in results]).all()
    assert classify_results(bundle, results) is None


def test_head_movement_with_a_neutral_face_gives_no_emotion(bundle):
    assert not get_started_names(run_script(bundle, create_head_movement_script())[1], "emotion")


def test_emotions_are_unknown_from_the_first_frame_with_unknown_aus(bundle):
    unknown_aus, joy_script = dict.fromkeys(bundle.manifest.aus, np.nan), create_prototype_script("joy")
    results, _ = run_script(bundle, lambda t: unknown_aus if t > 3.01 else joy_script(t), seconds=3.2)
    for result in results:
        assert np.isnan(result.faces[0].get_probabilities("emotion")).all() == (result.time > 3.01)


def test_clip_is_not_neutral_while_a_competing_emotion_is_unknown(bundle):
    tables, means = bundle.get_table("emotions.msgpack", EmotionTables), np.zeros(len(bundle.manifest.dbn_names))
    means[tables.clip_labels[0]] = np.nan
    assert classify_clip(bundle.manifest.dbn_names, means, tables) is None


def test_signal_evidence_is_used_only_while_all_its_signals_are_known(bundle):
    manifest, tables = bundle.manifest, bundle.get_table("emotions.msgpack", EmotionTables)
    weights = np.zeros((2, 2, len(manifest.dbn_names)))
    weights[:, 0, manifest.dbn_names.index("anger")] = 4
    evidence = SignalEvidence(
        ["first", "second"], weights, np.zeros_like(weights[:, 0]), np.ones(len(manifest.dbn_names))
    )
    member = encode_table(msgspec.structs.replace(tables, signal_evidence=evidence))
    signal_bundle = add_signals(bundle, "second", "first").replace({"emotions.msgpack": member})
    _, events = run_script(signal_bundle, lambda _: {"first": 3.0, "second": 0.0, "AU04": 0.6})
    assert next(event.because for event in events if event.name == "anger")[0] == "AU04"
    partial_results, _ = run_script(signal_bundle, create_prototype_script("joy", first=3.0))
    table_results, _ = run_script(bundle, create_prototype_script("joy"))
    np.testing.assert_allclose(
        *(results[120].faces[0].probabilities for results in (partial_results, table_results)), atol=1e-6
    )
