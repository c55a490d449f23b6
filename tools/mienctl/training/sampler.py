"""Extracting training features for the papers' heads from images, with the device's own code."""

import functools
from typing import cast

import numpy as np

from mien.bundle.session import OnnxSession
from mien.core.arrays import Array
from mien.measurement.alignment import Alignment
from mien.sources.image import Image
from mien.tracking.identity import compute_identity_features
from mien.tracking.landmarker import Landmarker
from mien.tracking.mesh import MeshFit, MeshFitter
from mien.tracking.pose import align_procrustes, compute_pose_features
from mien.tracking.region import Region
from mienctl.export.tracker import export_tracker
from mienctl.training.samples import SampleTable


@functools.cache
def _get_landmarker() -> Landmarker:
    graphs = export_tracker()
    return Landmarker(OnnxSession(graphs["detector.onnx"]), MeshFitter(OnnxSession(graphs["mesh.onnx"])))


def find_mesh(image: Image) -> MeshFit | None:
    return cast(MeshFit | None, next(iter(_get_landmarker().find_faces(image, [], 1, thorough=True)), None))


def fit_mesh(image: Image, region: Region, max_iterations: int = 2) -> MeshFit | None:
    return cast(MeshFit | None, _get_landmarker().fit_faces(image, [region], max_iterations)[0])


class FaceSampler:
    def __init__(self, mean_shape: Array) -> None:
        self._mean = mean_shape
        self._alignment = Alignment(mean_shape)

    def sample_jittered(self, image: Image, region: Region, rng: np.random.Generator) -> SampleTable | None:
        """Features of the face in `region`, tracked from a randomly perturbed crop as during head movement."""
        mesh = fit_mesh(image, region, max_iterations=1)
        if mesh:
            x, y, side, angle = mesh.region
            dx, dy, scale_change, rotation = rng.normal(0, [0.015, 0.015, 0.03, 0.025]).tolist()
            jittered = Region(x + dx * side, y + dy * side, side * (1 + scale_change), angle + rotation)
            mesh = fit_mesh(image, jittered, max_iterations=1)
        return self.extract_features(mesh, image) if mesh else None

    def extract_features(self, mesh: MeshFit, image: Image) -> SampleTable:
        shape, pose, _ = align_procrustes(mesh.landmarks, self._mean)
        return self._alignment.extract_features(mesh, image) | {
            "identity_features": compute_identity_features(mesh.crop, mesh.crop_landmarks, shape),
            "pose_features": compute_pose_features(pose, shape).astype(np.float32),
            "width": np.array(mesh.compute_box().width),
        }
