"""Face detection with BlazeFace."""

import math

import cv2
import numpy as np

from mien.bundle.session import OnnxSession
from mien.sources.image import Image
from mien.tracking.region import MARGIN, Region, Window

_STRIDE = 4
_BLOCK_SIZE = 32
_MASK_VALUE = 128
_SUPPRESSION_DISTANCE = 0.5


class Detector:
    def __init__(self, session: OnnxSession) -> None:
        self._session = session

    def detect_faces(
        self, image: Image, window: Window, size: int, min_logit: float, tracked_regions: list[Region]
    ) -> list[tuple[Region, float]]:
        """Regions with a logit above `min_logit`, highest first. The image's longer side is scaled to `size` pixels."""
        scale = size / max(image.width, image.height)
        (x, width), (y, height) = map(_align_span, window[:2], window[2:], image.get_scaled_size(scale), (scale, scale))
        scaled_image = image.warp_bgr(np.array([[1, 0, x], [0, 1, y]]) / scale, width, height)
        # A large face suppresses the logits of small ones, so tracked faces are masked.
        for region in tracked_regions:
            region.fill_face(scaled_image, scale, _MASK_VALUE, x / scale, y / scale)
        top, left = -height % _BLOCK_SIZE // 2, -width % _BLOCK_SIZE // 2
        padded_image = cv2.copyMakeBorder(
            scaled_image, top, -height % _BLOCK_SIZE - top, left, -width % _BLOCK_SIZE - left, cv2.BORDER_CONSTANT
        )
        (boxes,), ((logits,),) = self._session(image=padded_image)
        rows, columns = np.nonzero(logits > min_logit)
        detections: list[tuple[Region, float]] = []
        for i in np.argsort(-logits[rows, columns]):
            dx, dy, box_width, box_height, right_x, right_y, left_x, left_y = boxes[:8, rows[i], columns[i]].tolist()
            region = Region(
                float((columns[i] + 0.5) * _STRIDE + dx - left + x) / scale,
                float((rows[i] + 0.5) * _STRIDE + dy - top + y) / scale,
                MARGIN * max(box_width, box_height, 1) / scale,
                math.atan2(left_y - right_y, left_x - right_x),
            )
            if all(region.compute_distance(other) > _SUPPRESSION_DISTANCE for other, _ in detections):
                detections.append((region, logits.item(rows[i], columns[i])))
        return detections


def _align_span(start: float, end: float, limit: int, scale: float) -> tuple[int, int]:
    """The start and length of a scaled span, extended to a multiple of _BLOCK_SIZE but at most to `limit`."""
    length = min(math.ceil((end - start) * scale / _BLOCK_SIZE) * _BLOCK_SIZE, limit)
    return min(max(round(((start + end) * scale - length) / 2), 0), limit - length), length
