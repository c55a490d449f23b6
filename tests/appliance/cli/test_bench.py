import json

import cv2
import pytest

from mien.cli.main import main
from support.media import read_portrait


def test_stage_times_sum_to_the_total(smile_clip, capsys):
    assert main(["bench", str(smile_clip), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["frames"], result["faces"]) == (72, 1)
    assert {"decoding and the rest", "detection", "gestures, emotions, events"} < set(result["stages"])
    assert sum(result["stages"].values()) == pytest.approx(result["ms"])


def test_text_output_lists_the_stages(smile_clip, capsys):
    assert main(["bench", str(smile_clip)]) == 0
    output = capsys.readouterr().out
    assert all(text in output for text in ("72 frames", "detection", "peak memory", "frames per second"))


def test_directory_counts_each_photo_as_a_frame(tmp_path, capsys):
    for name in ("a.jpg", "b.png"):
        cv2.imwrite(str(tmp_path / name), read_portrait())
    assert main(["bench", str(tmp_path), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["frames"], result["faces"]) == (2, 1)
