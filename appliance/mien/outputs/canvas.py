"""Drawing in I420, the format of both the decoder and the encoder, so that no frame is converted."""

import functools

import cv2
import numpy as np

from mien.core.arrays import Array, BgrArray

Color = tuple[int, int, int]
"""Blue, green and red."""
Planes = tuple[Array, Array, Array]
"""Y, then U and V at half the width and height."""

BACKGROUND: Color = 28, 26, 24
TEXT_HEIGHT = 16
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.42


class Canvas:
    """`width` and `height` are even. Positions are in pixels, and drawing is clipped."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.pixels: Array = np.empty((height * 3 // 2, width), np.uint8)
        self.planes = split_planes(self.pixels)

    def fill_rectangle(self, left: int, top: int, right: int, bottom: int, color: Color) -> None:
        left, top, right, bottom = max(left, 0), max(top, 0), max(right, 0), max(bottom, 0)
        (luma, u_plane, v_plane), (y, u, v) = self.planes, _convert_color(color)
        luma[top:bottom, left:right] = y
        chroma_slice = np.s_[top // 2 : (bottom + 1) // 2, left // 2 : (right + 1) // 2]
        u_plane[chroma_slice], v_plane[chroma_slice] = u, v

    def paste_planes(self, planes: Planes, left: int, top: int) -> None:
        """The position is rounded down to even values, and moved inside the canvas."""
        height, width = planes[0].shape
        left, top = max(min(left, self.width - width), 0) // 2, max(min(top, self.height - height), 0) // 2
        for scale, target, source in zip((2, 1, 1), self.planes, planes, strict=True):
            view = target[scale * top :, scale * left :][: source.shape[0], : source.shape[1]]
            view[...] = source[: view.shape[0], : view.shape[1]]

    def to_bgr_array(self) -> BgrArray:
        return cv2.cvtColor(self.pixels, cv2.COLOR_YUV2BGR_I420)


def split_planes(pixels: Array) -> Planes:
    """Views of a contiguous I420 array of shape (height * 3 / 2, width)."""
    height, width = len(pixels) * 2 // 3, pixels.shape[1]
    u_plane, v_plane = pixels[height:].reshape(2, height // 2, width // 2)
    return pixels[:height], u_plane, v_plane


@functools.lru_cache(256)
def render_text_block(lines: tuple[tuple[str, Color], ...]) -> Planes:
    """Lines of text on BACKGROUND, each TEXT_HEIGHT pixels high."""
    width = max(cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)[0][0] for text, _ in lines) // 2 * 2 + 8
    block = np.full((TEXT_HEIGHT * len(lines), width, 3), BACKGROUND, np.uint8)
    for index, (text, color) in enumerate(lines):
        cv2.putText(block, text, (3, TEXT_HEIGHT * (index + 1) - 4), _FONT, _FONT_SCALE, color, 1, cv2.LINE_AA)
    return split_planes(cv2.cvtColor(block, cv2.COLOR_BGR2YUV_I420))


@functools.cache
def _convert_color(color: Color) -> tuple[int, int, int]:
    y, *_, u, v = cv2.cvtColor(np.full((2, 2, 3), color, np.uint8), cv2.COLOR_BGR2YUV_I420).ravel().tolist()
    return int(y), int(u), int(v)
