"""AUs and pose on renders of the held-out people. Each is one photo, with no neutral given."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import matthews_corrcoef

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.core.geometry import Pose
from mien.core.measurements import PRESENCE_INTENSITY
from mien.sources.image import Image
from mien.tracking.pose import ShapeModel
from mienctl.evaluation.statistics import compute_icc_3_1
from mienctl.export.face_network import AUS
from mienctl.model_card.clip_sets import list_expressive_clips
from mienctl.model_card.openface import average_correlations, compute_au_correlations
from mienctl.model_card.runner import BundleRunner
from mienctl.model_card.studio_photos import compute_smile_aucs
from mienctl.model_card.tables import Row, Table, compute_mean, format_fraction
from mienctl.synthesis.camera import degrade_image
from mienctl.synthesis.expressions import sample_intensities
from mienctl.synthesis.renderer import Renderer
from mienctl.synthesis.wrinkles import generate_wrinkle_maps
from mienctl.training.faces import RENDERS_PER_IDENTITY, SyntheticDataset

_RENDER_COUNT, _HEAD_RENDER_COUNT, _SEED = 1200, 400, 1
_POSE_DEVIATIONS, _MAX_POSE = np.array([15, 10, 4]), np.array([60, 42, 20])


class Renders(NamedTuple):
    images: Array
    intensities: Array
    """(renders, AUS)"""
    poses: Array
    """(renders, 3), in degrees."""
    scales: Array
    """The factor by which each image was downsampled, before it was enlarged again."""
    is_speaking: Array


class RenderResults(NamedTuple):
    """NaN where no face was found."""

    intensities: Array
    probabilities: Array
    """Both (renders, AUS)."""
    poses: Array
    widths: Array
    """In pixels."""


def measure_renders(runner: BundleRunner) -> Iterator[Table]:
    renders = _generate_renders(runner)
    results = _analyze_renders(runner, renders)
    title = f"{len(renders.images)} renders"
    rows: list[Row] = []
    for au, mcc, truth, intensity, probability in zip(
        AUS,
        _compute_mccs(renders, results),
        renders.intensities.T,
        results.intensities.T,
        results.probabilities.T,
        strict=True,
    ):
        is_known = np.isfinite(intensity)
        icc = compute_icc_3_1(np.column_stack([truth, intensity])[is_known]) if truth[is_known].any() else np.nan
        rows.append((au, mcc, icc, f"{compute_mean((probability - (truth >= PRESENCE_INTENSITY)) ** 2):.3f}"))
    yield Table("by AU", [title, "MCC", "intensity ICC", "Brier score"], rows)

    angle, widths = np.abs(renders.poses[:, :2]).max(1), results.widths * renders.scales
    brightness = renders.images[:, 85:145, 85:140].mean((1, 2, 3)) / 255
    masks = {
        "all": angle >= 0,
        "turned under 15°": angle < 15,
        "turned 15° to 30°": (angle >= 15) & (angle < 30),
        "turned over 30°": angle >= 30,
        "detail of under 56 pixels across": widths < 56,
        "detail of over 80 pixels across": widths > 80,
        "brightness under 20%": brightness < 0.2,
        "brightness over 45%": brightness > 0.45,
        "speaking": renders.is_speaking,
    }
    is_found, errors = np.isfinite(widths), np.abs(results.poses - renders.poses)[:, :2]
    rows = [
        (
            name,
            format_fraction(is_found[mask]),
            f"{compute_mean(np.isnan(results.probabilities[mask & is_found]).ravel()):.0%}",
            compute_mean(_compute_mccs(renders, results, mask)),
            *(f"{compute_mean(own):.1f}°" for own in errors[mask].T),
        )
        for name, mask in masks.items()
    ]
    yield Table("by condition", [title, "found", "AUs unknown", "mean MCC", "yaw error", "pitch error"], rows)


def compare_heads(runner: BundleRunner, heads_directory: Path) -> Iterator[Table]:
    """The bundle under test, then each bundle in `heads_directory`."""
    renders = Renders(*(column[:_HEAD_RENDER_COUNT] for column in _generate_renders(runner)))
    runners = {"this bundle": runner} | {
        path.stem: BundleRunner(runner.data_directory, Bundle.load(path), runner.max_item_count)
        for path in sorted(heads_directory.glob("*.mien"))
    }
    rows = [
        (
            name,
            compute_mean(_compute_mccs(renders, _analyze_renders(own, renders))),
            average_correlations(compute_au_correlations(own, list_expressive_clips(own.data_directory))),
            *(f"{auc:.3f}" for auc in compute_smile_aucs(own).values()),
        )
        for name, own in runners.items()
    ]
    mcc_title = f"{len(renders.images)} renders: mean MCC"
    yield Table("heads", ["head", mcc_title, "OpenFace: r, expressive clips", "London: AUC of AU12", "of AU06"], rows)


@functools.lru_cache(1)
def _generate_renders(runner: BundleRunner) -> Renders:
    mean_shape = runner.bundle.get_table("shape.msgpack", ShapeModel).mean
    dataset = SyntheticDataset(runner.data_directory, mean_shape, held_out=True)
    rng = np.random.default_rng(_SEED)
    renderer, wrinkles, rows = Renderer(dataset.model), generate_wrinkle_maps(rng), []
    for index in range(runner.max_item_count or _RENDER_COUNT):
        if index % RENDERS_PER_IDENTITY == 0:
            subject_index, parameters = dataset.sample_identity(wrinkles, rng)
        is_speaking = rng.random() < 0.15
        intensities = sample_intensities(rng, speaking=is_speaking)
        pose = Pose(*rng.normal(0, _POSE_DEVIATIONS * (1.8 if rng.random() < 0.12 else 1)).clip(-_MAX_POSE, _MAX_POSE))
        smile_subject = dataset.sample_smile_subject(subject_index, intensities, rng)
        render = renderer.render(parameters, intensities, pose, rng, smile_subject=smile_subject, speaking=is_speaking)
        image, scale = degrade_image(render.image, rng)
        rows.append((image, [render.intensities.get(au, 0.0) for au in AUS], pose, scale, is_speaking))
    return Renders(*map(np.array, zip(*rows, strict=True)))


def _analyze_renders(runner: BundleRunner, renders: Renders) -> RenderResults:
    columns, unknown = [*map(runner.aus.index, AUS)], np.full(len(AUS), np.nan)
    faces = (runner.measure_photo(Image.from_planes(image)) for image in renders.images)
    rows = [
        (face.intensity[columns], face.probability[columns], face.pose, face.box.width)
        if face
        else (unknown, unknown, unknown[:3], np.nan)
        for face in faces
    ]
    return RenderResults(*map(np.array, zip(*rows, strict=True)))


def _compute_mccs(renders: Renders, results: RenderResults, mask: Array | bool = True) -> list[float]:
    """For each of AUS, over the renders in `mask` in which it is known."""
    truths, known_masks = renders.intensities.T >= PRESENCE_INTENSITY, np.isfinite(results.probabilities).T & mask
    return [
        matthews_corrcoef(truth[is_known], probability[is_known] > 0.5) if len({*truth[is_known]}) == 2 else np.nan
        for truth, probability, is_known in zip(truths, results.probabilities.T, known_masks, strict=True)
    ]
