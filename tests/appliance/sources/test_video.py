import itertools
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from mien.core.errors import MienError
from mien.sources.files import read_frames
from support.media import FPS, create_gradient_image, write_video

IMAGE = create_gradient_image()
MOVING_IMAGES = [np.roll(IMAGE, index, 1) for index in range(30)]


def read_times(path):
    return [frame.time for frame in read_frames(path)]


def assert_similar(actual, expected, tolerance=4):
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(float) - expected).mean() < tolerance


def enable_b_frames(stream):
    stream.codec_context.options = {"bf": "3", "x264-params": "b-adapt=0"}
    stream.codec_context.max_b_frames = 3


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *itertools.product(["avi", "mp4", "mkv", "ts", "flv", "asf"], ["libx264"]),
        ("avi", "mpeg4"),
        ("mpg", "mpeg2video"),
    ],
)
def test_b_frames_have_uniform_times_in_every_container(tmp_path, suffix, codec):
    path = write_video(tmp_path / f"clip.{suffix}", MOVING_IMAGES, codec=codec, configure_stream=enable_b_frames)
    assert read_times(path) == pytest.approx(np.arange(30) / FPS, abs=2e-3)


def test_decoding_order_timestamps_copied_to_mp4_are_sorted(tmp_path):
    source_path = write_video(tmp_path / "source.mkv", MOVING_IMAGES, configure_stream=enable_b_frames)
    with av.open(str(source_path)) as source, av.open(str(tmp_path / "copy.mp4"), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for index, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.stream, packet.time_base = stream, Fraction(1, FPS)
            packet.pts, packet.dts, packet.duration = index, index, 1
            copy.mux(packet)
    assert read_times(tmp_path / "copy.mp4") == pytest.approx(np.arange(30) / FPS, abs=2e-3)


@pytest.mark.parametrize("suffix", ["mov", "mkv"])
def test_video_that_starts_after_the_audio_keeps_its_offset(tmp_path, suffix):
    def add_audio(video_stream):
        stream = video_stream.container.add_stream("pcm_s16le", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 9000), np.int16), "s16", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        video_stream.container.mux(stream.encode(frame))

    path = write_video(tmp_path / f"late.{suffix}", [IMAGE] * 3, [1, 1.04, 1.08], configure_stream=add_audio)
    assert read_times(path) == pytest.approx([1, 1.04, 1.08], abs=2e-3)


@pytest.mark.parametrize(("degrees", "is_mirrored"), [*itertools.product([0, 90, 180, 270], [False, True])])
def test_every_display_matrix_is_applied(tmp_path, degrees, is_mirrored):
    """FFmpeg's matrix rotates counterclockwise, and then flips."""
    path = write_video(
        tmp_path / "clip.mp4",
        [IMAGE] * 2,
        configure_stream=lambda stream: stream.set_display_rotation(degrees, hflip=is_mirrored),
    )
    expected = np.rot90(IMAGE, degrees // 90)[:, :: -1 if is_mirrored else 1]
    for frame in read_frames(path):
        assert_similar(frame.image.to_bgr_array(), expected)


def test_size_format_and_clock_may_change_midway(tmp_path):
    first = write_video(tmp_path / "first.ts", [IMAGE] * 24)
    second = write_video(tmp_path / "second.ts", [cv2.resize(IMAGE, None, fx=2, fy=2)] * 24, pixels="yuv444p10le")
    (path := tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    frames = list(read_frames(path))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(48) / FPS, abs=2e-3)
    for frame in frames:
        assert_similar(frame.image.to_bgr_array(), IMAGE)


def test_anamorphic_video_is_stretched(tmp_path):
    def set_aspect(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write_video(tmp_path / "clip.mp4", [cv2.resize(IMAGE, (48, 64))], configure_stream=set_aspect)
    assert_similar(next(read_frames(path)).image.to_bgr_array(), IMAGE, 5)


@pytest.mark.parametrize("pixels", ["yuv420p12le", "yuv422p10le", "gbrp10le", "yuv411p", "bgra"])
def test_other_pixel_formats_give_the_same_image(tmp_path, pixels):
    path = write_video(tmp_path / "clip.mkv", [IMAGE], codec="ffv1", pixels=pixels)
    assert_similar(next(read_frames(path)).image.to_bgr_array(), IMAGE, 5)


@pytest.mark.parametrize(("transfer_code", "signal_of_18_percent_gray"), [(16, 0.38), (18, 0.38)])
def test_hdr_gray_card_has_its_sdr_level(tmp_path, transfer_code, signal_of_18_percent_gray):
    """BT.2408 puts the card at 26 cd/m2, which is 38% in both PQ and HLG, and 42% in SDR. White is near 100%."""
    white_signal = {16: 0.58, 18: 0.75}[transfer_code]
    image = np.full((64, 64, 3), round(255 * signal_of_18_percent_gray), np.uint8)
    image[32:] = round(255 * white_signal)

    def set_transfer(stream):
        stream.codec_context.color_trc = transfer_code

    path = write_video(tmp_path / "hdr.mov", [image], pixels="yuv420p10le", configure_stream=set_transfer)
    decoded = next(read_frames(path)).image
    for view in (decoded.warp_gray(np.eye(2, 3), 64, 64), decoded.to_bgr_array()):
        assert [view[8].mean() / 255, view[56].mean() / 255] == pytest.approx([0.42, 0.95], abs=0.03)


@pytest.mark.parametrize("name", ["clip.jpg", "clip.csv", "clip.avi", "clip"])
def test_video_is_recognized_under_any_name(tmp_path, name):
    path = write_video(tmp_path / "source.mp4", MOVING_IMAGES).rename(tmp_path / name)
    assert [frame.is_photo for frame in read_frames(path)] == [False] * 30


def test_raw_mjpeg_is_a_video(tmp_path):
    (path := tmp_path / "camera.mjpeg").write_bytes(cv2.imencode(".jpg", IMAGE)[1].tobytes() * 5)
    assert read_times(path) == pytest.approx(np.arange(5) / 25)


def test_audio_file_is_refused(tmp_path):
    with av.open(str(path := tmp_path / "speech.wav"), "w") as container:
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
        frame.sample_rate = 8000
        container.mux(container.add_stream("pcm_s16le", 8000, layout="mono").encode(frame))
    with pytest.raises(MienError, match="no video stream"):
        read_times(path)
