"""The face network: one call on all faces of a frame gives their geometry and all their expression outputs."""

import math
from collections.abc import Callable, Sequence

import cv2
import msgspec
import numpy as np

from mien.bundle import Bundle
from mien.bundle.session import select_fastest_session
from mien.core.arrays import Array
from mien.core.geometry import Box, Pose
from mien.sources.image import Image
from mien.tracking.face import FaceFit
from mien.tracking.region import Region

GRAPH_MEMBER, TABLE_MEMBER = "face.onnx", "face.msgpack"
SIDE_PER_SIZE = 2.76
"""A region's side in face units, which are distances between the outer eye corners."""
SCALAR_COUNT = 9
"""The first outputs: the face's x, y, log size and roll in the crop; yaw, pitch; and the logits of the confidence,
the eyes' visibility and the mouth's."""


class FaceNetworkTable(msgspec.Struct):
    """How to feed the graph and read its outputs. Geometry is in face units from the crop's center."""

    input_height: int
    input_width: int
    pixels_per_unit: float
    spans: dict[str, tuple[int, int]]
    """The start and stop of `signature`, `outline` (x and y of each point, ears first), `shape` and `embedding`."""
    shape_mean: np.ndarray
    """Shape (468 * 3,)."""
    shape_basis: np.ndarray
    """Shape (coefficient_count, 468 * 3)."""


class NetworkFitter:
    """A `FaceFitter`."""

    confirmation_logit, retention_logit = 6.3, 4.5
    """Lettering reaches 6 and objects 4. Of tightly cropped everyday faces, 96% exceed 4.5."""

    def __init__(self, bundle: Bundle) -> None:
        self.table = table = bundle.get_table(TABLE_MEMBER, FaceNetworkTable)
        self.slices = {name: slice(*span) for name, span in table.spans.items()}
        blank = np.zeros((1, table.input_height, table.input_width), np.uint8)
        self._session = select_fastest_session([bundle.get_member(GRAPH_MEMBER)], faces=blank)

    def fit_faces(self, image: Image, regions: Sequence[Region]) -> list["NetworkFit"]:
        height, width, transforms = self.table.input_height, self.table.input_width, []
        crops = np.empty((len(regions), height, width), np.uint8)
        for index, (x, y, side, angle) in enumerate(regions):
            scale = side / SIDE_PER_SIZE / self.table.pixels_per_unit
            cos, sin = scale * math.cos(angle), scale * math.sin(angle)
            left, top = x - (cos * width - sin * height) / 2, y - (sin * width + cos * height) / 2
            transforms.append(np.array([[cos, -sin, left], [sin, cos, top]]))
            crops[index] = image.warp_gray(transforms[-1], width, height)
        (outputs,) = self._session(faces=crops)
        return [
            NetworkFit(self, region, transforms[index], crops[index], outputs[index])
            for index, region in enumerate(regions)
        ]


class NetworkFit(FaceFit):
    def __init__(self, fitter: NetworkFitter, crop_region: Region, transform: Array, crop: Array, outputs: Array):
        self._fitter, self.crop_transform, self.gray_crop = fitter, transform, crop
        self.outputs = outputs
        """Shape (output_count,)."""
        u, v, log_scale, roll, yaw, pitch, self.confidence, eyes, mouth = outputs[:SCALAR_COUNT].tolist()
        x, y, side, angle = crop_region
        unit = side / SIDE_PER_SIZE
        cos, sin = unit * math.cos(angle), unit * math.sin(angle)
        self._to_image = (cos, -sin, x), (sin, cos, y)
        roll = math.remainder(angle + roll, math.tau)
        scale = math.exp(min(max(log_scale, -1), 1))
        self.region = Region(x + cos * u - sin * v, y + sin * u + cos * v, side * scale, roll)
        self._pose = Pose(yaw, pitch, math.degrees(roll))
        self.is_occluded = eyes < 0 or mouth < 0

    @property
    def pose(self) -> Pose:
        return self._pose

    @property
    def size(self) -> float:
        return self.region.side / SIDE_PER_SIZE

    @property
    def signature(self) -> list[float]:
        return list(self.outputs[self._fitter.slices["signature"]].tolist())

    def compute_box(self) -> Box:
        outline = self.outputs[self._fitter.slices["outline"]].reshape(1, -1, 2)
        coordinates = cv2.transform(outline, np.array(self._to_image)).ravel().tolist()
        xs, ys = coordinates[::2], coordinates[1::2]
        left, top = min(xs), min(ys)
        return Box(left, top, max(xs) - left, max(ys) - top)

    def compute_ear_center(self) -> tuple[float, float]:
        u1, v1, u2, v2 = self.outputs[self._fitter.slices["outline"]][:4].tolist()
        x, y = (a * (u1 + u2) / 2 + b * (v1 + v2) / 2 + offset for a, b, offset in self._to_image)
        return x, y

    def get_landmark_function(self) -> Callable[[], Array]:
        return _LazyLandmarks(self._fitter.table, self.outputs[self._fitter.slices["shape"]].copy(), self._to_image)


class _LazyLandmarks:
    __slots__ = "_coefficients", "_landmarks", "_table", "_to_image"

    def __init__(self, table: FaceNetworkTable, coefficients: Array, to_image: Sequence[Sequence[float]]) -> None:
        self._table, self._coefficients, self._to_image = table, coefficients, to_image
        self._landmarks: Array | None = None

    def __call__(self) -> Array:
        if self._landmarks is None:
            (a, b, x), (c, d, y) = self._to_image
            in_units = (self._table.shape_mean + self._coefficients @ self._table.shape_basis).reshape(1, -1, 3)
            transform = np.array([[a, b, 0, x], [c, d, 0, y], [0, 0, math.hypot(a, c), 0]])
            self._landmarks = cv2.transform(in_units, transform)[0]
        return self._landmarks
