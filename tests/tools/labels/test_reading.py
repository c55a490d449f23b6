import numpy as np
import pytest

from mien.core.errors import MienError
from mien.core.labels import Label
from support import labels
from support.labels import read_codes, write_file
from support.media import FPS

AU12, NAN = Label("au", "AU12"), np.nan


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("write", labels.ALL_WRITERS)
def test_every_format_gives_the_same_codes(tmp_path, write, seed):
    rng = np.random.default_rng(seed)
    levels = {au: np.repeat(rng.choice([0, 0, 1, 2, 3, 5], 20), 3).tolist() for au in (4, 12, 25)}
    codes = read_codes(write(tmp_path, levels), 60, FPS)
    for au, values in levels.items():
        np.testing.assert_array_equal(codes.present["au", f"AU{au:02}"], np.greater_equal(values, 2))
        if write in labels.GRADED_WRITERS:
            np.testing.assert_array_equal(codes.levels["au", f"AU{au:02}"], values)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "frame,AU12\n0,1\n1,9\n2,\n3,0\n"),
        ("a.csv", "frame,12,occluded\n1,1,0\n2,0,1\n3,NA,0\n4,0,0\n"),
        ("a.csv", "start,end,label\n0,0.1,AU12\n0.1,0.3,occluded\n"),
        ("a.csv", "start_frame,end_frame,label\n0,0,AU12\n0,0,coded\n3,3,coded\n"),
        ("a.csv", "onset_ms;offset_ms;au;intensity\n0;100;12;C\n100;300;12;?\n"),
        ("F001_T1_AU12.csv", "1,3\n2,9\n4,0\n"),
    ],
)
def test_uncoded_frames_are_left_out_and_never_absent(tmp_path, name, text):
    np.testing.assert_array_equal(read_codes(write_file(tmp_path, text, name), 4).present[AU12], [1, NAN, NAN, 0])


def test_ck_codes_the_last_frame_and_gemep_masks_the_mouth_in_speech(tmp_path):
    other_labels = {Label("au", "AU04")}
    ck = read_codes(
        write_file(tmp_path, "   1.2000000e+01   0.0000000e+00\n", "S005_001_00000011_facs.txt"),
        3,
        extra_labels=other_labels,
    )
    np.testing.assert_array_equal(
        [ck.present[AU12], ck.levels[AU12], ck.present["au", "AU04"]], [[NAN, NAN, 1], [NAN] * 3, [NAN, NAN, 0]]
    )
    gemep = read_codes(write_file(tmp_path, "1 " * 50 + "0\n" + "1 " * 51, "x-au.dat"), 2)
    np.testing.assert_array_equal([gemep.present[AU12], gemep.present["au", "AU04"]], [[1, NAN], [1, 1]])


def test_eaf_without_a_tier_does_not_code_that_au(tmp_path):
    assert set(read_codes(labels.write_eaf(tmp_path, {12: [0, 3]}), extra_labels={Label("au", "AU04")}).present) == {
        AU12
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,AU12\n0,0\n500,1\n", "the recording has 10"),
        ("start,end,label\n0,60,AU12\n", "the recording ends at 1.0 s"),
        ("start,end,label\n0.5,0.2,AU12\n", "line 2: AU12 ends at 0.2"),
        ("frame,AU12\n0,7\n", "line 2: '7' is not a code"),
        ("frame,AU12\n0,1\n0,0\n", "a frame of its own"),
        ("frame,AU04,AU12\n0,1,4\n", "AU04_on if 1 means present"),
        ("time,behavior,status\n0,AU12,START\n", "never stops"),
        ("media file,behavior,start,stop\na.mp4,AU12,0,0.2\nb.mp4,AU12,0.7,0.9\n", "runs through a.mp4, b.mp4"),
        ("hello\n", "no header"),
    ],
)
def test_errors_name_their_cause(tmp_path, text, message):
    with pytest.raises(MienError, match=message):
        read_codes(write_file(tmp_path, text))


def test_openface_file_gives_only_aus_and_failed_frames_are_unknown(tmp_path):
    header = "frame, face_id, timestamp, confidence, success, pose_Rx, gaze_0_x, AU12_r, AU12_c\n"
    codes = read_codes(write_file(tmp_path, header + "1,0,0,1,1,0,0,3,1\n2,0,.1,0,0,0,0,0,0\n3,0,.2,1,1,0,0,0,0\n"), 4)
    assert set(codes.present) == {AU12}
    np.testing.assert_array_equal(codes.present[AU12], [1, NAN, 0, NAN])


def test_frames_csv_gives_only_labels(tmp_path):
    text = "source,frame,time,face,yaw,AU12,AU12_on,attention,AU12_left\na,0,0,0,0,3,1,1,0\na,1,0.1,,,,,,\n"
    assert set(read_codes(write_file(tmp_path, text), 2).present) == {AU12}


@pytest.mark.parametrize("text", ["frame,4,12,25\n0,0,1,0\n1,0,0,0\n", ",frame,AU12\n0,0,1\n1,1,0\n"])
def test_numeric_frame_table_is_not_taken_for_an_elan_export(tmp_path, text):
    assert read_codes(write_file(tmp_path, text), 2).present[AU12].tolist() == [1, 0]


@pytest.mark.parametrize("order", [1, -1])
def test_interval_files_for_different_aus_are_merged(tmp_path, order):
    upper = write_file(tmp_path, "start,end,label\n0,0.1,AU04C\n0.2,0.3,occluded\n", "upper.csv")
    lower = write_file(tmp_path, "start,end,label\n0.1,0.3,AU12D\n", "lower.csv")
    codes = read_codes([upper, lower][::order], 4, extra_labels={Label("au", "AU25")})
    np.testing.assert_array_equal(codes.levels["au", "AU04"], [3, 0, NAN, 0])
    np.testing.assert_array_equal(codes.levels[AU12], [0, 4, 4, 0])
    np.testing.assert_array_equal(codes.present[AU12], [0, 1, 1, 0])
    assert not codes.present["au", "AU25"].any()


def test_interval_files_for_one_au_keep_all_intervals_and_the_first_grades(tmp_path):
    first = write_file(tmp_path, "start,end,label\n0,0.2,12A\n", "first.csv")
    second = write_file(tmp_path, "start,end,label\n0.1,0.3,12E\n", "second.csv")
    frames = write_file(tmp_path, "frame,AU12_r\n0,2\n1,2\n2,2\n3,2\n", "frames.csv")
    assert read_codes([first, second], 4).levels[AU12].tolist() == [1, 1, 5, 0]
    assert read_codes([first, frames], 4).levels[AU12].tolist() == [1, 1, 0, 0]
    assert read_codes([frames, second], 4).levels[AU12].tolist() == [2] * 4
