import av
import cv2
import numpy as np
import pytest

from mien.sources.files import read_frames
from mien.sources.image import Image
from mien.tracking.region import CROP_SIZE, Region
from support.media import create_gradient_image, write_video

IMAGE = create_gradient_image()


@pytest.mark.parametrize("quarter_turns", range(4))
def test_rotation_and_mirroring_are_exact(quarter_turns):
    image = Image.from_planes(IMAGE).rotate(90 * quarter_turns)
    assert np.array_equal(image.to_bgr_array(), np.rot90(IMAGE, -quarter_turns))
    assert np.array_equal(image.mirror().to_bgr_array(), np.rot90(IMAGE, -quarter_turns)[:, ::-1])


@pytest.mark.parametrize("pixels", ["yuv420p", "yuvj420p", "yuv444p", "yuv420p10le", "gray"])
def test_color_conversion_matches_ffmpeg(tmp_path, pixels):
    path = write_video(tmp_path / "clip.mkv", [IMAGE], pixels=pixels)
    with av.open(str(path)) as container:
        expected = next(container.decode(video=0)).to_ndarray(format="bgr24")
    image = next(read_frames(path)).image
    assert cv2.absdiff(image.to_bgr_array(), expected).mean() < 2.5
    assert cv2.absdiff(image.warp_gray(np.eye(2, 3), 96, 64), cv2.cvtColor(expected, cv2.COLOR_BGR2GRAY)).mean() < 2


@pytest.mark.parametrize("seed", range(20))
def test_view_of_a_large_image_matches_a_direct_warp(seed):
    rng, large = np.random.default_rng(seed), cv2.resize(IMAGE, (1001, 667), interpolation=cv2.INTER_CUBIC)
    transform = Region(*rng.uniform([-400, -400, 480, -3], [1400, 1000, 2500, 3])).get_crop_transform()
    centered = transform + np.outer(transform[:, :2].sum(1) / 2 - 0.5, [0, 0, 1])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpAffine(large, centered, (CROP_SIZE, CROP_SIZE), flags=flags, borderValue=(128, 128, 128))
    differences = cv2.absdiff(Image.from_planes(large).warp_bgr(transform, CROP_SIZE, CROP_SIZE), expected)
    assert (differences > 1).mean() < 0.03


@pytest.mark.parametrize("row_count", [400, 800])
def test_downscaled_view_does_not_alias(row_count):
    stripes = np.tile(np.uint8([0, 0, 255]), (row_count, 200))[..., None].repeat(3, 2)
    assert Image.from_planes(stripes).to_bgr_array(1 / 7.3)[2:-2, 2:-2].std() < stripes.std() / 4
