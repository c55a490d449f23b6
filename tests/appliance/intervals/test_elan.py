"""ELAN's export is rebuilt here in every combination of its dialog's options."""

import itertools
from pathlib import PurePath

import numpy as np
import pytest

from mien.core.errors import MienError
from mien.intervals.reader import read_interval_file
from mien.intervals.selection import select_observation
from mien.intervals.times import parse_timecode

FORMATTERS = {
    "hh:mm:ss.ms": lambda ms: f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms % 60_000 / 1000:06.3f}",
    "ss.msec": lambda ms: str(ms / 1000),
    "msec": str,
    "PAL": lambda ms: f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}:{ms % 1000 // 40:02}",
}
FORMAT_SETS = [formats for count in range(1, 5) for formats in itertools.combinations(FORMATTERS, count)]
FIELD_SETS = [("Begin Time", "End Time", "Duration"), ("Begin Time", "End Time"), ("Begin Time", "Duration")]
VALUES = ["C", "3", "", '"well, he said', "12", "time", "0.5"]


def generate_annotations(seed):
    rng = np.random.default_rng(seed)
    edges = (40 * np.cumsum(rng.integers(1, 600, 2 * len(VALUES)))).tolist()
    return [
        (str(rng.choice(["AU12", "speech", "7"])), start, end, value)
        for start, end, value in zip(edges[::2], edges[1::2], rng.permutation(VALUES).tolist(), strict=True)
    ]


def format_times(start, end, formats, fields):
    times = {"Begin Time": start, "End Time": end, "Duration": end - start}
    return [FORMATTERS[name](times[field]) for field in fields for name in formats]


def format_row(cells, separator):
    if separator == ",":
        cells = [cell if cell[:1].isdecimal() else '"' + cell.replace('"', '""') + '"' for cell in cells]
    return separator.join(cells)


def read_intervals(tmp_path, text, name="export.txt", video="clip.mp4"):
    (tmp_path / name).write_text(text)
    intervals = select_observation(read_interval_file(tmp_path / name), PurePath(video)).intervals
    return [(i.name, round(1000 * i.start), round(1000 * i.end), i.values[0]) for i in intervals]


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("participant", [[], [""], ["Ann"], ["1"]])
def test_row_export_reads_with_every_time_option(tmp_path, separator, participant):
    for seed, (formats, fields) in enumerate(itertools.product(FORMAT_SETS, FIELD_SETS)):
        annotations = generate_annotations(seed)
        lines = [
            '"#file:///d/clip.mp4 -- offset: 0, duration: 00:10:00.000 / 600.000 / 600000, ms per sample: 40.0"',
            "",
        ] * (seed % 2)
        lines += [
            format_row([tier, *participant, *format_times(start, end, formats, fields), value], separator)
            for tier, start, end, value in annotations
        ]
        if formats == ("PAL",):
            with pytest.raises(MienError, match="does not state its frame rate"):
                read_intervals(tmp_path, "\n".join(lines))
        else:
            assert read_intervals(tmp_path, "\n".join(lines)) == annotations, lines


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("titles", [{}, {"Begin Time": "Anfangszeit", "End Time": "Endzeit", "Duration": "Dauer"}])
def test_column_export_reads_with_every_time_option(tmp_path, separator, titles):
    tiers = ["7", "AU12", "speech"]
    for seed, (formats, fields) in enumerate(itertools.product(FORMAT_SETS, FIELD_SETS)):
        annotations = [annotation for annotation in generate_annotations(seed) if annotation[3]]
        rows = [[*(f"{titles.get(field, field)} - {name}" for field in fields for name in formats), *tiers]]
        rows += [
            [*format_times(start, end, formats, fields), *(value * (tier == other) for other in tiers)]
            for tier, start, end, value in annotations
        ]
        assert read_intervals(tmp_path, "\n".join(format_row(row, separator) for row in rows)) == annotations, rows


@pytest.mark.parametrize(
    "text",
    [
        "AU12\t\t0.1\t0.2\tA\ta.eaf\t/d/a.eaf\nAU12\t\t0.4\t1.2\tC\tclip.eaf\t/d/clip.eaf\n",
        '"#a.eaf"\nAU12\t\t0.1\t0.2\tA\n\n"#clip.eaf"\nAU12\t\t0.4\t1.2\tC\n',
        "Begin Time - msec\tEnd Time - msec\tAU12\tFile\n100\t200\tA\ta.eaf\n\n400\t1200\tC\tclip.eaf\n",
        "AU12\t\t0.4\t1.2\t0.8\tC\tthe vocabulary's description\n",
        "AU12\tEnd Time - msec\tBegin Time - msec\nC\t1200\t400\n",
        "AU12;;0,4;1,2;0,8;C\r\n",
    ],
)
def test_export_of_several_files_and_other_variants(tmp_path, text):
    assert read_intervals(tmp_path, text) == [("AU12", 400, 1200, "C")]


def test_media_offset_is_added_or_reported_as_ambiguous(tmp_path):
    header = '"#file:///d/clip.mp4 -- offset: 1000"\n\n'
    assert read_intervals(tmp_path, header + "AU12\t\t400\t1200\tC\n") == [("AU12", 1400, 2200, "C")]
    with pytest.raises(MienError, match="offset of 1 s"):
        read_intervals(tmp_path, header + "AU12\t\t1400\t2200\tC\n")


def test_damaged_row_is_reported_with_its_line(tmp_path):
    with pytest.raises(MienError, match="line 3"):
        read_intervals(tmp_path, "AU12\t\t0.4\t1.2\t0.8\tC\nAU12\t\t2.0\t2.5\t0.5\tC\nAU12\t\t3.0\t2.9\t0.5\tC\n")


def test_ntsc_timecode_drops_frames():
    assert parse_timecode("00:01:00:02", "NTSC") == pytest.approx(1800 / 29.97)
    assert parse_timecode("00:10:00:00", "NTSC") == pytest.approx(600)


def test_eaf_subdivisions_and_media_offsets(tmp_path):
    def annotate(tag, identifier, attributes, value):
        return f'<ANNOTATION><{tag}_ANNOTATION ANNOTATION_ID="{identifier}" {attributes}><ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></{tag}_ANNOTATION></ANNOTATION>'

    text = f"""<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///d/side.mp4" TIME_ORIGIN="5000"/>
    <MEDIA_DESCRIPTOR MEDIA_URL="file:///d/my%20clip.mp4" TIME_ORIGIN="1000"/></HEADER><TIME_ORDER>
    <TIME_SLOT TIME_SLOT_ID="s" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="m"/><TIME_SLOT TIME_SLOT_ID="e" TIME_VALUE="800"/></TIME_ORDER>
    <TIER TIER_ID="symbolic">{annotate("REF", "c", 'ANNOTATION_REF="b"', "x")}{annotate("REF", "d", 'ANNOTATION_REF="b"', "y")}</TIER>
    <TIER TIER_ID="timed">{annotate("ALIGNABLE", "a", 'TIME_SLOT_REF1="s" TIME_SLOT_REF2="m"', "v")}{annotate("ALIGNABLE", "b", 'TIME_SLOT_REF1="m" TIME_SLOT_REF2="e"', "w")}</TIER>
    </ANNOTATION_DOCUMENT>"""
    expected = [
        ("symbolic", 1400, 1600, "x"),
        ("symbolic", 1600, 1800, "y"),
        ("timed", 1000, 1400, "v"),
        ("timed", 1400, 1800, "w"),
    ]
    assert read_intervals(tmp_path, text, "codes.eaf", "my clip.mp4") == expected
