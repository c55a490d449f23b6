import msgspec
import numpy as np
import pytest

from mien.core.analysis_settings import AnalysisSettings
from mien.core.errors import MienError
from mien.core.event_settings import EventSettings
from mien.core.measurements import FrameMeasurements
from mien.events.temporal_pipeline import TemporalPipeline
from support.tracks import (
    add_signals,
    compute_oscillation,
    compute_trapezoid,
    create_measurement,
    generate_measurements,
    get_started_names,
    run_script,
)


def create_settings(**sections):
    return msgspec.convert(sections, EventSettings)


def test_faces_processed_together_get_the_results_that_they_get_alone(bundle):
    """The faces enter at different times, and drop out of random frames."""
    rng, frames = np.random.default_rng(0), []
    for index in range(150):
        time = index / 24
        scripts = [
            {"AU12": compute_trapezoid(time, 1, 3, 4)},
            {"pitch": compute_oscillation(time, 8)},
            {"AU04": 3, "AU07": 3},
        ]
        faces = [
            create_measurement(bundle, values, rng, i)
            for i, values in enumerate(scripts)
            if index > 7 * i and rng.random() > 0.2
        ]
        frames.append(FrameMeasurements(index, time, faces))
    results = [*map(TemporalPipeline(bundle, AnalysisSettings()).process_measurements, frames)]
    for face_id in range(3):
        single_frames = [
            frame._replace(faces=[face for face in frame.faces if face.face == face_id]) for frame in frames
        ]
        single_results = [*map(TemporalPipeline(bundle, AnalysisSettings()).process_measurements, single_frames)]
        actual, expected = (
            [face.probabilities for result in run for face in result.faces if face.measurement.face == face_id]
            for run in (results, single_results)
        )
        np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_zones_follow_the_center_of_the_face(bundle):
    event_settings = create_settings(zones={"door": [0, 0, 0.4, 1], "room": [0, 0, 0.8, 1]})
    results, events = run_script(bundle, lambda t: {"left": 100 * t}, event_settings=event_settings)
    assert [results[index].faces[0].zone for index in (0, 90, 170)] == ["door", "room", None]
    assert [(event.name, event.phase) for event in events if event.kind == "zone"] == [
        ("door", "start"),
        ("room", "start"),
        ("door", "end"),
        ("room", "end"),
    ]


def test_attention_and_expressions_give_events(bundle):
    def script(t):
        return {"attention": float(1 < t < 3), "AU12": 3.2 + compute_oscillation(t, 0.4, 2, 5) if t > 2 else 0}

    event_settings = create_settings(expressions={"big_smile": "AU12 > 3"})
    _, events = run_script(add_signals(bundle, "attention"), script, event_settings=event_settings)
    starts = [event for event in events if event.kind in ("attention", "expression") and event.phase == "start"]
    assert [(event.name, round(event.onset)) for event in starts] == [("looking", 1), ("big_smile", 2)]


def test_live_settings_end_only_the_removed_and_disabled_events(bundle):
    frames = [*generate_measurements(bundle, lambda _: {"AU12": 4, "AU04": 4}, seconds=4)]
    pipeline = TemporalPipeline(
        bundle, AnalysisSettings(), create_settings(expressions={"old": "AU12", "kept": "AU04"})
    )
    for frame in frames[:60]:
        pipeline.process_measurements(frame)
    with pytest.raises(MienError):
        pipeline.update_event_settings(create_settings(expressions={"new": "AU99"}))
    new_settings = create_settings(events={"AU12": {"enabled": False}}, expressions={"kept": "AU04", "new": "AU12"})
    assert [(event.name, event.phase) for event in pipeline.update_event_settings(new_settings)] == [
        ("AU12", "end"),
        ("old", "end"),
    ]
    assert [
        event.name
        for frame in frames[60:]
        for event in pipeline.process_measurements(frame).events
        if event.kind in ("au", "expression")
    ] == ["new"]
    assert {"AU04", "kept", "new", "present"} <= {event.name for event in pipeline.close()}


def test_all_faults_of_the_settings_are_listed(bundle):
    event_settings = create_settings(events={"smle": {}}, expressions={"x": "AU12 >"}, zones={"door": [0.5, 0, 0.2, 1]})
    with pytest.raises(
        MienError, match=r"zones\.door: .*\nexpressions\.x: .*position 7\nevents\.smle: .*did you mean smile"
    ):
        TemporalPipeline(bundle, AnalysisSettings(), event_settings)


def test_disabled_emotions_also_hide_valence(bundle):
    signal_bundle = add_signals(bundle, "valence", "gaze_yaw")
    event_settings = create_settings(expressions={"positive": "valence > 0 or joy"})
    results, events = run_script(
        signal_bundle,
        lambda _: {"valence": 1, "gaze_yaw": 5, "AU12": 4},
        AnalysisSettings(emotions=False),
        event_settings,
    )
    signals = dict(zip(signal_bundle.manifest.signals, results[-1].faces[0].measurement.signals, strict=True))
    assert np.isnan(signals["valence"]) and signals["gaze_yaw"] == 5
    assert not get_started_names(events, "expression")


def test_end_of_presence_lists_the_untracked_spans(bundle):
    pipeline = TemporalPipeline(bundle, AnalysisSettings(), is_recording=True)
    frames = generate_measurements(bundle, lambda t: None if 1 <= t < 1.5 or t >= 3 else {}, fps=10)
    *_, end = (event for frame in frames for event in pipeline.process_measurements(frame).events)
    assert end.untracked == [(1, 1.5), (3, end.t)]
