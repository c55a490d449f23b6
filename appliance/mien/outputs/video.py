"""H.264 output."""

from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer

from mien.core.arrays import Array
from mien.core.errors import MienError
from mien.sources.video import open_container

_TIME_BASE = Fraction(1, 90_000)
_COMMENT = "Annotated by mien"


class VideoWriter:
    """Writes frames with their own timestamps. `path` is opened at the first frame; errors name `output_path`."""

    def __init__(self, path: Path, output_path: Path | None = None, preset: str = "superfast") -> None:
        self._path, self._output_path, self._preset = path, output_path or path, preset
        self._container: OutputContainer | None = None
        self._previous_pts = -1

    def write_frame(self, time: float, pixels: Array) -> None:
        """`time` is in seconds. `pixels` is uint8: BGR (height, width, 3), or I420 (height * 3 / 2, width)."""
        frame = av.VideoFrame.from_numpy_buffer(pixels, "bgr24" if pixels.ndim == 3 else "yuv420p")
        frame.pts = self._previous_pts = max(self._previous_pts + 1, round(time * _TIME_BASE.denominator))
        frame.time_base = _TIME_BASE
        self._encode_frame(frame)

    def close(self) -> None:
        if self._container:
            self._encode_frame(None)

    def _encode_frame(self, frame: av.VideoFrame | None) -> None:
        """None flushes the encoder and closes the file."""
        try:
            container = self._container = self._container or self._open_container(frame)
            container.mux(self._stream.encode(frame))
            if frame is None:
                container.close()
        except (av.FFmpegError, OSError, ValueError) as error:
            raise MienError(f"{self._output_path}: cannot be written: {getattr(error, 'strerror', error)}") from error

    def _open_container(self, first_frame: av.VideoFrame | None) -> OutputContainer:
        assert first_frame
        container = av.open(str(self._path.absolute()), "w")
        container.metadata["comment"] = _COMMENT
        self._stream = stream = container.add_stream("h264", 30, {"preset": self._preset, "crf": "20"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = first_frame.width, first_frame.height, "yuv420p"
        stream.time_base = codec.time_base = _TIME_BASE
        return container


def is_annotated_video(path: Path) -> bool:
    """Whether a VideoWriter wrote `path`."""
    try:
        with open_container(path) as container:
            return _COMMENT in container.metadata.values()
    except av.FFmpegError:
        return False
