import pytest

from mienctl.cli.main import main
from support.commands import read_rows
from support.labels import write_file


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            ["Videos/LeftVideoSN001_comp.avi", "ActionUnit_Labels/SN001/SN001_au1.txt"],
            {"person": "SN001", "labels": "set/ActionUnit_Labels/SN001"},
        ),
        (
            ["F001/T1/0001.jpg", "AU06/F001_T1_AU06.csv", "AUCoding/F001_T1.csv"],
            {"video": "set/F001/T1", "labels": "set/AUCoding/F001_T1.csv|set/AU06/F001_T1_AU06.csv"},
        ),
        (
            ["images/S005/001/S005_001_00000001.png", "Emotion/S005/001/S005_001_00000011_emotion.txt"],
            {"person": "S005", "emotion": "disgust"},
        ),
        (
            ["train_001/train_001.avi", "train_001/train_001-au.dat"],
            {"person": "", "labels": "set/train_001/train_001-au.dat"},
        ),
        (
            ["01-01-06-01-02-01-12.mp4", "02-01-06-01-02-01-12.mp4"],
            {"person": "12", "emotion": "fear", "gender": "female"},
        ),
        (["VideoFlash/1001_IEO_HAP_LO.flv"], {"person": "1001", "emotion": "joy"}),
    ],
)
def test_known_data_set_directories(tmp_path, files, expected):
    for name in files:
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "set" / name).write_text("3.0000000e+00")
    assert main(["study", str(tmp_path / "set"), "-o", str(tmp_path / "STUDY.csv")]) == 0
    (row,) = read_rows(tmp_path / "STUDY.csv")
    assert expected.items() <= row.items()


def test_symlinked_directory_is_followed_and_an_existing_study_needs_force(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk/1001_IEO_HAP_LO.flv").touch()
    (tmp_path / "set").mkdir()
    (tmp_path / "set/videos").symlink_to(tmp_path / "disk")
    (tmp_path / "disk/loop").symlink_to(tmp_path / "set")
    arguments = ["study", str(tmp_path / "set"), "-o", str(write_file(tmp_path, "edited", "STUDY.csv"))]
    assert (main(arguments), (tmp_path / "STUDY.csv").read_text()) == (1, "edited")
    assert main([*arguments, "--force"]) == 0
    assert len(read_rows(tmp_path / "STUDY.csv")) == 1
