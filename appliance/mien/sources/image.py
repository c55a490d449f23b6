"""An image in the format in which its source delivered it.

Each stage needs only a small view. Orientation and color conversion are applied when that view is sampled,
so the cost of a frame is nearly independent of its size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mien.core.arrays import Array, BgrArray

_MAX_STRIDE = 2.5
"""Source pixels between the samples of a view."""
_MAX_OVERSAMPLING = 4
_MIN_PYRAMID_SIZE = 480
"""Images of at least this size are downsampled before warping, and smaller ones are oversampled. The self-test
images in stored bundles are smaller, and must keep giving their stored results."""
_BORDER_VALUE = 128
"""Gray in both YUV and BGR."""
_IDENTITY = np.eye(3)
_WARP_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


@dataclass(frozen=True, slots=True)
class Image:
    """Positions are in pixels from the top left corner of the upright image."""

    planes: Sequence[Array]
    """One uint8 plane, BGR (height, width, 3) or gray (height, width); or Y, U and V planes of 8 or 10 bits."""
    width: int
    height: int
    to_stored: Array
    """Shape (3, 3): from upright positions to positions in the first plane."""
    yuv_to_bgr: Array | None = None
    """Shape (3, 4): from (Y, U, V, 1). None for a single plane."""
    tone_curve: Array | None = None
    """A uint8 lookup table of shape (256,) that converts HDR views to SDR."""

    @classmethod
    def from_planes(cls, *planes: Array, yuv_to_bgr: Array | None = None, tone_curve: Array | None = None) -> "Image":
        """The planes are not copied."""
        return cls(planes, planes[0].shape[1], planes[0].shape[0], _IDENTITY, yuv_to_bgr, tone_curve)

    def rotate(self, degrees: int) -> "Image":
        """Clockwise, by a multiple of 90."""
        image = self
        for _ in range(degrees // 90 % 4):
            image = image._transform([[0, 1, 0], [-1, 0, image.height], [0, 0, 1]], image.height, image.width)
        return image

    def mirror(self) -> "Image":
        return self._transform([[-1, 0, self.width], [0, 1, 0], [0, 0, 1]], self.width, self.height)

    def orient(self, degrees: int, is_mirrored: bool) -> "Image":
        """Rotate clockwise, then mirror horizontally."""
        image = self.rotate(degrees)
        return image.mirror() if is_mirrored else image

    def resize(self, width: int, height: int) -> "Image":
        if width == self.width and height == self.height:
            return self
        return self._transform(np.diag([self.width / width, self.height / height, 1]), width, height)

    def warp_bgr(self, transform: Array, width: int, height: int) -> BgrArray:
        """A view of shape (height, width, 3). `transform`, of shape (2, 3), maps view positions to image positions."""
        stored_transform = self._compose_transform(transform)
        view = _warp_plane(self.planes[0], stored_transform, width, height)
        if self.yuv_to_bgr is not None:
            half_views = self._warp_chroma(stored_transform, width, height)
            chroma_views = [cv2.resize(half, (width, height), interpolation=cv2.INTER_LINEAR) for half in half_views]
            view = cv2.transform(cv2.merge([view, *chroma_views]), self.yuv_to_bgr)
        elif view.ndim == 2:
            view = cv2.cvtColor(view, cv2.COLOR_GRAY2BGR)
        return view if self.tone_curve is None else cv2.LUT(view, self.tone_curve)

    def warp_gray(self, transform: Array, width: int, height: int) -> Array:
        """As `warp_bgr`, for full-range luma of shape (height, width)."""
        view = _warp_plane(self.planes[0], self._compose_transform(transform), width, height)
        if self.yuv_to_bgr is not None:
            gain, u_weight, v_weight, offset = self.yuv_to_bgr[0].tolist()
            view = cv2.addWeighted(view, gain, view, 0, offset + 128 * (u_weight + v_weight))
        elif view.ndim == 3:
            view = cv2.cvtColor(view, cv2.COLOR_BGR2GRAY)
        return view if self.tone_curve is None else cv2.LUT(view, self.tone_curve)

    def to_bgr_array(self, scale: float = 1) -> BgrArray:
        return self.warp_bgr(np.eye(2, 3) / scale, *self.get_scaled_size(scale))

    def to_yuv420_planes(self, width: int, height: int) -> tuple[Array, Array, Array]:
        """Limited-range Y, U and V of the whole image at an even size. They may share memory with `planes`."""
        transform = np.array([[self.width / width, 0, 0], [0, self.height / height, 0]])
        if self.yuv_to_bgr is None or self.yuv_to_bgr[0, 0] < 1.1 or self.tone_curve is not None:
            pixels = cv2.cvtColor(self.warp_bgr(transform, width, height), cv2.COLOR_BGR2YUV_I420)
            u_plane, v_plane = pixels[height:].reshape(2, height // 2, width // 2)
            return pixels[:height], u_plane, v_plane
        if self.to_stored is _IDENTITY and self.planes[0].itemsize == 1:
            sizes = (width, height), (width // 2, height // 2), (width // 2, height // 2)
            luma, u_plane, v_plane = (
                plane if plane.shape[::-1] == size else cv2.resize(plane, size)
                for plane, size in zip(self.planes, sizes, strict=True)
            )
            return luma, u_plane, v_plane
        stored_transform = self._compose_transform(transform)
        u_plane, v_plane = self._warp_chroma(stored_transform, width, height)
        return _warp_plane(self.planes[0], stored_transform, width, height), u_plane, v_plane

    def get_scaled_size(self, scale: float) -> tuple[int, int]:
        return max(1, round(self.width * scale)), max(1, round(self.height * scale))

    def _warp_chroma(self, stored_transform: Array, width: int, height: int) -> list[Array]:
        """U and V at half the view's size, which is the resolution that video stores."""
        luma, *chroma = self.planes
        chroma_transform = stored_transform * [
            [chroma[0].shape[1] / luma.shape[1]],
            [chroma[0].shape[0] / luma.shape[0]],
        ]
        chroma_transform[:, :2] *= 2
        return [
            _warp_plane(plane, chroma_transform, -(-width // 2), -(-height // 2), antialias=False) for plane in chroma
        ]

    def _compose_transform(self, transform: Array) -> Array:
        if self.to_stored is _IDENTITY:
            return transform
        stored_transform: Array = self.to_stored[:2, :2] @ transform
        stored_transform[:, 2] += self.to_stored[:2, 2]
        return stored_transform

    def _transform(self, to_previous: Array | list[list[int]], width: int, height: int) -> "Image":
        return replace(self, width=width, height=height, to_stored=self.to_stored @ to_previous)


def downsample_image(image: Array, level_count: int = 1) -> Array:
    """Halve the size `level_count` times. OpenCV is far faster at this factor than at any other."""
    for _ in range(level_count):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image


def _warp_plane(plane: Array, transform: Array, width: int, height: int, *, antialias: bool = True) -> Array:
    """`antialias` filters a view that is much smaller than its source region, where bilinear sampling would alias."""
    (a, b, x), (c, d, y) = transform.tolist()
    level_count = math.ceil(math.log2(math.hypot(a, c) / _MAX_STRIDE))
    if antialias and level_count > 0 and min(plane.shape[:2]) >= max(_MIN_PYRAMID_SIZE, step := 2**level_count):
        top, bottom = _compute_span(y, c * width, d * height, plane.shape[0], step)
        left, right = _compute_span(x, a * width, b * height, plane.shape[1], step)
        plane = downsample_image(plane[top:bottom, left:right], level_count)
        a, b, x, c, d, y = (value / step for value in (a, b, x - left, c, d, y - top))
    oversampling = max(1, min(_MAX_OVERSAMPLING, round(math.hypot(a, c) / 1.8))) if antialias else 1
    a, b, c, d = a / oversampling, b / oversampling, c / oversampling, d / oversampling
    centered = np.array([[a, b, x + (a + b - 1) / 2], [c, d, y + (c + d - 1) / 2]])
    depth_scale = 1 if plane.itemsize == 1 else 4
    border_value = (_BORDER_VALUE * depth_scale,) * 3
    warped = cv2.warpAffine(
        plane, centered, (width * oversampling, height * oversampling), flags=_WARP_FLAGS, borderValue=border_value
    )
    if depth_scale > 1:
        warped = cv2.convertScaleAbs(warped, alpha=1 / depth_scale)
    return warped if oversampling == 1 else cv2.resize(warped, (width, height), interpolation=cv2.INTER_AREA)


def _compute_span(start: float, row_extent: float, column_extent: float, length: int, step: int) -> tuple[int, int]:
    """The range of one axis that a view covers, in multiples of `step`, with a margin of one step at each end."""
    low, high = (start + extreme(row_extent, 0) + extreme(column_extent, 0) for extreme in (min, max))
    first = min(max(int(low // step) - 1, 0), length // step - 1)
    return first * step, max(min(int(high // step) + 2, length // step), first + 1) * step
