"""Draws results on a frame, for `--annotate` and the preview."""

from collections.abc import Mapping

import numpy as np

from mien.core.event_settings import Zone
from mien.core.results import FaceResult, FrameResult
from mien.outputs.canvas import BACKGROUND, TEXT_HEIGHT, Canvas, Color, render_text_block
from mien.sources.image import Image
from mien.tracking import landmark_indices

_MAX_SIDE = 1280
_PANEL_WIDTH, _MIN_HEIGHT = 192, 400
_BAR_LEFT, _PIXELS_PER_LEVEL = 72, 22
_GRAY, _WHITE, _GREEN, _AMBER = (130, 130, 130), (240, 240, 240), (120, 220, 90), (70, 190, 255)
_FACE_COLORS = (120, 220, 90), (255, 190, 90), (70, 190, 255), (230, 140, 255), (110, 240, 240), (140, 140, 255)
_KIND_COLORS = {
    "expression": _AMBER,
    "emotion": _AMBER,
    "state": _AMBER,
    "gesture": _GREEN,
    "attention": _WHITE,
    "zone": _WHITE,
}
"""In order of priority, where the panel has too few lines."""
_MAX_LABEL_LENGTH = 22


class OverlayRenderer:
    """Marks each face with a box and its id, and lists its open events under that id in a side panel.

    A single face also gets its landmarks and the intensity bars of its present AUs. All images have the size of the
    first, so that they can be encoded as one video.
    """

    def __init__(self) -> None:
        self._view_size: tuple[int, int] | None = None

    def render_overlay(self, image: Image, result: FrameResult, zones: Mapping[str, Zone] | None = None) -> Canvas:
        if not self._view_size:
            self._view_size = _compute_even_size(image, min(1, _MAX_SIDE / max(image.width, image.height)))
        view_width, view_height = self._view_size
        scale = min(view_width / image.width, view_height / image.height)
        width, height = _compute_even_size(image, scale)
        canvas = Canvas(view_width + _PANEL_WIDTH, max(view_height, _MIN_HEIGHT))
        canvas.paste_planes(image.to_yuv420_planes(width, height), 0, 0)
        for name, (left, top, right, bottom) in (zones or {}).items():
            _draw_box(canvas, int(left * width), int(top * height), int(right * width), int(bottom * height), _GRAY)
            canvas.paste_planes(render_text_block(((name, _WHITE),)), int(left * width), int(top * height))
        for face in result.faces:
            _draw_face(canvas, face, scale, has_landmarks=len(result.faces) == 1)
        canvas.fill_rectangle(width, 0, canvas.width, canvas.height, BACKGROUND)
        canvas.fill_rectangle(0, height, width, canvas.height, BACKGROUND)
        _draw_panel(canvas, view_width + 4, result)
        return canvas


def _compute_even_size(image: Image, scale: float) -> tuple[int, int]:
    width, height = image.get_scaled_size(scale)
    return max(width // 2 * 2, 2), max(height // 2 * 2, 2)


def _get_face_color(face: FaceResult) -> Color:
    return _FACE_COLORS[face.measurement.face % len(_FACE_COLORS)]


def _draw_box(canvas: Canvas, left: int, top: int, right: int, bottom: int, color: Color) -> None:
    for x in (left, right - 2):
        canvas.fill_rectangle(x, top, x + 2, bottom, color)
    for y in (top, bottom - 2):
        canvas.fill_rectangle(left, y, right, y + 2, color)


def _draw_face(canvas: Canvas, face: FaceResult, scale: float, *, has_landmarks: bool) -> None:
    left, top, width, height = (int(value * scale) // 2 * 2 for value in face.measurement.box)
    color = _get_face_color(face)
    _draw_box(canvas, left, top, left + width, top + height, color)
    canvas.paste_planes(render_text_block(((str(face.measurement.face), color),)), left, top - TEXT_HEIGHT)
    if has_landmarks and (landmarks := face.measurement.landmarks) is not None:
        points = (landmarks[landmark_indices.IBUG68, :2] * scale).astype(int)
        xs, ys = points[((points >= 1) & (points < (canvas.width, canvas.height))).all(1)].T
        canvas.planes[0][ys - [[0], [0], [1], [1]], xs - [[0], [1], [0], [1]]] = 235


def _draw_panel(canvas: Canvas, left: int, result: FrameResult) -> None:
    top = 4
    if result.face_count > len(result.faces):
        canvas.paste_planes(
            render_text_block(((f"{len(result.faces)} of {result.face_count} faces", _WHITE),)), left, top
        )
        top += TEXT_HEIGHT
    line_count = (canvas.height - top) // TEXT_HEIGHT
    for face in result.faces[:line_count]:
        lines = _list_active_labels(face)[: max(line_count // len(result.faces), 1)]
        canvas.paste_planes(render_text_block(tuple(lines)), left, top)
        top += TEXT_HEIGHT * len(lines)
    if len(result.faces) == 1:
        _draw_intensity_bars(canvas, left, top + TEXT_HEIGHT // 2, result.faces[0])


def _list_active_labels(face: FaceResult) -> list[tuple[str, Color]]:
    measurement = face.measurement
    lines = [(f"face {measurement.face}" + (", speaking" if measurement.speaking else ""), _get_face_color(face))]
    for kind, color in _KIND_COLORS.items():
        lines += [(f"  {label.name[:_MAX_LABEL_LENGTH]}", color) for label in face.active_labels if label.kind == kind]
    if np.isnan(measurement.probability).all():
        lines.append(("  AUs unknown", _GRAY))
    return lines


def _draw_intensity_bars(canvas: Canvas, left: int, top: int, face: FaceResult) -> None:
    names = [label.name for label in face.active_labels if label.kind == "au"][: (canvas.height - top) // TEXT_HEIGHT]
    intensities = dict(zip(face.labels.get_names("au"), face.measurement.intensity.tolist(), strict=True))
    for index, name in enumerate(names):
        y = top + TEXT_HEIGHT * index
        canvas.paste_planes(render_text_block(((f"  {name}", _WHITE),)), left, y)
        if intensities[name] > 0:
            right = left + _BAR_LEFT + int(_PIXELS_PER_LEVEL * intensities[name])
            canvas.fill_rectangle(left + _BAR_LEFT, y + 4, right, y + TEXT_HEIGHT - 4, _GREEN)
