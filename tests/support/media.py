import functools
import itertools
from fractions import Fraction

import av
import cv2
import numpy as np

from mien.core.resources import DEMO_CLIP
from mien.sources.files import read_frames
from mien.sources.frame import Frame
from mien.sources.image import Image

FPS = 24
SMILE_FRAME_INDEX, NEUTRAL_FRAME_INDEX = 330, 220
"""In the demo clip."""


def read_demo_images(start, stop):
    return [frame.image.to_bgr_array() for frame in itertools.islice(read_frames(DEMO_CLIP), start, stop)]


@functools.cache
def read_demo_image(index):
    return read_demo_images(index, index + 1)[0]


def read_portrait():
    """The smiling face of the demo clip, which spans about 0.53 of the image width."""
    return read_demo_image(SMILE_FRAME_INDEX)[:, 260:620]


def read_sample_file(name):
    """A test file from the wheel that contains the demo clip."""
    from mienctl.export.wheels import PY_FEAT

    return PY_FEAT.read(f"feat/tests/data/{name}")


def read_sample_image(name):
    return cv2.imdecode(np.frombuffer(read_sample_file(name), np.uint8), cv2.IMREAD_COLOR)


def write_video(path, images, times=None, codec="libx264", pixels="yuv420p", options=None, configure_stream=None):
    """`options` are the muxer's. `configure_stream` is called with the stream before encoding."""
    with av.open(str(path), "w", options=options) as container:
        codec_options = {"preset": "ultrafast", "crf": "18"} if codec == "libx264" else {"qmax": "3"}
        stream = container.add_stream(codec, FPS, codec_options)
        encoder, time_base = stream.codec_context, Fraction(1, 1000 if times else FPS)
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt, encoder.time_base = pixels, time_base
        if configure_stream:
            configure_stream(stream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            frame.pts, frame.time_base = round(times[index] * 1000) if times else index, time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def create_frames(images, fps=FPS):
    return [Frame(index, index / fps, Image.from_planes(image)) for index, image in enumerate(images)]


def compose_scene(*faces):
    """A 640x480 image with each (image, left, top, width) pasted on a gray background."""
    canvas = np.full((480, 640, 3), 90, np.uint8)
    for image, left, top, width in faces:
        resized = cv2.resize(image, (width, width * image.shape[0] // image.shape[1]), interpolation=cv2.INTER_AREA)
        canvas[top : top + len(resized), left : left + width] = resized
    return canvas


def create_gradient_image():
    """A smooth, asymmetric 96x64 color image."""
    colors = np.random.default_rng(0).integers(30, 220, (3, 4, 3), np.uint8)
    return cv2.resize(colors, (96, 64), interpolation=cv2.INTER_CUBIC)
