import cv2
import numpy as np
import pytest

from mien.sources.image import Image
from mien.tracking import landmark_indices
from mien.tracking.pose import ShapeModel
from mienctl.training.network import samples
from mienctl.training.network.expression_transfer import CONTROL_POINTS, FaceCrop, transfer_expression
from mienctl.training.network.geometry import measure_geometry
from mienctl.training.network.occluders import draw_occluder
from mienctl.training.sampler import find_mesh
from support.media import SMILE_FRAME_INDEX, read_demo_image


@pytest.fixture(scope="module")
def crop_sample(bundle):
    mean_shape = bundle.get_table("shape.msgpack", ShapeModel).mean

    def crop(pixels):
        image = Image.from_planes(pixels)
        landmarks = find_mesh(image).landmarks
        transform = samples.compute_face_transform(landmarks, mean_shape)
        return {"image": samples.crop_face(image, transform), "landmarks": samples.to_face_units(landmarks, transform)}

    return crop


def test_sample_is_invariant_to_rotation_and_scale(crop_sample):
    pixels = read_demo_image(SMILE_FRAME_INDEX)
    moved = cv2.warpAffine(pixels, cv2.getRotationMatrix2D((440, 180), 15, 0.8), pixels.shape[1::-1])
    first, second = crop_sample(pixels), crop_sample(moved)
    assert np.abs(first["landmarks"] - second["landmarks"]).mean() < 0.02
    assert np.corrcoef(first["image"][40:-40, 40:-40].ravel(), second["image"][40:-40, 40:-40].ravel())[0, 1] > 0.95
    eyes = first["landmarks"][[landmark_indices.RIGHT_EYE_OUTER, landmark_indices.LEFT_EYE_OUTER], :2]
    assert eyes[1] - eyes[0] == pytest.approx([1, 0], abs=0.08)


def test_smile_widens_the_measured_mouth(crop_sample):
    table = samples.build_table([crop_sample(read_demo_image(index)) for index in (0, SMILE_FRAME_INDEX)])
    geometry = measure_geometry(table)
    assert np.diff(geometry["mouth_width"]) > 0.05
    assert np.diff(geometry["lip_gap"]) > 0.05


def test_transfer_shows_the_expression_at_the_recipients_brightness(crop_sample):
    neutral, smiling = (crop_sample(read_demo_image(index)) for index in (0, SMILE_FRAME_INDEX))
    neutral, smiling = (FaceCrop(row["image"], row["landmarks"][CONTROL_POINTS]) for row in (neutral, smiling))
    result = transfer_expression(smiling, neutral, neutral._replace(image=neutral.image // 2), smiling.points)
    mouth = np.s_[95:125, 68:108]
    with_smile, with_neutral = (
        np.corrcoef(result[mouth].ravel(), face.image[mouth].ravel())[0, 1] for face in (smiling, neutral)
    )
    assert with_smile > 0.9 > with_neutral
    assert result[mouth].mean() == pytest.approx(smiling.image[mouth].mean() / 2, rel=0.25)


def test_occluders_count_as_cover_only_where_they_hide_the_face():
    rng = np.random.default_rng(0)
    _, alpha, opacity, _ = np.array([draw_occluder(rng) for _ in range(60)]).swapaxes(0, 1)
    assert (alpha[opacity == 255] > 220).all()
    assert 0.4 < opacity.any((1, 2)).mean() < 0.85
