"""The headerless label files of DISFA, BP4D, CK+ and GEMEP-FERA."""

import re
from pathlib import Path

import numpy as np

from mien.core.arrays import Array
from mien.core.labels import Label
from mienctl.labels.coding import FrameCoding, compute_presence
from mienctl.labels.names import UNKNOWN_CODE

_GEMEP_AUS = (1, 2, 4, 6, 7, 10, 12, 15, 17, 18, 25, 26)
_FIRST_LOWER_AU = 10
_MAX_LEVEL = 5


def parse_au_from_path(path: Path) -> int | None:
    match = re.search(r"au_?(\d{1,2})(?!\d)", f"{path.stem} {path.parent.name}", re.IGNORECASE)
    return int(match[1]) if match else None


def read_single_au(path: Path, lines: list[str], au: int) -> FrameCoding:
    """DISFA's and BP4D's intensities: a frame from 1 and a level. DISFA+ names an image instead."""
    rows = [_split_cells(line) for line in lines if line.strip(" \t\r\n,;")]
    frames = [float(row[0]) if row[0].isdecimal() else position for position, row in enumerate(rows, 1)]
    levels = _validate_codes(np.array([level for _, level in rows], float), _MAX_LEVEL)
    return FrameCoding(str(path), np.array(frames), 1, levels={_create_au_label(au): levels})


def read_bp4d(path: Path, lines: list[str]) -> FrameCoding:
    """A header of numbers, then the frame from 1, AU n in column n, and occlusion last."""
    header, matrix = np.split(_parse_matrix(lines), [1])
    # A copy with fewer columns still names its AUs in the header.
    aus = header[0, 1:-1].astype(int) if (np.diff(header[0]) > 0).all() else range(1, matrix.shape[1] - 1)
    present = {
        _create_au_label(au): _validate_codes(matrix[:, i], 1)
        for i, au in enumerate(aus, 1)
        if (matrix[:, i] != UNKNOWN_CODE).any()
    }
    return FrameCoding(str(path), matrix[:, 0], 1, present, hidden_mask=matrix[:, -1] == 1)


def read_ck(path: Path, lines: list[str]) -> FrameCoding:
    """The AUs of the last frame. Level 0 means present and not graded."""
    levels = {
        _create_au_label(int(au)): np.array([level or np.nan]) for au, level in _parse_matrix(lines).reshape(-1, 2)
    }
    present = {au: np.nan_to_num(compute_presence(level), nan=1) for au, level in levels.items()}
    return FrameCoding(str(path), np.zeros(1), "last", present, levels, exhaustive_kinds=frozenset({"au"}))


def read_gemep(path: Path, lines: list[str]) -> FrameCoding:
    """A row for each frame, AU n in column n from 1, and last a flag for speech, which hides the mouth's AUs."""
    matrix = _parse_matrix(lines)
    speech = matrix[:, -1] > 0
    present = {
        _create_au_label(au): np.where(speech & (au >= _FIRST_LOWER_AU), np.nan, _validate_codes(matrix[:, au - 1], 1))
        for au in _GEMEP_AUS
    }
    return FrameCoding(str(path), np.arange(len(matrix)), 0, present)


def _create_au_label(number: int) -> Label:
    return Label("au", f"AU{number:02}")


def _split_cells(line: str) -> list[str]:
    return re.findall(r'[^,;\s"]+', line)


def _parse_matrix(lines: list[str]) -> Array:
    return np.array([cells for line in lines if (cells := _split_cells(line))], float)


def _validate_codes(values: Array, max_code: int) -> Array:
    known = np.where(values == UNKNOWN_CODE, np.nan, values)
    if (invalid := known[(known < 0) | (known > max_code)]).size:
        raise ValueError(f"{invalid[0]:g} is not a code from 0 to {max_code}, or 9")
    return known
