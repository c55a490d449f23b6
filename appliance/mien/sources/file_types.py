"""The type of an input file. Its content decides, and its suffix only breaks ties."""

import re
from pathlib import Path, PurePath
from typing import Literal

InputType = Literal["image", "video", "table"]
"""An image file is a photo or an animation."""

_PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .bmp .tif .tiff .webp .avif .heic .heif .hif .jp2 .pgm .ppm .pnm".split()
)
_MJPEG_SUFFIXES = frozenset({".mjpeg", ".mjpg"})
_VIDEO_SUFFIXES = _MJPEG_SUFFIXES.union(
    ".mp4 .m4v .mov .mkv .webm .avi .flv .mpg .mpeg .vob .wmv .asf .ts .mts .m2ts .3gp .3g2 .ogv .mxf .dv".split(),
    ".gif .apng .h264 .264 .h265 .hevc .y4m".split(),
)
_TABLE_SUFFIXES = frozenset(".csv .tsv .txt".split())
_HEAD_BYTES = 8192
_IMAGE_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP|.{4}jP  "
    rb"|P[1-6]\s+(#[^\n]*\n)*\d+\s+\d+\s"
    rb"|.{4}ftyp(avi[fs]|hei[cxms]|hev[cx]|mif1|msf1)",
    re.DOTALL,
)
"""Selects the library. Pillow and FFmpeg each identify the format themselves; this avoids importing both."""
_TABLE_HEADER = re.compile(rb"\bframe\b.*\btime", re.IGNORECASE)


def is_photo(path: PurePath) -> bool:
    """By the suffix alone."""
    return path.suffix.lower() in _PHOTO_SUFFIXES


def is_media(path: PurePath) -> bool:
    """By the suffix alone."""
    return is_photo(path) or path.suffix.lower() in _VIDEO_SUFFIXES


def detect_input_type(path: Path) -> InputType:
    """A pipe, or a file that cannot be read, has the type of its suffix."""
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            raise OSError
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return "table" if suffix in _TABLE_SUFFIXES else "image" if is_photo(path) else "video"
    if _IMAGE_SIGNATURE.match(head):
        return "video" if suffix in _MJPEG_SUFFIXES else "image"
    is_text = b"\0" not in head or head.startswith((b"\xff\xfe", b"\xfe\xff"))
    if is_text and (suffix in _TABLE_SUFFIXES or _TABLE_HEADER.search(head)):
        return "table"
    return "video"
