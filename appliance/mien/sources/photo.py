"""Decoding of photos and animated images, upright and with 8 bits per sample."""

import functools
import io
import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, ImageFile

from mien.core.arrays import Array
from mien.core.errors import DamagedInputError, MienError
from mien.sources.color import reduce_bit_depth
from mien.sources.frame import Frame
from mien.sources.image import Image

MAX_PIXELS = 1 << 28
_COMMON_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM")
_OTHER_FORMATS = ("WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000")
"""Their plugins are imported only if a file is in none of the common formats."""
_ANIMATION_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_ORIENTATIONS = {
    2: (0, True),
    3: (180, False),
    4: (180, True),
    5: (90, True),
    6: (90, False),
    7: (270, True),
    8: (270, False),
}
"""The arguments of `Image.orient` for each EXIF orientation."""
_MIN_DELAY_MS, _DEFAULT_DELAY_MS = 10, 100
"""Browsers show a frame with a delay of at most the first value for the second."""
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)


def decode_first_frame(data: bytes, name: str) -> Frame:
    """The first frame of an image file's content. `name` is used in errors."""
    return next(_decode_frames(io.BytesIO(data), name))


def read_image_file(path: Path) -> Iterator[Frame]:
    """One frame with `is_photo` set, or the frames of an animation."""
    with path.open("rb") as file:
        yield from _decode_frames(file, str(path))


def _decode_frames(file: BinaryIO, name: str) -> Iterator[Frame]:
    with _report_decoding_errors(name):
        source = _open_image(file)
        if source.width * source.height > MAX_PIXELS:
            raise PIL.Image.DecompressionBombError
        has_more_frames = getattr(source, "is_animated", False)
        image = _convert_first_image(source, file)
    is_animation = has_more_frames and source.format in _ANIMATION_FORMATS
    yield Frame(0, 0.0, image, is_photo=not is_animation)
    if has_more_frames and source.format == "TIFF":
        raise DamagedInputError(f"{name}: has several pages, and only the first was read; save each as a file")
    time_ms = 0.0
    for index in itertools.count(1) if is_animation else ():
        delay_ms = source.info.get("duration") or 0
        time_ms += delay_ms if delay_ms > _MIN_DELAY_MS else _DEFAULT_DELAY_MS
        try:
            source.seek(index)
            image = _convert_image(source)
        except EOFError:
            return
        except _DECODING_ERRORS as error:
            raise DamagedInputError(f"{name}: cut short or damaged; kept {index} frames") from error
        yield Frame(index, round(time_ms / 1000, 6), image)


def _open_image(file: BinaryIO) -> ImageFile.ImageFile:
    if PIL.Image.MAX_IMAGE_PIXELS:  # Pillow's default limit is below the size of some phones' photos
        PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    try:
        return PIL.Image.open(file, formats=_COMMON_FORMATS)
    except PIL.UnidentifiedImageError:
        _register_heif_plugin()
        return PIL.Image.open(file, formats=_OTHER_FORMATS)


@functools.cache
def _register_heif_plugin() -> None:
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _convert_first_image(source: ImageFile.ImageFile, file: BinaryIO) -> Image:
    """OpenCV decodes JPEG to an array in two thirds of Pillow's time, and keeps the low byte of 16-bit color."""
    is_jpeg = source.format in ("JPEG", "MPO") and source.mode == "RGB"
    is_deep_color = source.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in source.tile)
    if is_jpeg or is_deep_color:
        file.seek(0)
        flags = cv2.IMREAD_COLOR | (cv2.IMREAD_IGNORE_ORIENTATION if is_jpeg else cv2.IMREAD_ANYDEPTH)
        if (samples := cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)) is not None:
            return (
                _orient_pixels(samples, source)
                if is_jpeg
                else Image.from_planes(reduce_bit_depth(samples, samples.max()))
            )
    return _convert_image(source)


def _convert_image(source: ImageFile.ImageFile) -> Image:
    source.load()  # TIFF and HEIF apply their orientation here, and then reset the tag
    if source.mode.startswith(("I", "F")):
        samples = np.nan_to_num(np.asarray(source), posinf=0)
        pixels = reduce_bit_depth(samples, samples.max())
    elif source.mode == "L":
        pixels = np.asarray(source)
    else:
        color_image = source if source.mode in ("RGB", "RGBA") else source.convert("RGBA")
        pixels = np.frombuffer(color_image.tobytes("raw", "BGR"), np.uint8).reshape(source.height, source.width, 3)
    return _orient_pixels(pixels, source)


def _orient_pixels(pixels: Array, source: ImageFile.ImageFile) -> Image:
    orientation = source.getexif().get(ExifTags.Base.Orientation, 1)
    return Image.from_planes(pixels).orient(*_ORIENTATIONS.get(orientation, (0, False)))


@contextmanager
def _report_decoding_errors(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of metadata that it skips
            yield
    except PIL.Image.DecompressionBombError as error:
        raise MienError(f"{name}: is larger than the limit of {MAX_PIXELS >> 20} megapixels") from error
    except PIL.UnidentifiedImageError as error:
        raise MienError(f"{name}: cannot be decoded as a photo (JPEG, PNG, HEIC, AVIF, WebP, TIFF or BMP)") from error
    except _DECODING_ERRORS as error:
        raise MienError(f"{name}: cannot be decoded as a photo: {error}") from error
