import numpy as np

from mien.core.analysis_settings import AnalysisSettings
from mien.core.event_settings import DEFAULT_EVENT_SETTINGS
from mien.core.geometry import Box, Pose
from mien.core.measurements import FaceMeasurement, FrameMeasurements, Shoulders
from mien.events.temporal_pipeline import TemporalPipeline

FRAME_SIZE = 640, 480


def compute_trapezoid(time, start, end, level=1.0, rise_time=0.25):
    """Rises to `level` from `start`, and falls from `end`."""
    return level * float(np.interp(time, [start, start + rise_time, end, end + rise_time], [0, 1, 1, 0]))


def compute_oscillation(time, amplitude, start=2.0, end=3.5, frequency=2.0):
    return amplitude * np.sin(2 * np.pi * frequency * (time - start)) * (start < time < end)


def create_measurement(bundle, values, rng, face_id=0):
    """A face with `values` by name, plus noise. Other AUs and angles are 0, and other signals are unknown."""
    manifest = bundle.manifest
    noise = rng.normal(0, 0.08, len(manifest.aus))
    intensity = (np.array([values.get(au, 0.0) for au in manifest.aus]) + noise).clip(0, 5)
    return FaceMeasurement(
        face_id,
        Box(values.get("left", 0), 0, 100, 100),
        Pose(*(values.get(name, 0.0) + rng.normal(0, 0.3) for name in Pose._fields)),
        values.get("size", 60.0),
        intensity,
        1 / (1 + np.exp(-3 * (intensity - 1.5))),
        values.get("speaking", False),
        Shoulders(*[values.get("shoulders", np.nan)] * 2),
        signals=np.array([values.get(name, np.nan) for name in manifest.signals]),
    )


def generate_measurements(bundle, script, seconds=6.0, fps=30, drop_rate=0.0):
    """Frames of one face whose values are `script(time)`. The face is missing where that is None."""
    rng = np.random.default_rng(0)
    for index in range(round(seconds * fps)):
        values = script(time := index / fps)
        faces = [] if values is None else [create_measurement(bundle, values, rng)]
        if rng.random() >= drop_rate:
            yield FrameMeasurements(index, time, faces, frame_size=FRAME_SIZE)


def run_script(bundle, script, settings=None, event_settings=DEFAULT_EVENT_SETTINGS, **options):
    """The frame results and all events for `generate_measurements(bundle, script, **options)`."""
    pipeline = TemporalPipeline(bundle, settings or AnalysisSettings(), event_settings)
    results = [*map(pipeline.process_measurements, generate_measurements(bundle, script, **options))]
    return results, [event for result in results for event in result.events] + pipeline.close()


def get_started_names(events, kind):
    return [event.name for event in events if (event.kind, event.phase) == (kind, "start")]


def add_signals(bundle, *names):
    return bundle.replace({}, signals=list(dict.fromkeys([*bundle.manifest.signals, *names])))
