import numpy as np
import pytest

from mienctl.study.extraction import create_row_dtype
from mienctl.study.face_selection import select_face_rows


def test_face_is_selected_by_position_id_or_size(bundle):
    detections = [(frame, 0 if frame < 3 else 2, 100) for frame in (0, 1, 2, 6, 7, 8)] + [
        (frame, 1, 400) for frame in range(9)
    ]
    table = np.zeros(len(detections), create_row_dtype(bundle.manifest))
    table["frame"], table["id"], table["x"] = zip(*sorted(detections), strict=True)
    table["width"] = 100
    assert (
        table["id"][select_face_rows(table, "left")].tolist()
        == table["id"][select_face_rows(table, "0+2")].tolist()
        == [0, 0, 0, 2, 2, 2]
    )
    assert table["id"][select_face_rows(table, "right")].tolist() == [1] * 9
    with pytest.raises(ValueError, match="several faces"):
        select_face_rows(table, "")
    table["width"][table["id"] != 1] = 40
    assert table["id"][select_face_rows(table, "")].tolist() == [1] * 9
