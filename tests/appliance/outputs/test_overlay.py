from dataclasses import replace

import numpy as np
import pytest

from mien.core.geometry import Box
from mien.outputs.overlay import OverlayRenderer
from mien.sources.image import Image
from support.tracks import run_script

BACKGROUND = Image.from_planes(np.full((480, 640, 3), 90, np.uint8))


@pytest.fixture(scope="module")
def result(bundle):
    return run_script(bundle, lambda _: {"AU12": 4, "AU06": 3, "AU25": 3}, seconds=2)[0][-1]


def place_faces(result, boxes):
    (face,) = result.faces
    faces = [
        replace(face, measurement=replace(face.measurement, face=index, box=box)) for index, box in enumerate(boxes)
    ]
    return result._replace(faces=faces, face_count=len(faces))


def test_no_text_covers_any_of_six_adjacent_faces(result):
    boxes = [Box(20 + 200 * column, 40 + 220 * row, 180, 190) for row in range(2) for column in range(3)]
    image = OverlayRenderer().render_overlay(BACKGROUND, place_faces(result, boxes)).to_bgr_array().astype(int)
    for left, top, width, height in boxes:
        assert np.abs(image[top + 4 : top + height - 4, left + 4 : left + width - 4] - 90).max() <= 2
        assert np.abs(image[top, left + 50] - 90).max() > 50


@pytest.mark.parametrize("size", [(33, 17), (481, 1999), (3000, 100)])
def test_size_stays_that_of_the_first_frame_and_drawing_is_clipped(result, size):
    renderer, image = OverlayRenderer(), Image.from_planes(np.zeros((*size, 3), np.uint8))
    result = place_faces(result, [Box(-50, -50, 5000, 80)] * 32)
    first_canvas = renderer.render_overlay(image, result, {"door": (0.9, 0.9, 1, 1)})
    assert renderer.render_overlay(BACKGROUND, result).pixels.shape == first_canvas.pixels.shape
