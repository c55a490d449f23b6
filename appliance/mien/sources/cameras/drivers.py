"""One generator per kind of camera. These calls can hang indefinitely, so only the capture process makes them."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2

from mien.core.arrays import Array
from mien.core.config import CameraSettings
from mien.core.errors import MienError
from mien.sources.color import compute_yuv_to_bgr_matrix
from mien.sources.image import Image

FrameDecoder = Callable[[], Image]
"""Decodes the frame that has just arrived; valid until the next one. A skipped frame is never decoded."""

NOT_PLUGGED_IN = "is not plugged in"
_READ_TIMEOUT = 4.0
_BT709, _BT601 = 1, 6
"""FFmpeg's codes of the color matrices."""
_OPTIONAL_CONTROLS = {"AeExposureMode": 1, "AfMode": 2}
"""libcamera's Short exposure, which raises gain before exposure time, and Continuous autofocus."""


def open_camera(settings: CameraSettings) -> Iterator[FrameDecoder]:
    source = _select_default_source() if settings.source == "auto" else settings.source
    if source.startswith("picamera2"):
        return _read_picamera2(int(source.partition(":")[2] or 0), settings)
    return _read_stream(source) if "://" in source else _read_usb_camera(source, settings)


def _select_default_source() -> str:
    if usb_cameras := sorted(Path("/dev/v4l/by-id").glob("*-video-index0")):
        return str(usb_cameras[0])
    return "picamera2" if find_spec("picamera2") else "0"


def _read_usb_camera(source: str, settings: CameraSettings) -> Iterator[FrameDecoder]:
    if sys.platform == "linux":
        device = f"/dev/video{source}" if source.isdecimal() else source
        if not os.path.exists(device):
            raise MienError(NOT_PLUGGED_IN)
        if not os.access(device, os.R_OK | os.W_OK):
            raise MienError("may not be opened by this user; add the user to the group video")
        capture = cv2.VideoCapture(os.path.realpath(device), cv2.CAP_V4L2)
    else:
        capture = cv2.VideoCapture(int(source))
    if not capture.isOpened():
        raise MienError("cannot be opened; another program may be using it")
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
    capture.set(cv2.CAP_PROP_FPS, settings.fps)

    def decode_frame() -> Image:
        is_decoded, pixels = capture.retrieve()
        if not is_decoded:
            raise MienError("sends frames that cannot be decoded")
        return Image.from_planes(pixels)

    while capture.grab():
        yield decode_frame
    raise MienError("gives no frames; it is unplugged, or another program is using it")


def _read_picamera2(camera_index: int, settings: CameraSettings) -> Iterator[FrameDecoder]:
    try:
        from picamera2 import Picamera2
    except ImportError as error:
        raise MienError(
            f"requires python3-picamera2 from apt, in a venv created with --system-site-packages: {error}"
        ) from error
    if camera_index >= len(Picamera2.global_camera_info()):
        raise MienError("is not connected; check the ribbon cable with the power off")
    camera = Picamera2(camera_index)
    camera.configure(_create_picamera2_configuration(camera, settings))
    camera.start()
    stream = camera.camera_configuration()["main"]
    while True:
        request = camera.capture_request(wait=_READ_TIMEOUT)
        try:
            yield lambda: _split_yuv420(request.make_array("main"), *stream["size"])  # noqa: B023
        finally:
            request.release()


def _create_picamera2_configuration(camera: Any, settings: CameraSettings) -> Any:
    # A small size alone selects a cropped sensor mode. This is the smallest mode that covers the whole sensor.
    mode = max(
        camera.sensor_modes,
        key=lambda m: (m["crop_limits"][2] * m["crop_limits"][3], m["size"][0] >= settings.width, -m["size"][0]),
    )
    # An output with another aspect ratio than the sensor's would also be cropped.
    aspect_ratio = mode["crop_limits"][2] / mode["crop_limits"][3]
    width = 2 * round(max(settings.width, settings.height * aspect_ratio) / 2)
    frame_microseconds = round(1e6 / settings.fps)
    controls = {name: value for name, value in _OPTIONAL_CONTROLS.items() if name in camera.camera_controls}
    return camera.create_video_configuration(
        main={"size": (width, 2 * round(width / aspect_ratio / 2)), "format": "YUV420"},
        sensor={"output_size": mode["size"], "bit_depth": mode["bit_depth"]},
        controls=controls | {"FrameDurationLimits": (frame_microseconds, frame_microseconds)},
    )


def _split_yuv420(buffer: Array, width: int, height: int) -> Image:
    """Views of a buffer of shape (height * 3 / 2, stride), without color conversion."""
    chroma = buffer[height:].reshape(2, height // 2, -1)[:, :, : width // 2]
    # picamera2's video configuration selects the color space by the size.
    matrix = compute_yuv_to_bgr_matrix(_BT601 if width < 1280 or height < 720 else _BT709, False)
    return Image.from_planes(buffer[:height, :width], *chroma, yuv_to_bgr=matrix)


def _read_stream(url: str) -> Iterator[FrameDecoder]:
    import av  # only streams need FFmpeg, which takes tens of MiB

    from mien.sources.video import decode_video

    options = {"rtsp_transport": "tcp", "analyzeduration": "500000"}
    try:
        with av.open(url, options=options, timeout=(3 * _READ_TIMEOUT, _READ_TIMEOUT)) as container:
            for frame in decode_video(container, "the stream"):
                yield functools.partial(getattr, frame, "image")
    except av.FFmpegError as error:
        raise MienError(f"cannot be read: {error.strerror}") from None  # the exception's text contains the URL
    raise MienError("ended its stream")
