import io

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from mien.core.errors import DamagedInputError, MienError
from mien.sources.files import read_frames
from support.media import create_gradient_image
from support.stored_formats import STORED_DIRECTORY

IMAGE = create_gradient_image()
GRAY_IMAGE = cv2.cvtColor(IMAGE, cv2.COLOR_BGR2GRAY)
PILLOW_IMAGE = PIL.Image.fromarray(IMAGE[..., ::-1])
ORIENTATION_TAG = 0x0112


def assert_photo(path, expected, tolerance=4):
    (frame,) = read_frames(path)
    actual = frame.image.to_bgr_array() if expected.ndim == 3 else frame.image.to_bgr_array()[..., 0]
    assert frame.is_photo
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(float) - expected).mean() < tolerance


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
def test_every_exif_orientation_is_applied(tmp_path, suffix, orientation):
    oriented_image = PILLOW_IMAGE.copy()
    oriented_image.getexif()[ORIENTATION_TAG] = orientation
    expected = np.asarray(PIL.ImageOps.exif_transpose(oriented_image))[..., ::-1]
    PILLOW_IMAGE.save(path := tmp_path / f"photo.{suffix}", exif=oriented_image.getexif(), quality=95)
    assert_photo(path, expected)


def test_heic_is_rotated_once():
    """The file was written by pillow-heif from the gradient image, with EXIF orientation 6."""
    assert_photo(STORED_DIRECTORY.parent / "gradient.heic", np.rot90(IMAGE, -1))


@pytest.mark.parametrize("bit_depth", [8, 10, 12, 16])
@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("expected", [IMAGE, GRAY_IMAGE], ids=["color", "gray"])
def test_16_bit_file_is_scaled_by_its_used_bit_depth(tmp_path, expected, suffix, bit_depth):
    cv2.imwrite(str(path := tmp_path / f"photo.{suffix}"), expected.astype(np.uint16) << bit_depth - 8)
    assert_photo(path, expected, 1)


def test_float_tiff_has_the_range_0_to_1(tmp_path):
    PIL.Image.fromarray(GRAY_IMAGE / np.float32(255)).save(path := tmp_path / "photo.tif")
    assert_photo(path, GRAY_IMAGE, 1)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("CMYK", "jpg"), ("RGBA", "png"), ("P", "gif"), ("RGB", "bmp"), ("RGB", "ppm")]
)
def test_color_modes_give_the_same_image(tmp_path, mode, suffix):
    PILLOW_IMAGE.convert(mode, palette=PIL.Image.Palette.ADAPTIVE).save(
        path := tmp_path / f"photo.{suffix}", quality=95
    )
    assert_photo(path, IMAGE, 5)


@pytest.mark.parametrize("name", ["photo.mp4", "photo.csv", "photo.png", "photo"])
def test_photo_is_recognized_under_any_name(tmp_path, name):
    PILLOW_IMAGE.save(path := tmp_path / name, "JPEG", quality=95)
    assert_photo(path, IMAGE)


@pytest.mark.parametrize("suffix", ["gif", "webp", "png", "avif"])
def test_animation_gives_every_frame_at_its_time(tmp_path, suffix):
    first, *others = (PILLOW_IMAGE.rotate(angle) for angle in (0, 20, 40, 60))
    first.save(path := tmp_path / f"animation.{suffix}", save_all=True, append_images=others, duration=[40, 80, 40, 40])
    assert [(frame.time, frame.is_photo) for frame in read_frames(path)] == [
        (0, False),
        (0.04, False),
        (0.12, False),
        (0.16, False),
    ]


def test_further_images_are_ignored_in_mpo_and_reported_in_tiff(tmp_path):
    for suffix in ("mpo", "tif"):
        PILLOW_IMAGE.save(
            tmp_path / f"two.{suffix}", save_all=True, append_images=[PILLOW_IMAGE.rotate(90)], quality=95
        )
    assert_photo(tmp_path / "two.mpo", IMAGE)
    with pytest.raises(DamagedInputError, match="several pages"):
        list(read_frames(tmp_path / "two.tif"))


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_truncated_photo_is_an_error(tmp_path, image_format):
    PILLOW_IMAGE.save(buffer := io.BytesIO(), image_format)
    (path := tmp_path / "photo").write_bytes(buffer.getvalue()[: buffer.tell() * 2 // 3])
    with pytest.raises(MienError, match="cannot be decoded"):
        list(read_frames(path))


def test_oversized_photo_is_refused_from_its_header(tmp_path):
    (path := tmp_path / "large.pgm").write_bytes(b"P5 20000 20000 255\n")
    with pytest.raises(MienError, match="limit of 256 megapixels"):
        list(read_frames(path))
