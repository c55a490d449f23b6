import os
import struct

import cv2
import numpy as np
import pytest

from mien.cli.main import main
from mien.sources.files import read_frames
from mien.tracking.tracker import Tracker
from support.commands import assert_complete_events, read_events, read_rows, run_command
from support.media import (
    FPS,
    NEUTRAL_FRAME_INDEX,
    SMILE_FRAME_INDEX,
    compose_scene,
    read_demo_image,
    read_demo_images,
    read_sample_file,
    write_video,
)


@pytest.fixture
def analyze(tmp_path, capsys):
    """Returns the rows of the frames CSV, after checking the exit status and the error messages."""

    def run_analyze(*arguments, expected_error=None):
        output = tmp_path / "frames.csv"
        status = main(["analyze", *map(str, arguments), "-o", str(output)])
        errors = capsys.readouterr().err.splitlines()
        assert (status, len(errors)) == ((1, 1) if expected_error else (0, 0)), errors
        assert not expected_error or expected_error in errors[0]
        return read_rows(output) if output.exists() else None

    return run_analyze


@pytest.fixture
def photo(tmp_path):
    cv2.imwrite(str(path := tmp_path / "photo.png"), read_demo_image(SMILE_FRAME_INDEX))
    return path


def get_box(row):
    return [float(row[name]) for name in ("left", "top", "width", "height")]


def test_video_gives_frames_events_summary_and_annotation(analyze, smile_clip, tmp_path):
    rows = analyze(
        smile_clip, "--events", tmp_path / "e.jsonl", "--summary", tmp_path / "s.csv", "--annotate", tmp_path / "a.mp4"
    )
    assert [int(row["frame"]) for row in rows] == list(range(72))
    assert (rows[10]["AU12_on"] == "1", rows[-1]["AU12_on"]) == (False, "1")  # a hand covers the mouth at first
    assert float(rows[-1]["emotion_joy"]) > 0.8
    assert rows[-1]["gesture_shoulder_up"] == ""
    assert_complete_events(read_events(tmp_path / "e.jsonl"))
    (summary,) = read_rows(tmp_path / "s.csv")
    assert (summary["seconds"], summary["tracked"], summary["emotion"]) == ("3.00", "1.000", "joy")
    assert [frame.time for frame in read_frames(tmp_path / "a.mp4")] == pytest.approx(
        [float(row["time"]) for row in rows], abs=1e-3
    )


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_rotated_video_gives_upright_coordinates(analyze, photo, tmp_path, rotation):
    video = write_video(
        tmp_path / "Été à 2.MOV",
        [np.rot90(read_demo_image(SMILE_FRAME_INDEX), -rotation // 90)] * 2,
        configure_stream=lambda stream: stream.set_display_rotation(rotation),
    )
    assert get_box(analyze(video)[0]) == pytest.approx(get_box(analyze(photo)[0]), abs=6)


def test_4k_with_a_variable_frame_rate(analyze, photo, tmp_path):
    times = [0, 0.03, 0.2, 0.21]
    rows = analyze(
        write_video(tmp_path / "big.mp4", [cv2.resize(read_demo_image(SMILE_FRAME_INDEX), (3840, 2160))] * 4, times)
    )
    assert [float(row["time"]) for row in rows] == pytest.approx(times)
    assert np.divide(get_box(rows[-1]), 6) == pytest.approx(get_box(analyze(photo)[0]), abs=8)


def test_non_utf8_metadata_is_ignored(analyze, tmp_path):
    video = write_video(tmp_path / "old.avi", [read_demo_image(SMILE_FRAME_INDEX)], codec="mpeg4")
    video.write_bytes(video.read_bytes().replace(b"Lavf", b"\xe9t\xe9 "))
    assert analyze(video)[0]["face"] == "0"


def test_directory_of_gray_alpha_and_rotated_photos(analyze, tmp_path):
    image, directory = read_demo_image(SMILE_FRAME_INDEX), tmp_path / "in"
    (directory / "deeper").mkdir(parents=True)
    cv2.imwrite(str(directory / "GREY.PNG"), cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    cv2.imwrite(str(directory / "deeper" / "alpha.png"), cv2.cvtColor(image, cv2.COLOR_BGR2BGRA))
    jpeg = cv2.imencode(".jpg", np.rot90(image))[1].tobytes()
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x0112, 3, 1, 6, 0, 0)
    (directory / "turned.jpeg").write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:])
    (directory / "notes.txt").write_text("not an image")
    rows = analyze(directory)
    assert [row["AU12_on"] for row in rows] == ["1"] * 3
    assert np.ptp([get_box(row) for row in rows], axis=0).max() < 8
    assert analyze(directory, "--jobs", 2) == rows


def test_faces_beyond_max_faces_are_counted_and_reported(tmp_path, capsys):
    (path := tmp_path / "group.jpg").write_bytes(read_sample_file("multi_face.jpg"))
    assert main(["analyze", str(path), "-o", str(tmp_path / "frames.csv")]) == 0
    assert "up to 5 faces are in view" in capsys.readouterr().err
    assert [(row["face"], row["face_count"]) for row in read_rows(tmp_path / "frames.csv")] == [
        (face, "5") for face in "0123"
    ]


def test_config_gives_zones_and_expressions_that_replay_reproduces(analyze, smile_clip, tmp_path):
    (config_path := tmp_path / "mien.toml").write_text(
        '[events.AU25]\nenabled = false\n[expressions]\nbig_smile = "AU12 > 2"\n[zones]\nDesk-1 = [0.5, 0, 1, 1]\n'
    )
    rows = analyze(smile_clip, "--config", config_path, "--events", tmp_path / "events.jsonl")
    names = {event["name"] for event in read_events(tmp_path / "events.jsonl")}
    assert names & {"big_smile", "Desk-1", "AU25"} == {"big_smile", "Desk-1"}
    assert {row["zone"] for row in rows} == {"Desk-1"}
    assert analyze((tmp_path / "frames.csv").rename(tmp_path / "stored.csv"), "--config", config_path) == rows
    config_path.write_text('[expressions]\nbig_smile = "AU12 > 3 and AU60 > 2"')
    analyze(smile_clip, "--config", config_path, expected_error="unknown label 'AU60' at position 14")


def test_text_and_clouds_give_no_faces(analyze, tmp_path):
    (path := tmp_path / "titles.mp4").write_bytes(read_sample_file("no_face.mp4"))
    assert {row["face"] for row in analyze(path)} == {""}


def test_frame_without_a_face_gives_an_empty_row(analyze, tmp_path):
    rows = analyze(write_video(tmp_path / "empty.mp4", [compose_scene()] * 3), "--summary", tmp_path / "s.csv")
    assert [{value for key, value in row.items() if key not in ("source", "frame", "time")} for row in rows] == [
        {""}
    ] * 3
    assert [(row["face"], row["emotion"]) for row in read_rows(tmp_path / "s.csv")] == [("", "")]


@pytest.mark.parametrize(
    ("name", "content"),
    [("gone.mp4", None), ("empty.mp4", b""), ("text.mov", b"hello" * 99), ("bad.jpg", b"\xff\xd8"), ("x.csv", b"a,b")],
)
def test_invalid_input_is_reported_and_the_others_are_analyzed(analyze, photo, tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert [row["source"] for row in analyze(tmp_path / name, photo, expected_error=name)] == [str(photo)]


@pytest.mark.parametrize(
    ("name", "options"), [("cut.mp4", {"movflags": "faststart"}), ("cut.mkv", None), ("cut.avi", None)]
)
def test_truncated_video_keeps_its_rows(analyze, tmp_path, name, options):
    path = write_video(tmp_path / name, read_demo_images(250, 250 + 2 * FPS), options=options)
    os.truncate(path, path.stat().st_size // 2)
    assert 10 < len(analyze(path, "--events", tmp_path / "e.jsonl", expected_error="cut short")) < 40
    assert_complete_events(read_events(tmp_path / "e.jsonl"))


def test_unexpected_exception_is_reported(analyze, photo, monkeypatch):
    monkeypatch.setattr(Tracker, "track_faces", lambda *_: 1 / 0)
    assert analyze(photo, expected_error="ZeroDivisionError") is None


def test_output_never_overwrites_an_input(analyze, photo, tmp_path):
    before = photo.read_bytes()
    os.link(photo, tmp_path / "alias.csv")
    analyze(photo, "--summary", tmp_path / "alias.csv", expected_error="is also an input")
    analyze(photo, "--annotate", photo, expected_error="is also an input")
    analyze(photo, "--events", tmp_path / "other.mp4", expected_error="is named as a video")
    assert photo.read_bytes() == before
    previous_rows = analyze(photo)
    assert analyze(tmp_path / "frames.csv", expected_error="is also an input") == previous_rows
    assert analyze(tmp_path / "gone.mp4", expected_error="gone.mp4") == previous_rows


def test_neutral_option_sets_the_baseline(analyze, photo, tmp_path):
    assert float(analyze(photo, "--neutral", photo)[0]["AU12"]) < float(analyze(photo)[0]["AU12"])
    cv2.imwrite(str(neutral_path := tmp_path / "neutral_path.png"), read_demo_image(NEUTRAL_FRAME_INDEX))
    assert analyze(photo, "--neutral", neutral_path)[0]["AU12_on"] == "1"
    cv2.imwrite(str(neutral_path), compose_scene())
    analyze(photo, "--neutral", neutral_path, expected_error="no face detected")


def test_formula_like_name_is_escaped_on_standard_output(photo, tmp_path):
    photo.rename(tmp_path / '=1+1,"x".png')
    assert (
        run_command("mien", "analyze", '=1+1,"x".png', cwd=tmp_path)
        .stdout.splitlines()[1]
        .startswith('"./=1+1,""x"".png",0,')
    )


def test_dask_cluster_gives_the_same_rows(analyze, photo, smile_clip, tmp_path):
    distributed = pytest.importorskip("distributed")
    inputs = [photo, tmp_path / "gone.mp4", smile_clip]
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        cluster_rows = analyze(*inputs, "--scheduler", cluster.scheduler_address, expected_error="gone.mp4")
    assert cluster_rows == analyze(*inputs, expected_error="gone.mp4")
