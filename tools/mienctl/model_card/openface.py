"""Agreement with OpenFace's AU intensities within real clips."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mien.core.analysis_settings import AnalysisSettings
from mien.core.resources import DEMO_CLIP
from mien.sources.frames_csv import read_measurements
from mienctl.model_card.clip_sets import list_expressive_clips, list_java_sed
from mienctl.model_card.runner import BundleRunner
from mienctl.model_card.tables import Row, Table, compute_correlation, compute_mean

_MIN_PEAK, _MIN_STANDARD_DEVIATION = 1.5, 0.3
"""Of OpenFace's intensity, for an AU to count as occurring in a clip."""


def compute_au_correlations(runner: BundleRunner, clips: Sequence[Path]) -> dict[str, list[float]]:
    """For each AU, the correlation in each clip in which it occurs."""
    reference_directory = runner.data_directory / "evaluate-only" / "openface-output"
    reference_paths = {path.stem: path for path in reference_directory.rglob("*.csv")}
    correlations = defaultdict(list)
    for clip in runner.limit_items(clips):
        measured = dict(enumerate(runner.analyze_file(clip).measurements))
        path = reference_paths["WolfgangLanger_Pexels" if clip == DEMO_CLIP else clip.stem]
        pairs = [
            (frame.faces[0].intensity, face.intensity)
            for _, frames in read_measurements(path, runner.bundle.manifest, AnalysisSettings())
            for frame in frames
            if frame.faces and (face := measured.get(frame.frame))
        ]
        for au, columns in zip(runner.aus, np.transpose(pairs), strict=False):
            reference, values = columns[:, np.isfinite(columns).all(0)]
            if len(reference) and reference.max() >= _MIN_PEAK and reference.std() > _MIN_STANDARD_DEVIATION:
                correlations[au].append(compute_correlation(reference, values))
    return correlations


def average_correlations(correlations: dict[str, list[float]]) -> float:
    """The mean over AUs of the mean over clips."""
    return compute_mean([*map(compute_mean, correlations.values())])


def measure_openface_agreement(runner: BundleRunner) -> Iterator[Table]:
    expressive = compute_au_correlations(runner, list_expressive_clips(runner.data_directory))
    java_sed = compute_au_correlations(runner, [*list_java_sed(runner.data_directory)])
    both = {au: values for au in runner.aus if (values := expressive.get(au, []) + java_sed.get(au, []))}
    rows: list[Row] = [
        (au, *(compute_mean(own.get(au, [])) for own in (expressive, java_sed, both)), len(both[au])) for au in both
    ]
    rows.append(("mean", *map(average_correlations, (expressive, java_sed, both)), ""))
    yield Table(
        "OpenFace", ["correlation with OpenFace", "expressive clips", "Java-SED", "all", "clips with the AU"], rows
    )
