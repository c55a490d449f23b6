"""Selecting the face of a group recording that a study's row refers to."""

import re

import numpy as np

from mien.core.arrays import Array

_POSITIONS = {"left": 0.0, "centre": 0.5, "center": 0.5, "middle": 0.5, "right": 1.0}
_MIN_RELATIVE_WIDTH = 0.65
"""A face narrower than this fraction of the widest in its frame is in the background."""
_MAX_MULTI_FACE_FRACTION = 0.1


def select_face_rows(rows: Array, face: str) -> Array:
    """Indices into `rows`, at most one per frame. `face` is ids, left, centre, right, largest or empty."""
    if re.fullmatch(r"\d+([ +,]+\d+)*", face):
        ids = [int(number) for number in re.findall(r"\d+", face)]
        if missing := set(ids) - set(rows["id"].tolist()):
            raise ValueError(f"has no face {min(missing)}; mien analyze --annotate shows the ids")
        is_selected = np.isin(rows["id"], ids)
    elif face in _POSITIONS:
        is_selected = _select_by_position(rows, _POSITIONS[face])
    elif face in ("", "largest"):
        is_selected = _select_foreground(rows) if not face else np.ones(len(rows), bool)
        counts = np.unique(rows["frame"][is_selected], return_counts=True)[1]
        if not face and (counts > 1).sum() > _MAX_MULTI_FACE_FRACTION * len(counts):
            raise ValueError("shows several faces; in the column face, give left, centre, right, largest or an id")
    else:
        raise ValueError(f"face is {face!r}; give left, centre, right, largest or an id")
    widest_first = np.flatnonzero(is_selected)[np.argsort(-rows["width"][is_selected], kind="stable")]
    return np.sort(widest_first[np.unique(rows["frame"][widest_first], return_index=True)[1]])


def _select_foreground(rows: Array) -> Array:
    max_widths = np.zeros(rows["frame"].max(initial=0) + 1)
    np.maximum.at(max_widths, rows["frame"], rows["width"])
    is_wide = rows["width"] >= _MIN_RELATIVE_WIDTH * max_widths[rows["frame"]]
    return np.isin(rows["id"], [face for face in np.unique(rows["id"]) if is_wide[rows["id"] == face].mean() > 0.5])


def _select_by_position(rows: Array, position: float) -> Array:
    """Assigns each id to the nearest median position, so that no other face replaces an absent person."""
    if not len(rows):
        return np.zeros(0, bool)
    face_counts = np.bincount(rows["frame"])[rows["frame"]]
    person_count = int(np.quantile(face_counts, 0.9, method="lower"))
    if (position * (person_count - 1)) % 1:
        raise ValueError(f"shows {person_count} faces, so none is in the centre; give an id")
    median_positions = np.median(np.sort(rows["x"][face_counts == person_count].reshape(-1, person_count)), axis=0)
    selected_ids = [
        face
        for face in np.unique(rows["id"])
        if np.abs(median_positions - np.median(rows["x"][rows["id"] == face])).argmin() == position * (person_count - 1)
    ]
    return np.isin(rows["id"], selected_ids)
