"""Landmarks from MediaPipe's face mesh, which bundles with the papers' face model use."""

from collections.abc import Callable, Sequence
from functools import cached_property

import cv2
import numpy as np

from mien.bundle import Bundle
from mien.bundle.session import OnnxSession, select_fastest_session
from mien.core.arrays import Array
from mien.core.geometry import Box, Pose
from mien.sources.image import Image
from mien.tracking import landmark_indices
from mien.tracking.face import FaceFit
from mien.tracking.identity import IdentityModel, compute_identity_features
from mien.tracking.pose import ShapeModel
from mien.tracking.region import CROP_SIZE, Region


class MeshFitter:
    """A `FaceFitter`. Without the two tables, its fits have landmarks but no pose, size or signature."""

    confirmation_logit, retention_logit = 7.0, 5.0
    """The mesh's logit reaches 6 on text and clouds, and exceeds 10 on most faces."""
    shape_model: ShapeModel
    identity_model: IdentityModel

    def __init__(self, session: OnnxSession) -> None:
        self.session = session

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "MeshFitter":
        graphs = bundle.get_member("mesh.onnx"), bundle.get_member("mesh.plain.onnx")
        fitter = cls(select_fastest_session(graphs, image=np.zeros((CROP_SIZE, CROP_SIZE, 3), np.uint8)))
        fitter.shape_model = bundle.get_table("shape.msgpack", ShapeModel)
        fitter.identity_model = bundle.get_table("identity.msgpack", IdentityModel)
        return fitter

    def fit_faces(self, image: Image, regions: Sequence[Region]) -> list["MeshFit"]:
        return [MeshFit(self, image, region) for region in regions]


class MeshFit(FaceFit):
    def __init__(self, fitter: MeshFitter, image: Image, crop_region: Region) -> None:
        self._fitter = fitter
        self.crop = crop_region.crop_image(image)
        self.crop_landmarks, logits = fitter.session(image=self.crop)
        self.confidence = logits.item(0)
        self.landmarks = crop_region.map_landmarks(self.crop_landmarks)
        """Shape (468, 3). Depth has the scale of the pixels, and increases away from the camera."""
        self.region = Region.from_landmarks(self.landmarks)
        self.crop_transform = crop_region.get_crop_transform()
        self.gray_crop = cv2.cvtColor(self.crop, cv2.COLOR_BGR2GRAY)

    @cached_property
    def _decomposition(self) -> tuple[Array, Pose, float, Array]:
        return self._fitter.shape_model.decompose_landmarks(self.landmarks)

    @property
    def shape(self) -> Array:
        """Shape (468, 3): the landmarks, normalized for pose and scale."""
        return self._decomposition[0]

    @property
    def pose(self) -> Pose:
        return self._decomposition[1]

    @property
    def size(self) -> float:
        return self._decomposition[2]

    @property
    def pose_correction(self) -> tuple[float, float]:
        yaw, pitch = self._decomposition[3].tolist()
        return yaw, pitch

    @cached_property
    def signature(self) -> list[float]:
        features = compute_identity_features(self.crop, self.crop_landmarks, self.shape)
        return list((self._fitter.identity_model.projection @ features).tolist())

    def compute_box(self) -> Box:
        return Box.from_landmarks(self.landmarks)

    def compute_ear_center(self) -> tuple[float, float]:
        x, y, _ = self.landmarks[[*landmark_indices.EARS]].mean(0).tolist()
        return x, y

    def get_landmark_function(self) -> Callable[[], Array]:
        return self.landmarks.view
