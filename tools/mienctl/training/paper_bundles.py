"""Bundles with the face mesh and one kind of head each: the papers' three, and the teacher of the face network."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from mien.bundle import Bundle
from mien.bundle.tables import encode_table
from mien.core.arrays import Array
from mien.core.measurements import PRESENCE_INTENSITY
from mien.emotions.dbn import EmotionTables
from mienctl.export.face_network import AUS
from mienctl.export.package import assemble_bundle
from mienctl.training.default_manifest import build_action_units, build_manifest
from mienctl.training.faces import SyntheticDataset
from mienctl.training.heads.fitting import HEAD_KINDS, add_descriptor, fit_head, refit_head
from mienctl.training.samples import concatenate_samples, select_samples
from mienctl.training.tracking import fit_identity_model, fit_neutral_model, fit_shape_model

TEACHER_KIND = "network"
"""A multilayer perceptron on SIFT descriptors and landmarks."""
PAPER_KINDS = "sift-svm", "gabor-svm", "rules"
_TUNING_INTERVAL = 6
_MAX_PAPER_SAMPLE_COUNT = 14_000


def fit_mesh_bundles(
    data_directory: Path,
    mean_shape: Array,
    kinds: list[str],
    render_count: int,
    seed: int,
    report: Callable[[str], None],
) -> dict[str, Bundle]:
    """By kind, a bundle without temporal models, fitted on renders and real photos. The real ones count twice."""
    dataset = SyntheticDataset(data_directory, mean_shape, held_out=False)
    photos = dataset.sample_photos(seed)
    samples = concatenate_samples([dataset.generate_renders(render_count, seed), photos, photos])
    samples["present"] = (samples["levels"] >= PRESENCE_INTENSITY).astype(np.float32)
    neutral_model = fit_neutral_model(samples)
    tables = {
        "shape.msgpack": encode_table(fit_shape_model(mean_shape, samples)),
        "identity.msgpack": encode_table(fit_identity_model(samples)),
        "neutral.msgpack": encode_table(neutral_model),
    }
    is_tuning, bundles = samples["person"] % _TUNING_INTERVAL == 0, {}
    is_sampled = np.random.default_rng(seed).random(len(is_tuning)) < _MAX_PAPER_SAMPLE_COUNT / (~is_tuning).sum()
    for kind in kinds:
        report(f"Fitting the {kind} heads")
        train, tune = (
            add_descriptor(select_samples(samples, rows), HEAD_KINDS[kind][0], neutral_model)
            for rows in (~is_tuning & (is_sampled | (kind == TEACHER_KIND)), is_tuning)
        )
        head = fit_head(kind, train, tune, AUS, seed)
        head = refit_head(head, kind, concatenate_samples([train, tune]), tune, AUS, seed)
        member = f"{kind}.onnx"
        outputs = {name: (member, index) for index, name in enumerate([*AUS, *(f"{au}_presence" for au in AUS)])}
        manifest = build_manifest(build_action_units(outputs, head.scale.tolist(), {}))
        bundles[kind] = assemble_bundle(Bundle(manifest, tables | {member: head.serialize_graph()}))
    return bundles


def add_temporal_models(bundle: Bundle, default: Bundle) -> Bundle:
    """`bundle` with the gestures and DBNs of `default`, less the evidence that only the face network gives."""
    emotions = msgspec.structs.replace(default.get_table("emotions.msgpack", EmotionTables), signal_evidence=None)
    return bundle.replace(
        {"gestures.msgpack": default.files["gestures.msgpack"], "emotions.msgpack": encode_table(emotions)}
    )
