"""Creation of a feed from the `camera.source` setting."""

import re
from pathlib import Path

from mien.core.config import CameraSettings
from mien.sources.cameras.feed import Feed
from mien.sources.cameras.live import LiveCamera
from mien.sources.cameras.playback import FilePlayback


def is_live_source(source: str) -> bool:
    is_device = source.startswith("/dev/") and not Path(source).is_file()
    return "://" in source or is_device or bool(re.fullmatch(r"auto|\d+|picamera2(:\d+)?", source))


def open_feed(settings: CameraSettings, *, loop: bool) -> Feed:
    """A camera is not opened until the first `read_frame`. `loop` repeats a file."""
    if not is_live_source(settings.source):
        return FilePlayback(settings, loop)
    return LiveCamera(settings, _redact_source(settings.source))


def _redact_source(source: str) -> str:
    """Keep only a URL's scheme and host: cameras also take passwords in the path and the query."""
    scheme, separator, rest = source.partition("://")
    if not separator:
        return source
    host = re.fullmatch(r"(?:[^/]*@)?([^/?@]*)(?:[/?][^@]*)?", rest)
    return f"{scheme}://{host[1] if host else '...'}"
