"""Frames from a video or an image file. Each decoder library is imported when it is first needed."""

from collections.abc import Iterator
from pathlib import Path

from mien.core.errors import MienError
from mien.sources.file_types import detect_input_type
from mien.sources.frame import Frame


def read_frames(path: Path) -> Iterator[Frame]:
    """Raises MienError, or DamagedInputError after the decodable frames of a damaged file."""
    try:
        if detect_input_type(path) == "image":
            from mien.sources.photo import read_image_file

            yield from read_image_file(path)
        else:
            from mien.sources.video import read_video

            path.stat()  # a missing file is not a decoding error
            yield from read_video(path)
    except OSError as error:
        raise MienError(f"{path}: cannot be read: {error.strerror}") from error


def decode_photo(data: bytes, name: str) -> Frame:
    """The first frame of an image file's content. `name` is used in errors."""
    from mien.sources import photo

    return photo.decode_first_frame(data, name)


def read_duration(path: Path) -> float | None:
    """A video's duration in seconds, if its header states one."""
    if not path.is_file() or detect_input_type(path) != "video":
        return None
    from mien.sources.video import read_declared_duration

    return read_declared_duration(path)
