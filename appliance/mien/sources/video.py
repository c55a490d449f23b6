"""Video decoding, with the file's own timestamps and orientation."""

import math
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from mien.core.errors import DamagedInputError, MienError
from mien.sources.color import compute_tone_curve, compute_yuv_to_bgr_matrix, reduce_bit_depth
from mien.sources.frame import Frame
from mien.sources.image import Image
from mien.sources.timestamps import StreamClock, TimestampSorter

MAX_PIXELS = 8192 * 4320
_DURATION_TOLERANCE = 0.5
"""Seconds by which a complete file may be shorter than its header states."""
_MAX_TRANSPORT_JUMP = 10.0
"""Seconds. In formats that allow discontinuities, FFmpeg treats a larger jump as one."""
_CONTAINER_FORMATS = "mov,matroska,avi,flv,mpeg,mpegts,asf,ogg,mxf,rm,nut,ivf"
_DECODING_ORDER_FORMATS = ("avi", "asf")
_SAMPLE_TYPES = {
    name.format(subsampling): np.dtype(sample_type)
    for name, sample_type in (("yuv{}p", "u1"), ("yuvj{}p", "u1"), ("yuv{}p10le", "<u2"))
    for subsampling in (420, 422, 444)
}
"""The pixel formats whose planes are used without conversion."""
_FULL_RANGE = 2


def read_video(path: Path) -> Iterator[Frame]:
    try:
        with open_container(path) as container:
            yield from decode_video(container, str(path))
    except av.FFmpegError as error:
        raise MienError(f"{path}: cannot be decoded as a video or photo: {error.strerror}") from error


def read_declared_duration(path: Path) -> float | None:
    """The duration in seconds that the file's header states, if any."""
    try:
        with open_container(path) as container:
            return container.duration / av.time_base if container.duration else None
    except av.FFmpegError:  # read_video reports the cause
        return None


def has_video_container(path: Path) -> bool:
    """Whether a file of unknown type is a video. FFmpeg's other demuxers accept text and arbitrary data."""
    try:
        with open_container(path, format_whitelist=_CONTAINER_FORMATS) as container:
            return find_video_stream(container) is not None
    except av.FFmpegError:
        return False


def open_container(path: Path, **options: str) -> InputContainer:
    """An absolute path is never parsed as a URL, and the whitelist keeps playlists off the network."""
    return av.open(str(path.absolute()), options={"protocol_whitelist": "file", **options})


def find_video_stream(container: InputContainer) -> av.VideoStream | None:
    """The main video stream. Cover art is not video."""
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        return None
    return None if stream.disposition & av.stream.Disposition.attached_pic else stream


def decode_video(container: InputContainer, name: str) -> Iterator[Frame]:
    """`name` is used in errors. Raises DamagedInputError after the last decodable frame of a damaged file."""
    if not (stream := find_video_stream(container)):
        raise MienError(f"{name}: has no video stream that can be decoded")
    codec = stream.codec_context
    _check_size(codec.width, codec.height, name)
    codec.thread_count = 1
    frame_period, time_base = 1 / float(stream.guessed_rate or 25), float(stream.time_base or 0)
    clock = _create_clock(container, frame_period)
    sorter = TimestampSorter(container.format.name not in _DECODING_ORDER_FORMATS)
    converter = _FrameConverter(stream, name)
    frame_count, time, end_time, damaged_packet_count = 0, 0.0, 0.0, 0
    for packet in container.demux():
        pts = packet.pts
        if pts is not None and (packet_base := packet.time_base):
            end_time = max(end_time, (pts + (packet.duration or 0)) * packet_base.numerator / packet_base.denominator)
        if packet.stream is not stream:
            continue
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            damaged_packet_count += 1
            continue
        sorter.add_packet(pts, packet.dts)
        for frame in frames:
            timestamp = sorter.get_timestamp(frame.pts, codec.reorder_depth)
            time = clock.convert_timestamp(None if timestamp is None else timestamp * time_base)
            yield Frame(frame_count, time, converter.convert_frame(frame))
            frame_count += 1
    if not frame_count:
        raise MienError(f"{name}: no frame can be decoded")
    declared_duration = _get_declared_duration(container, stream)
    if declared_duration - max(end_time, time) > _DURATION_TOLERANCE + frame_period:
        raise DamagedInputError(
            f"{name}: cut short at {time:.1f} s of {declared_duration:.1f} s; kept {frame_count} frames"
        )
    if damaged_packet_count:
        raise DamagedInputError(
            f"{name}: cut short or damaged in {damaged_packet_count} packets; kept {frame_count} frames"
        )


class _FrameConverter:
    """Wraps the decoded frames of one stream, whose size, format and orientation may change at any frame."""

    def __init__(self, stream: av.VideoStream, name: str) -> None:
        self._codec, self._name = stream.codec_context, name
        has_own_aspect = stream.sample_aspect_ratio != self._codec.sample_aspect_ratio
        self._container_aspect = stream.sample_aspect_ratio if has_own_aspect else None
        self._orientation = 0, False
        self._first_longer_side = 0
        self._max_sample = 0.0

    def convert_frame(self, frame: av.VideoFrame) -> Image:
        _check_size(frame.width, frame.height, self._name)
        if (frame.key_frame or not self._first_longer_side) and (matrix := frame.side_data.get("DISPLAYMATRIX")):
            self._orientation = _decompose_display_matrix(bytes(matrix))
        image = self._wrap_planes(frame)
        aspect = self._container_aspect or self._codec.sample_aspect_ratio
        width = round(image.width * aspect.numerator / aspect.denominator) if aspect else image.width
        # Coordinates keep the scale of the first frame, or a change of resolution would look like movement.
        self._first_longer_side = self._first_longer_side or max(width, image.height)
        scale = self._first_longer_side / max(width, image.height)
        return image.resize(round(width * scale), round(image.height * scale)).orient(*self._orientation)

    def _wrap_planes(self, frame: av.VideoFrame) -> Image:
        pixel_format, tone_curve = frame.format, compute_tone_curve(frame.color_trc)
        if (sample_type := _SAMPLE_TYPES.get(pixel_format.name)) is not None:
            planes = [
                np.ndarray((p.height, p.width), sample_type, memoryview(p), strides=(p.line_size, sample_type.itemsize))
                for p in frame.planes
            ]
            is_full_range = frame.color_range == _FULL_RANGE or "j" in pixel_format.name
            yuv_to_bgr = compute_yuv_to_bgr_matrix(frame.colorspace, is_full_range)
            return Image.from_planes(*planes, yuv_to_bgr=yuv_to_bgr, tone_curve=tone_curve)
        if pixel_format.name.startswith("gray16"):
            samples = frame.to_ndarray()
            self._max_sample = max(self._max_sample, samples.max())
            return Image.from_planes(reduce_bit_depth(samples, self._max_sample), tone_curve=tone_curve)
        return Image.from_planes(frame.to_ndarray(format="bgr24"), tone_curve=tone_curve)


def _decompose_display_matrix(data: bytes) -> tuple[int, bool]:
    """The arguments of `Image.orient` for FFmpeg's matrix, which maps (x, y) to (ax + cy, bx + dy)."""
    a, b, _, c, d = np.frombuffer(data, np.int32, 5).tolist()
    is_mirrored = a * d < b * c
    return 90 * round(math.degrees(math.atan2(b, -a if is_mirrored else a)) / 90), is_mirrored


def _create_clock(container: InputContainer, frame_period: float) -> StreamClock:
    """Time 0 is the start of the earliest stream, as in a player."""
    origin = None if container.start_time is None else max(container.start_time / av.time_base, 0)
    allows_discontinuities = container.format.flags & av.format.Flags.ts_discont.value
    return StreamClock(frame_period, origin, _MAX_TRANSPORT_JUMP if allows_discontinuities else math.inf)


def _check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise MienError(f"{name}: {width}x{height} is larger than the limit of 8192x4320")


def _get_declared_duration(container: InputContainer, stream: av.VideoStream) -> float:
    """In seconds. FFmpeg reduces the duration of a truncated AVI, but not its frame count."""
    frame_count_duration = float(stream.frames * (stream.time_base or 0)) if container.format.name == "avi" else 0
    return max((container.duration or 0) / av.time_base, frame_count_duration)
