"""Winks on real faces: one closed eye of a blink, pasted into a frame of the same clip with open eyes."""

import numpy as np

from mien.core.arrays import Array
from mienctl.export.face_network import AUS, SIDED_AUS
from mienctl.training.network import samples
from mienctl.training.network.samples import CROP_SIZE, SampleTable, Source

_BLINK, _SIDED_BLINK = AUS.index("AU45"), SIDED_AUS.index("AU45")
_EYE_LANDMARKS = [362, 263], [33, 133]
"""The corners of the person's left and right eye."""
_PATCH_RADII = np.array([15.0, 11.0])
_MIN_CLOSED_LEVEL, _MAX_OPEN_LEVEL = 3.0, 0.5


def compose_winks(real: SampleTable) -> SampleTable:
    """Two samples for each blink frame of CREMA-D. `real` must have its AU labels."""
    closure, rows = real["levels"][:, _BLINK], []
    for closed_row in np.flatnonzero((real["source"] == Source.CREMA) & (closure > _MIN_CLOSED_LEVEL)):
        open_rows = np.flatnonzero((real["origin"] == real["origin"][closed_row]) & (closure < _MAX_OPEN_LEVEL))
        if not len(open_rows):
            continue
        open_row = open_rows[np.abs(open_rows - closed_row).argmin()]
        labels = {name: real[name][open_row] for name in ("identity", "landmarks", "pose", "levels")}
        for side, corners in enumerate(_EYE_LANDMARKS):
            source, target = (
                samples.to_crop_pixels(real["landmarks"][row, corners]).mean(0) for row in (closed_row, open_row)
            )
            side_levels = real["side_levels"][open_row].copy()
            side_levels[_SIDED_BLINK, side] = closure[closed_row]
            image = _paste_eye(real["image"][closed_row], source, real["image"][open_row], target)
            rows.append(labels | {"image": image, "source": Source.WINK, "side_levels": side_levels})
    return samples.build_table(rows)


def _paste_eye(source: Array, source_center: Array, target: Array, target_center: Array) -> Array:
    shifted = np.roll(source, np.round(target_center - source_center).astype(int), (1, 0))
    offsets = (np.mgrid[:CROP_SIZE, :CROP_SIZE].T - target_center) / _PATCH_RADII
    alpha = np.clip(3 * (1.15 - np.linalg.norm(offsets, axis=2)), 0, 1)
    return np.asarray(target + alpha * (shifted.astype(float) - target), np.uint8)
