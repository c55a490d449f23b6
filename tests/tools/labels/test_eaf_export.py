import numpy as np
import pytest

from mien.core.labels import Label
from mienctl.cli.main import main
from support.commands import read_events, run_command
from support.labels import read_codes, write_file
from support.media import FPS

AU12, NAN = Label("au", "AU12"), np.nan
TRACKED_FRAMES = [*range(10, 30), *range(33, 50), *range(130, 150)]


def test_exported_events_read_back_as_labels(smile_clip, tmp_path):
    run_command("mien", "analyze", smile_clip, "--events", tmp_path / "e.jsonl")
    assert main(["elan", str(tmp_path / "e.jsonl"), "-o", str(tmp_path)]) == 0
    codes = read_codes(tmp_path / "smile.eaf", 72, FPS)
    for kind, name in (AU12, ("gesture", "smile"), ("emotion", "joy")):
        start = next(event["onset"] for event in read_events(tmp_path / "e.jsonl") if event["name"] == name)
        assert np.nanargmax(codes.present[kind, name]) == pytest.approx(start * FPS + 0.5, abs=0.55)  # the next frame
    assert main(["elan", str(tmp_path / "e.jsonl"), "-o", str(tmp_path)]) == 1


def test_frames_without_the_face_are_uncoded(tmp_path):
    frames = [f"clip.mp4,{frame},{frame / 10},{'0,0,4' if frame in TRACKED_FRAMES else ',,'}" for frame in range(200)]
    write_file(tmp_path, "\n".join(["source,frame,time,face,yaw,AU12", *frames]), "frames.csv")
    run_command("mien", "analyze", tmp_path / "frames.csv", "--events", tmp_path / "events.jsonl")
    assert main(["elan", str(tmp_path / "events.jsonl"), "-o", str(tmp_path)]) == 0
    present = read_codes(tmp_path / "clip.eaf", 200).present[AU12]
    assert np.flatnonzero(np.isfinite(present)).tolist() == TRACKED_FRAMES
    assert present[TRACKED_FRAMES].mean() > 0.9
    assert "bundle_sha256" in (tmp_path / "clip.eaf").read_text()
    assert sorted(path.name for path in tmp_path.glob("*clip*")) == ["clip.eaf"]
