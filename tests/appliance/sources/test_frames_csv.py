import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mien.cli.main import main
from mien.core.geometry import Pose
from mien.core.openface_pose import convert_from_openface, convert_to_openface
from support.commands import read_events, read_rows
from support.media import read_sample_file


def analyze(source, output, *arguments):
    assert main(["analyze", str(source), "-o", str(output), *map(str, arguments)]) == 0
    return output


@pytest.fixture(scope="module")
def frames_path(smile_clip, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tracks")
    return analyze(smile_clip, directory / "frames.csv", "--events", directory / "frames.jsonl")


def test_replay_gives_identical_rows_and_events(frames_path, tmp_path):
    assert read_rows(analyze(frames_path, tmp_path / "again.csv", "--events", tmp_path / "again.jsonl")) == read_rows(
        frames_path
    )
    first, second = (
        [e | {"boot": None, "time": None} for e in read_events(path)]
        for path in (frames_path.with_suffix(".jsonl"), tmp_path / "again.jsonl")
    )
    assert first == second


def test_spreadsheet_export_gives_identical_rows(frames_path, tmp_path):
    table = list(csv.reader(frames_path.read_text().splitlines()))
    text = io.StringIO()
    body = [[row[0], *(cell.replace(".", ",") for cell in row[1:])] for row in table[1:]]
    csv.writer(text, delimiter=";").writerows(
        [["Pilot, day 1"], [], [name.upper() for name in table[0]], [""] * 5, *body, []]
    )
    (saved := tmp_path / "saved.CSV").write_text(text.getvalue(), "utf-8-sig")
    assert read_rows(analyze(saved, tmp_path / "again.csv")) == read_rows(frames_path)


@pytest.mark.parametrize(
    ("lines", "expected_error"),
    [
        ("1,0.1,0,2\n0,0,0,2", "line 3: goes back in time"),
        ("0,0,0,2\n1,0.1,0,high", "line 3: 'high' is not a number"),
        ("0,0,0,77", "above 5"),
    ],
)
def test_invalid_row_error_names_the_line(tmp_path, capsys, lines, expected_error):
    (path := tmp_path / "bad.csv").write_text(f"frame,time,face,AU12\n{lines}\n")
    assert main(["analyze", str(path), "-o", str(tmp_path / "out.csv")]) == 1
    assert expected_error in capsys.readouterr().err


def test_openface_file_keeps_its_aus_and_converts_its_signs(tmp_path):
    (path := tmp_path / "openface.csv").write_bytes(read_sample_file("OpenFace_Test.csv"))
    expected, actual = pd.read_csv(path, skipinitialspace=True), pd.read_csv(analyze(path, tmp_path / "out.csv"))
    assert np.allclose(actual["AU12"], expected["AU12_r"], atol=0.006)
    assert actual["AU11"].isna().all()
    assert actual["emotion_joy"].notna().all()
    assert actual["yaw"].corr(expected["pose_Ry"]) < -0.9
    assert actual["pitch"].corr(expected["pose_Rx"]) < -0.9


def test_openface_output_has_openface_columns_and_round_trips(frames_path, smile_clip, tmp_path):
    written = pd.read_csv(analyze(smile_clip, tmp_path / "of.csv", "--format", "openface"))
    reference = pd.read_csv(io.BytesIO(read_sample_file("OpenFace_Test.csv")), skipinitialspace=True)
    assert [name for name in reference if not name.startswith(("gaze", "p_"))] == [
        name for name in written if not name.startswith(("face_id", "gaze"))
    ]
    assert written["frame"][0] == 1
    assert 200 < written["pose_Tz"].mean() < 600
    assert (written["x_36"] < written["x_45"]).all()
    before, after = pd.read_csv(frames_path), pd.read_csv(analyze(tmp_path / "of.csv", tmp_path / "back.csv"))
    assert np.allclose(
        *(table[["yaw", "pitch", "roll", "AU12"]] for table in (before, after)), atol=0.15, equal_nan=True
    )


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.tuples(*[st.floats(-45, 45)] * 3), st.tuples(st.floats(-200, 200), st.floats(-200, 200), st.floats(400, 2000))
)
def test_pose_conversion_round_trips(pose, position):
    angles = convert_to_openface(Pose(*pose), np.array(position))
    assert convert_from_openface(np.array(angles), np.array(position)) == pytest.approx(pose, abs=1e-6)


def write_openface_file(path, timestamps):
    rows = [f"{number}, 0, {timestamp}, 0.98, 1, 3, 1" for number, timestamp in enumerate(timestamps, 1)]
    path.write_text("\n".join(["frame, face_id, timestamp, confidence, success, AU12_r, AU12_c", *rows]))
    return path


@pytest.mark.parametrize("timestamps", [[0] * 5, [0] * 90, [0, 0.1] + [0.2] * 40 + [3]])
def test_time_that_does_not_advance_is_an_error(tmp_path, capsys, timestamps):
    path = write_openface_file(tmp_path / "openface.csv", timestamps)
    assert main(["analyze", str(path), "-o", str(tmp_path / "out.csv")]) == 1
    assert "the time is still" in capsys.readouterr().err


def test_rounded_times_may_repeat(tmp_path):
    path = write_openface_file(tmp_path / "openface.csv", [round(index / 30, 1) for index in range(60)])
    assert len(read_rows(analyze(path, tmp_path / "out.csv"))) == 60


def test_openface_photo_file_is_one_photo(tmp_path):
    (path := tmp_path / "photo.csv").write_text("face, confidence, AU12_r, AU12_c\n0, 0.97, 3.5, 1\n1, 0.9, 0, 0\n")
    rows = read_rows(analyze(path, tmp_path / "out.csv"))
    assert [(row["frame"], row["face"], round(float(row["gesture_smile"]))) for row in rows] == [
        ("0", "0", 1),
        ("0", "1", 0),
    ]


def test_file_without_probabilities_gives_one_event_for_a_held_au(tmp_path):
    levels = [0] * 10 + ([2] * 10 + [1.3] * 10) * 4 + [0] * 20
    rows = [f"{index},{index / 30},0,{level},{int(level >= 1.5)}" for index, level in enumerate(levels)]
    (path := tmp_path / "frames.dat").write_text("\n".join(["frame,time,face,AU12,AU12_on", *rows]))
    analyze(path, tmp_path / "out.csv", "--events", tmp_path / "events.jsonl")
    assert [event["phase"] for event in read_events(tmp_path / "events.jsonl") if event["name"] == "AU12"] == [
        "start",
        "end",
    ]
