import pytest

from mien.core.errors import MienError
from mienctl.study.study_file import read_study
from support.labels import write_file


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_study_saved_by_a_spreadsheet(tmp_path, encoding):
    text = "Pilot study;;;\r\n\r\nVideo; PERSON;Emotion;Age\r\n;;;\r\nété.mp4;Zoë;Happy;21,5\r\nb.mp4; zoë ;;\r\n"
    (tmp_path / "study.csv").write_text(text, encoding, newline="")
    first, second = read_study(tmp_path / "study.csv").rows
    assert (first.video, first.emotion.name, first.covariates) == (tmp_path / "été.mp4", "joy", {"age": "21,5"})
    assert (first.person, second.person, second.emotion) == ("Zoë", "Zoë", None)


def test_all_errors_of_a_study_are_reported_together(tmp_path):
    with pytest.raises(MienError, match=r"(?s)line 2: has no person.*line 3: .*missing.csv.*line 5: repeats"):
        read_study(write_file(tmp_path, "video,person,labels\na.mp4,,\nb.mp4,p,missing.csv\nc.mp4,p,\n./c.mp4,q,\n"))
