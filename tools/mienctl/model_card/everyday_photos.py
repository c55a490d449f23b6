"""Tightly cropped everyday photos: FER2013 and FairFace."""

import tarfile
from collections.abc import Iterator

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

from mien.core.arrays import Array
from mien.sources.files import decode_photo, read_frames
from mien.sources.image import Image
from mienctl.datasets import fairface
from mienctl.evaluation.scoring import NO_FACE
from mienctl.labels.names import parse_label
from mienctl.model_card.emotions import LabelPairs, compute_recalls, create_confusion_table
from mienctl.model_card.runner import BundleRunner
from mienctl.model_card.tables import Table, format_fraction

_FER_AUS = {"joy": "AU12", "surprise": "AU02", "anger": "AU04"}


def compute_auc(positives: Array, negatives: Array) -> float:
    """Unknown values are left out."""
    positives, negatives = positives[np.isfinite(positives)], negatives[np.isfinite(negatives)]
    if not len(positives) or not len(negatives):
        return np.nan
    return float(roc_auc_score([1] * len(positives) + [0] * len(negatives), np.concatenate([positives, negatives])))


def measure_fer2013(runner: BundleRunner) -> Iterator[Table]:
    """A photo without a face or a label is a miss for recall, and is left out of the AUCs."""
    with tarfile.open(runner.data_directory / "evaluate-only" / "fer2013-sample.tar.gz") as archive:
        photos = [(member.name, file.read()) for member in archive if (file := archive.extractfile(member))]
    photos = [*runner.limit_items(photos)]
    labels = np.array([parse_label(name.split("/")[0]).name for name, _ in photos])
    images = [decode_photo(data, name).image for name, data in photos]
    (original, _), (enlarged, pairs) = (
        _score_fer2013(runner, own, labels) for own in (images, [*map(_enlarge_photo, images)])
    )
    rows = [(name, original[name], enlarged[name]) for name in original]
    yield Table("FER2013", ["FER2013, one photo", "48x48, as it is", "enlarged four times and padded"], rows)
    yield create_confusion_table("FER2013 confusion", "FER2013, enlarged", pairs)


def _enlarge_photo(image: Image) -> Image:
    pixels = cv2.resize(image.to_bgr_array(), (192, 192), interpolation=cv2.INTER_CUBIC)
    return Image.from_planes(cv2.copyMakeBorder(pixels, 64, 64, 64, 64, cv2.BORDER_REPLICATE))


def _score_fer2013(
    runner: BundleRunner, images: list[Image], labels: Array
) -> tuple[dict[str, str | float], LabelPairs]:
    faces, pairs = [], []
    for label, result in zip(labels.tolist(), map(runner.analyze_photo, images), strict=True):
        faces.append(result.measurements[0])
        pairs.append((label, result.label or ("unknown" if faces[-1] else NO_FACE)))
    scores: dict[str, str | float] = {
        "faces found": format_fraction([*map(bool, faces)]),
        "mean recall of seven classes": compute_recalls(pairs, sorted({*labels.tolist()}))[0],
    }
    for label, au in _FER_AUS.items():
        intensity = runner.get_intensities(faces, au)
        scores[f"{label} against neutral: AUC of {au}"] = compute_auc(
            intensity[labels == label], intensity[labels == "neutral"]
        )
        scores[f"photos with {au} known"] = format_fraction(np.isfinite(intensity))
    return scores, pairs


def measure_fairface(runner: BundleRunner) -> Iterator[Table]:
    photos = runner.limit_items([photo for photo in fairface.list_photos(runner.data_directory) if photo.held_out])
    is_found = np.array([bool(runner.measure_photo(next(read_frames(photo.path)).image)) for photo in photos])
    races, genders = np.array([(photo.race.replace("_", " "), photo.gender) for photo in photos]).T
    gender_masks = {"all": np.ones(len(photos), bool)} | {name: genders == name for name in sorted({*genders.tolist()})}
    race_masks = {"all": gender_masks["all"]} | {name: races == name for name in sorted({*races.tolist()})}
    rows = [
        (race, *(format_fraction(is_found[mask & other]) for other in gender_masks.values()))
        for race, mask in race_masks.items()
    ]
    yield Table("FairFace", ["FairFace, held-out photos: faces found", *gender_masks], rows)
