from pathlib import PurePath

import openpyxl
import pytest

from mien.core.errors import MienError
from mien.intervals.reader import read_interval_file
from mien.intervals.selection import select_observation
from mien.intervals.text import read_sheets

BORIS = "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Behavior type,"


def read_intervals(path, video="clip.mp4", **options):
    intervals = select_observation(read_interval_file(path), PurePath(video), **options).intervals
    return [(interval.name, interval.start, interval.end) for interval in intervals]


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\n0.4,1.2,AU12",
        "onset\tduration\ttrial_type\n0.4\t0.8\tAU12",
        "start,duration_ms,condition\n0:00.4,800,AU12",
        "Title,2024,2025,draft\nstart_ms,end_ms,label\n400,1200,AU12",
        BORIS + "Start (s),Stop (s)\nx,player #1:clip.mp4,1.000,3,,AU12,STATE,1.4,2.2",
        BORIS + "Start (s),Stop (s)\nx,player #1:clip.mp4,-1.000,3,,AU12,STATE,-0.6,0.2",
        BORIS + "Time\nx,player #1:clip.mp4,3600,3,,AU12,START,3600.4\nx,player #1:clip.mp4,3600,3,,AU12,STOP,3601.2",
        BORIS + "onset,end,Start (s),Stop (s)\nx,player #1:clip.mp4,0,3,,AU12,STATE,7,9,0.4,1.2",
        BORIS
        + "Start (s),Stop (s)\nx,player #1:C:/a.mp4;C:/clip.mp4,0,10.000;3.000,,AU04,STATE,1,2\nx,player #1:C:/a.mp4;C:/clip.mp4,0,10.000;3.000,,AU12,STATE,10.4,11.2",
        BORIS
        + "Start (s),Stop (s)\nx,player #1:a.mp4,5,3,,AU04,STATE,6,7\ny,player #1:b.mp4|player #2:clip.mp4,0,3|3,,AU12,STATE,0.4,1.2",
        "Observation id\tx\nTime offset (s)\t1.0\n\nTime\tMedia file path\tBehavior\tStatus\n1.4\tclip.mp4\tAU12\tSTART\n2.2\tclip.mp4\tAU12\tSTOP",
        "video,start,end,label\np01/clip.mp4,2,3,AU04\np02/clip.mp4,0.4,1.2,AU12",
    ],
)
def test_tables_give_intervals_in_video_time(tmp_path, text):
    (tmp_path / "codes.csv").write_text(text)
    assert read_intervals(tmp_path / "codes.csv", "study/p02/clip.mp4") == [("AU12", 0.4, 1.2)]


def test_overlapping_states_are_paired_by_subject_and_modifiers(tmp_path):
    rows = [
        "0,Ann,AU12,B,START",
        "1,Bo,AU12,B,START",
        "2,Ann,AU12,D,START",
        "3,Ann,AU12,D,STOP",
        "4,Bo,AU12,B,STOP",
        "5,Ann,AU12,B,STOP",
    ]
    (tmp_path / "codes.csv").write_text("\n".join(["Time,Subject,Behavior,Modifier #1,Behavior type", *rows]))
    assert [bounds for _, *bounds in read_intervals(tmp_path / "codes.csv")] == [[2, 3], [1, 4], [0, 5]]


def test_workbook_with_a_sheet_for_each_observation(tmp_path):
    workbook = openpyxl.Workbook()
    for sheet, name, start in ((workbook.active, "other", 2), (workbook.create_sheet(), "clip", 0.4)):
        sheet.append(["Observation id", "Behavior", "Start (s)", "Stop (s)"])
        sheet.append([name, 12, start, 3])
    workbook.save(tmp_path / "codes.xlsx")
    assert read_intervals(tmp_path / "codes.xlsx") == [("12", 0.4, 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start_ms;end_ms;label\n400;1.200;x", "line 2: '1.200' is ambiguous"),
        ("start,label\n1,x", "needs a column for the end"),
        ("video,start,end,label\nother.mp4,0,1,x", "none match clip.mp4"),
        (BORIS + "Start (s),Stop (s)\nclip,player #1:a.mp4;b.mp4,0,1;1,,x,STATE,0,1", "none of them is clip.mp4"),
    ],
)
def test_ambiguous_tables_are_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "codes.csv").write_text(text)
    with pytest.raises(MienError, match=message):
        read_intervals(tmp_path / "codes.csv", require_match=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Zoë", "Müller & Søn", "l\u2019été \u2013 5 €", "ÀÉ"])
def test_text_from_excel_and_observer_is_decoded(tmp_path, encoding, word):
    lines = ["start;end;label\r\n", f"0;1;{word}\r\n"]
    (tmp_path / "codes.csv").write_bytes("".join(lines).encode(encoding))
    assert read_sheets(tmp_path / "codes.csv") == [lines]
