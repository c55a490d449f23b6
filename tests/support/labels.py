"""One set of codes, written in each format. `levels` maps an AU's number to its level in each frame."""

import itertools
from pathlib import PurePath

import numpy as np
import openpyxl
from pympi import Eaf

from mienctl.labels.coding import merge_codings, resolve_au_columns
from mienctl.labels.participants import RecordingSelector
from mienctl.labels.reading import LabelReader
from support.media import FPS


def generate_intervals(levels):
    for au, values in levels.items():
        start = 0
        for level, run in itertools.groupby(values):
            end = start + len(list(run))
            if level:
                yield au, start / FPS, end / FPS, "ABCDE"[level - 1]
            start = end


def _write_lines(path, lines, encoding="utf-8"):
    path.write_text("\n".join(lines) + "\n", encoding)
    return path


def _enumerate_frames(levels):
    return enumerate(zip(*levels.values(), strict=True))


def write_frame_table(directory, levels):
    return _write_lines(
        directory / "frames.csv",
        [
            "frame," + ",".join(f"AU{au:02}" for au in levels),
            *(",".join(map(str, (i, *row))) for i, row in _enumerate_frames(levels)),
        ],
    )


def write_spreadsheet_time_table(directory, levels):
    rows = [
        ";".join([f"{i / FPS:.4f}".replace(".", ","), *("0ABCDE"[level] for level in row)])
        for i, row in _enumerate_frames(levels)
    ]
    return _write_lines(
        directory / "times.csv",
        ["Codes of coder 1;;", "", "TIME;" + ";".join(f"au {au}" for au in levels), ";;", *rows, ""],
        "utf-8-sig",
    )


def write_interval_table(directory, levels):
    return _write_lines(
        directory / "intervals.csv",
        [
            "start,end,label",
            *(f"{start:.3f},{end:.3f},{au}{grade}" for au, start, end, grade in generate_intervals(levels)),
        ],
    )


def write_eaf(directory, levels):
    eaf = Eaf()
    for au in levels:
        eaf.add_tier(f"AU{au}")
    eaf.add_annotation("default", 0, 100, "a remark, and no label")
    for au, start, end, grade in generate_intervals(levels):
        eaf.add_annotation(f"AU{au}", round(1000 * start), round(1000 * end), grade)
    eaf.to_file(str(directory / "codes.eaf"))
    return directory / "codes.eaf"


def write_elan_rows(directory, levels):
    return _write_lines(
        directory / "elan.txt",
        [
            f"AU{au}\t\t00:00:{start:06.3f}\t00:00:{end:06.3f}\t00:00:{end - start:06.3f}\t{grade}"
            for au, start, end, grade in generate_intervals(levels)
        ],
    )


def write_elan_columns(directory, levels):
    header = "\t".join(
        ["Begin Time - ss.msec", "End Time - ss.msec", "Duration - ss.msec", *(f"AU{au}" for au in levels)]
    )
    rows = [
        f"{start:.3f}\t{end:.3f}\t{end - start:.3f}\t" + "\t".join(grade * (au == tier) for tier in levels)
        for au, start, end, grade in generate_intervals(levels)
    ]
    return _write_lines(directory / "columns.txt", [header, *rows])


def _generate_edges(levels, start_phase, stop_phase):
    return sorted(
        edge
        for au, start, end, grade in generate_intervals(levels)
        for edge in ((end, 0, stop_phase, au, grade), (start, 1, start_phase, au, grade))
    )


def write_boris_tabular(directory, levels):
    rows = [
        f"{time:.3f}\tx.mp4\t\tAU{au}\t{grade}\t{phase}"
        for time, _, phase, au, grade in _generate_edges(levels, "START", "STOP")
    ]
    header = [
        "Observation id\tone",
        "",
        "Time offset (s)\t0.0",
        "",
        "Time\tMedia file path\tSubject\tBehavior\tModifier 1\tStatus",
    ]
    return _write_lines(directory / "boris.tsv", header + rows)


def write_boris_aggregated(directory, levels):
    rows = [
        f"one,No focal subject,AU{au} some action,{grade},STATE,{start:.3f},{end:.3f}"
        for au, start, end, grade in generate_intervals(levels)
    ]
    return _write_lines(
        directory / "boris.csv", ["Observation id,Subject,Behavior,Modifier #1,Behavior type,Start (s),Stop (s)", *rows]
    )


def _generate_observer_rows(levels):
    yield "Time_Relative_hmsf", "Observation", "Behavior", "Modifier_1", "Event_Type"
    yield from (
        (f"00:00:{time:06.3f}", "one", f"AU {au}", grade, phase)
        for time, _, phase, au, grade in _generate_edges(levels, "State start", "State stop")
    )


def write_observer_text(directory, levels):
    return _write_lines(
        directory / "observer.txt",
        [";".join(f'"{cell}"' for cell in row) for row in _generate_observer_rows(levels)],
        "utf-16",
    )


def write_observer_excel(directory, levels):
    book = openpyxl.Workbook()
    for row in _generate_observer_rows(levels):
        book.active.append(row)
    book.save(directory / "observer.xlsx")
    return directory / "observer.xlsx"


def write_disfa(directory, levels):
    (directory := directory / "SN001").mkdir()
    for au, values in levels.items():
        _write_lines(directory / f"SN001_au{au}.txt", [f"{i},{level}" for i, level in enumerate(values, 1)])
    return directory


def _build_matrix(levels, columns, fill_value):
    matrix = np.full((len(next(iter(levels.values()))), columns), fill_value)
    for au, values in levels.items():
        matrix[:, au] = np.greater_equal(values, 2)
    matrix[:, 0], matrix[:, -1] = np.arange(len(matrix)) + 1, 0
    return matrix


def write_bp4d(directory, levels):
    np.savetxt(directory / "F001_T1.csv", np.vstack([np.arange(100), _build_matrix(levels, 100, 9)]), "%d", ",")
    return directory / "F001_T1.csv"


def write_gemep(directory, levels):
    np.savetxt(directory / "train_001-au.dat", _build_matrix(levels, 52, 0)[:, 1:], "%d")
    return directory / "train_001-au.dat"


GRADED_WRITERS = [
    *(
        write_frame_table,
        write_spreadsheet_time_table,
        write_interval_table,
        write_eaf,
        write_elan_rows,
        write_elan_columns,
    ),
    *(write_boris_tabular, write_boris_aggregated, write_observer_text, write_observer_excel, write_disfa),
]
ALL_WRITERS = [*GRADED_WRITERS, write_bp4d, write_gemep]


def write_file(directory, text, name="codes.csv"):
    (directory / name).write_text(text)
    return directory / name


def read_codes(paths, frame_count=10, fps=10, extra_labels=frozenset(), person="ann", **selection):
    """The codes of one label file, or of a list of them, as a study with these `extra_labels` reads them."""
    selector = RecordingSelector(PurePath("clip.mp4"), person, **selection)
    codings = [
        coding
        for path in (paths if isinstance(paths, list) else [paths])
        for coding in LabelReader().read_codings(path, selector)
    ]
    return merge_codings(codings, np.arange(frame_count) / fps, resolve_au_columns(codings) | extra_labels)
