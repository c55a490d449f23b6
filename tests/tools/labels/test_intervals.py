import numpy as np
import pytest

from mien.core.errors import MienError
from mien.core.labels import Label
from mienctl.labels.coding import IntervalCoding, Span
from support.labels import read_codes, write_file

SMILE = {"AU12": [4, 5]}


def read_positive_frames(tmp_path, *annotations, **selection):
    """Annotations are (tier, participant, start frame, value), and last two frames."""
    lines = [
        f"{tier}\t{participant}\t{100 * start}\t{100 * start + 200}\t200\t{value}"
        for tier, participant, start, value in annotations
    ]
    codes = read_codes(write_file(tmp_path, "\n".join(lines), "export.txt"), **selection)
    return {label.name: np.flatnonzero(values == 1).tolist() for label, values in codes.present.items()}


@pytest.mark.parametrize(
    ("tier", "value"),
    [
        ("AU12", "C"),
        ("AU12", ""),
        ("AU12@ann", "C"),
        ("AU12_P1", "C"),
        ("P1_AU12", "C"),
        ("AU 12 lip corner puller", "3"),
        ("12", "C"),
        ("R12", "B"),
        ("FACS", "12"),
        ("AUs_P1", "12B"),
        ("default", "AU12"),
        ("default", "12C"),
    ],
)
def test_tier_conventions(tmp_path, capsys, tier, value):
    assert read_positive_frames(tmp_path, (tier, "", 4, value)) == SMILE
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("tier", "values"),
    [
        ("trial", ["1", "2"]),
        ("count", ["1", "2"]),
        ("U22", ["hello."]),
        ("T1", ["a", "so"]),
        ("AU01", ["Good morning."]),
        ("AU", ["12 apples, I think.", "Yes."]),
        ("7", ["yes"]),
        ("Joy", ["I told you so."]),
        ("condition", ["happy", "sad"]),
        ("AU12 notes", ["check"]),
        ("A", ["12 apples", "3"]),
        ("B", ["I", "am", "happy", "?"]),
    ],
)
def test_tiers_without_labels_are_ignored_and_named(tmp_path, capsys, tier, values):
    others = [(tier, "interviewer", 2 * index, value) for index, value in enumerate(values)]
    assert read_positive_frames(tmp_path, ("AU12", "", 4, "C"), *others) == SMILE
    assert f"ignored, as not labels: tier {tier!r}" in capsys.readouterr().err


def test_file_without_recognised_tiers_is_reported_and_codes_nothing(tmp_path, capsys):
    assert read_positive_frames(tmp_path, ("Lächeln", "", 4, "stark"), extra_labels={Label("au", "AU12")}) == {}
    assert "has no interval for ann" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("own", "other", "selection"),
    [
        (("AU12", "Ann"), ("AU12 partner", "Bo"), {}),
        (("AU12@ann", ""), ("AU04@bo", ""), {}),
        (("AU12_ann", ""), ("AU04_P2", ""), {}),
        (("AU12", "01"), ("AU12", "02"), {"person": "1"}),
        (("AU12_mother", ""), ("AU12_child", ""), {"subject": "mother"}),
        (("AU12_coder1", "Ann"), ("AU12_coder2", "Ann"), {"subject": "coder1"}),
        (("AU12", ""), ("AU04", "Bo"), {"study_people": frozenset({"ann", "bo"})}),
    ],
)
def test_other_participants_are_excluded(tmp_path, own, other, selection):
    assert read_positive_frames(tmp_path, (*own, 4, "C"), (*other, 0, "C"), **selection) == SMILE


@pytest.mark.parametrize(
    "tiers", [("AU12_P1", "AU04_P2"), ("AU12", "AU12 partner"), ("AU12@a", "AU12@b"), ("FACS_A", "FACS_B")]
)
def test_unidentified_participants_are_refused(tmp_path, tiers):
    with pytest.raises(MienError, match="column subject"):
        read_positive_frames(tmp_path, *((tier, "", 0, "12C") for tier in tiers))


def test_sides_and_intensity_tiers_of_one_au_are_merged(tmp_path):
    annotations = [
        ("AU12_L", "", 0, "C"),
        ("AU12 right", "", 4, "C"),
        ("AU12", "", 8, ""),
        ("AU12 intensity", "", 8, "A"),
    ]
    assert read_positive_frames(tmp_path, *annotations) == {"AU12": [0, 1, 4, 5]}


@pytest.mark.parametrize("column", ["subject", "participant"])
def test_one_subject_is_selected_from_a_table(tmp_path, column):
    path = write_file(tmp_path, f"{column},behavior,start,stop\nAnn,AU12,0,0.2\nBo,AU12,0.5,1\n")
    assert read_codes(path).present["au", "AU12"].sum() == 2
    assert read_codes(path, person="p2", subject="bo").present["au", "AU12"].sum() == 5
    with pytest.raises(MienError, match="holds the subjects ann, bo"):
        read_codes(path, person="p2")


def test_table_with_only_another_persons_codes_is_not_evidence_of_absence(tmp_path):
    options = {"extra_labels": {Label("au", "AU12")}, "study_people": frozenset({"ann", "bo"})}
    assert not read_codes(write_file(tmp_path, "subject,behavior,start,stop\nBo,AU12,0.5,1"), **options).present
    assert not read_codes(write_file(tmp_path, "subject,behavior,start,stop"), **options).present["au", "AU12"].any()


def test_span_before_the_first_frame_codes_no_frame():
    label = Label("au", "AU12")
    codes = IntervalCoding("", [Span(label, 0.2, 0.6), Span(label, 1.1, 1.2)]).align_to_frames(
        np.array([1, 1.1, 1.2]), set()
    )
    assert codes.present[label].tolist() == [0, 1, 0]


def test_boris_modifiers_and_categories(tmp_path):
    rows = ["AU12,Face,left|D,0,0.1", "AU,Face,4,0,0.1", "emotion,,happy,0,0.1", "T1,Trials,None,0,1"]
    codes = read_codes(
        write_file(tmp_path, "\n".join(["Behavior,Behavioral category,Modifiers,Start (s),Stop (s)", *rows]))
    )
    assert {label.name for label in codes.present} == {"AU12", "AU04", "joy"}
    assert codes.levels["au", "AU12"][0] == 4
