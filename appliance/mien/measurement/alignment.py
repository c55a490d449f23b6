"""Girard et al.'s registration: a similarity warp to the average pose at 128x128."""

import cv2
import numpy as np

from mien.core.arrays import Array
from mien.sources.image import Image
from mien.tracking import landmark_indices
from mien.tracking.face import FaceFit
from mien.tracking.mesh import MeshFit
from mien.tracking.pose import align_procrustes
from mien.tracking.region import CROP_SIZE

SIZE = 128
_EYE_WIDTH = 58
_EYE_Y = 48


class Alignment:
    def __init__(self, mean_shape: Array) -> None:
        self._mean_shape = mean_shape
        eye_midpoint = mean_shape[[landmark_indices.RIGHT_EYE_OUTER, landmark_indices.LEFT_EYE_OUTER], :2].mean(0)
        target = (mean_shape[landmark_indices.RIGID, :2] - eye_midpoint) * _EYE_WIDTH + (SIZE / 2, _EYE_Y)
        # Least squares for (a, b, tx, ty) in x' = ax - by + tx and y' = bx + ay + ty.
        rows = [row for x, y in target for row in ([x, -y, 1, 0], [y, x, 0, 1])]
        self._pseudoinverse = np.linalg.pinv(rows)

    def extract_features(self, fit: FaceFit, image: Image) -> dict[str, Array]:
        """The inputs of the papers' descriptors.

        `face` is the gray face (SIZE, SIZE), `face_landmarks` its landmarks (468, 2) in those pixels, and `shape` the
        landmarks (468, 3) normalized for pose and scale.
        """
        landmarks = fit.get_landmark_function()()
        shape = align_procrustes(landmarks, self._mean_shape)[0].astype(np.float32)
        if isinstance(fit, MeshFit):  # its crop is the source that stored bundles were trained on
            source, points = fit.gray_crop, fit.crop_landmarks[:, :2]
        else:
            to_image = fit.region.get_crop_transform()
            source = image.warp_gray(to_image, CROP_SIZE, CROP_SIZE)
            points = cv2.transform(landmarks[None, :, :2], cv2.invertAffineTransform(to_image))[0]
        a, b, x, y = (self._pseudoinverse @ points[landmark_indices.RIGID].ravel()).tolist()
        transform = cv2.invertAffineTransform(np.array([[a, -b, x], [b, a, y]], np.float32))
        face = cv2.warpAffine(source, transform, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE)
        return {"shape": shape, "face": face, "face_landmarks": cv2.transform(points[None], transform)[0]}
