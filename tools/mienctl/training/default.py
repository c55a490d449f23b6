"""Trains every part of the default bundle from open data and one seed."""

from pathlib import Path

import numpy as np

from mien.bundle import Bundle
from mien.bundle.tables import encode_table
from mien.core.arrays import Array
from mienctl.datasets import crema, grid
from mienctl.datasets.patterns import read_published_patterns
from mienctl.export.face_network import AUS
from mienctl.export.package import assemble_bundle
from mienctl.training import paper_bundles
from mienctl.training.default_emotions import fit_default_emotions, measure_real_tracks
from mienctl.training.default_face_model import build_face_bundle
from mienctl.training.default_gestures import fit_gesture_tables
from mienctl.training.network.stages import NetworkTraining

_MESH_RENDER_COUNT = 52_000
_SHARED_TABLES = "shape.msgpack", "neutral.msgpack"
"""The default bundle keeps these, so that a lab can train the papers' heads on top of it."""


def train_default_bundles(
    training: NetworkTraining, render_count: int | None, *, with_paper_heads: bool
) -> tuple[Bundle, dict[str, Bundle]]:
    """The default bundle's trained files, and by kind the complete bundles with the mesh."""
    data_directory, seed = training.data_directory, training.seed
    kinds = [paper_bundles.TEACHER_KIND, *(paper_bundles.PAPER_KINDS if with_paper_heads else ())]
    render_count = render_count or training.scale_count(_MESH_RENDER_COUNT)
    mesh_bundles = paper_bundles.fit_mesh_bundles(
        data_directory, training.mean_shape, kinds, render_count, seed, training.report
    )
    training.teacher = mesh_bundles[paper_bundles.TEACHER_KIND]
    weights = training.get_network_weights()
    training.report("Fitting gestures, emotions and states")
    tables = {name: training.teacher.files[name] for name in _SHARED_TABLES}
    default = complete_default_bundle(data_directory, weights, tables, seed)
    return default, {kind: paper_bundles.add_temporal_models(bundle, default) for kind, bundle in mesh_bundles.items()}


def complete_default_bundle(
    data_directory: Path, weights: dict[str, Array], tables: dict[str, bytes], seed: int
) -> Bundle:
    """Everything that follows from the network's `weights`."""
    clips = [clip for clip in crema.list_clips(data_directory) if not clip.held_out]
    speech_clips = grid.list_speech_clips(data_directory, held_out=False)
    neutral_clips = {clip.person: clip.path for clip in clips if clip.emotion == "neutral"}
    bundle = build_face_bundle(weights, tables, [*neutral_clips.values(), *speech_clips])
    runnable = assemble_bundle(bundle)
    gestures = fit_gesture_tables(data_directory, np.random.default_rng(seed))
    tracks, patterns = measure_real_tracks(runnable, clips, speech_clips), read_published_patterns(data_directory, AUS)
    emotions = fit_default_emotions(runnable, gestures, tracks, patterns, np.random.default_rng(seed))
    return bundle.replace({"gestures.msgpack": encode_table(gestures), "emotions.msgpack": encode_table(emotions)})
