"""The latency and onset error of events, on rendered clips in which an action starts at a known time."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.arrays import Array
from mien.core.geometry import Pose
from mien.core.results import Event
from mien.pipeline import Pipeline
from mien.sources.frame import Frame
from mien.sources.image import Image
from mienctl.synthesis.render_parameters import RenderParameters
from mienctl.synthesis.renderer import Renderer
from mienctl.synthesis.wrinkles import generate_wrinkle_maps
from mienctl.training.faces import SyntheticDataset, compute_mean_shape

_ACTIONS = {
    ("smile", "AU12"): {"AU12": 3.5, "AU06": 2.0},
    ("brow_raise", "AU01"): {"AU01": 3.5, "AU02": 3.5},
    ("frown", "AU04"): {"AU04": 3.5},
}
"""The peak intensities of each action, by the names of its events."""
_RISE_TIMES = 0.15, 0.4
"""Seconds of the linear rise from rest to the peak."""
_IDENTITY_COUNT, _FPS, _CLIP_SECONDS = 12, 30, 2.4
_SENSOR_NOISE = 2.0
_MAX_ONSET_ERROR = 0.07


def measure_render_timing(data_directory: Path, bundle: Bundle) -> Iterator[tuple[str, ...]]:
    """For each event and rise time: detections, median latency, median onset error, and onsets within 70 ms."""
    dataset = SyntheticDataset(data_directory, compute_mean_shape(data_directory), held_out=True)
    rng = np.random.default_rng(0)
    renderer, wrinkles = Renderer(dataset.model), generate_wrinkle_maps(rng)
    errors = defaultdict[tuple[str, float], list[tuple[float, float]]](list)
    for seed in range(_IDENTITY_COUNT):
        _, parameters = dataset.sample_identity(wrinkles, rng)
        for names, peak_intensities in _ACTIONS.items():
            render = functools.cache(functools.partial(_render_action, renderer, parameters, peak_intensities, seed))
            for rise_time in _RISE_TIMES:
                true_onset = rng.uniform(1.2, 1.4)
                starts = _find_first_starts(bundle, render, true_onset, rise_time, rng)
                for name in filter(starts.__contains__, names):
                    errors[name, rise_time].append((starts[name].t - true_onset, starts[name].onset - true_onset))
    for name in (name for names in _ACTIONS for name in names):
        for rise_time in _RISE_TIMES:
            latencies, onset_errors = np.array(errors[name, rise_time] or [(np.nan, np.nan)]).T
            detected_count, accurate_count = (
                len(errors[name, rise_time]),
                (np.abs(onset_errors) <= _MAX_ONSET_ERROR).sum(),
            )
            times = (
                f"{1000 * value:.0f} ms" if detected_count else ""
                for value in (np.median(latencies), np.median(np.abs(onset_errors)))
            )
            yield (
                name,
                f"{1000 * rise_time:.0f} ms",
                f"{detected_count} of {_IDENTITY_COUNT}",
                *times,
                f"{accurate_count} of {detected_count}",
            )


def _render_action(
    renderer: Renderer, parameters: RenderParameters, peak_intensities: dict[str, float], seed: int, fraction: float
) -> Array:
    """The same seed gives the same light, gaze and asymmetry in every frame."""
    intensities = {au: fraction * intensity for au, intensity in peak_intensities.items()}
    return renderer.render(parameters, intensities, Pose(0, 0, 0), np.random.default_rng(seed), scene_seed=seed).image


def _find_first_starts(
    bundle: Bundle, render: Callable[[float], Array], true_onset: float, rise_time: float, rng: np.random.Generator
) -> dict[str, Event]:
    """The first start of each label after `true_onset`. `render` takes the fraction of the peak."""
    pipeline, starts = Pipeline(bundle, AnalysisSettings(shoulders=False)), dict[str, Event]()
    for index in range(round(_CLIP_SECONDS * _FPS)):
        time = index / _FPS
        clean_image = render(min(max((time - true_onset) / rise_time, 0), 1))
        noise = _SENSOR_NOISE * rng.standard_normal(clean_image.shape, np.float32)
        image = Image.from_planes((clean_image + noise).clip(0, 255).astype(np.uint8))
        for event in pipeline.process_frame(Frame(index, time, image)).events:
            if event.phase == "start" and time > true_onset:
                starts.setdefault(event.name, event)
    return starts
