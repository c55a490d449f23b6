"""The teacher: a bundle with the face mesh and a head that was trained on renders, which labels the real faces."""

import numpy as np
from joblib import Parallel, delayed

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.measurement.descriptor_heads import DescriptorHeads
from mien.sources.image import Image
from mien.tracking.mesh import MeshFit, MeshFitter
from mien.tracking.region import Region
from mienctl.export.face_network import AUS
from mienctl.training.network.samples import CROP_SIZE, PIXELS_PER_UNIT, SampleTable

_ROWS_PER_TASK = 2000


def predict_teacher_labels(teacher: Bundle, real: SampleTable) -> dict[str, Array]:
    """`levels` (rows, len(AUS)) and `pose` (rows, 2) for the rows of `real`. NaN where a mesh finds no face."""
    parts = [slice(start, start + _ROWS_PER_TASK) for start in range(0, len(real["image"]), _ROWS_PER_TASK)]
    predict = delayed(_predict_rows)
    tasks = (predict(teacher.replace({}), real["image"][part], real["landmarks"][part]) for part in parts)
    outputs = np.concatenate(Parallel(-1)(tasks))
    return {"levels": outputs[:, : len(AUS)], "pose": outputs[:, len(AUS) :]}


def _predict_rows(teacher: Bundle, images: Array, landmarks: Array) -> Array:
    fitter, heads = MeshFitter.from_bundle(teacher), DescriptorHeads(teacher)
    columns = [*map(teacher.manifest.aus.index, AUS)]
    outputs = np.full((len(images), len(AUS) + 2), np.nan, np.float32)
    for row in np.flatnonzero(np.isfinite(landmarks[:, 0, 0])):
        image = Image.from_planes(images[row])
        region = Region.from_landmarks(landmarks[row].astype(np.float32) * PIXELS_PER_UNIT + CROP_SIZE // 2)
        if (fit := MeshFit(fitter, image, region)).confidence >= 0:
            levels = heads.predict_outputs([heads.extract_features(fit, image)])[0, columns]
            outputs[row] = *levels, *np.add(fit.pose[:2], fit.pose_correction)
    return outputs
