"""Which configured zones contain a face."""

import math
from collections.abc import Iterable

from mien.core.event_settings import Zone
from mien.core.geometry import Box


def compute_zone_memberships(zones: Iterable[Zone], box: Box, frame_size: tuple[int, int] | None) -> list[float]:
    """For each zone, 1 if it contains the center of `box` (pixels), otherwise 0; NaN if the position is unknown.

    A center outside the frame counts as on its edge. An edge between two zones belongs to the right or lower one.
    """
    left, top, width, height = (round(value, 1) for value in box)  # as in the frames CSV
    if not frame_size or math.isnan(left + top + width + height):
        return [math.nan for _ in zones]
    x = min(max((left + width / 2) / frame_size[0], 0), math.nextafter(1, 0))
    y = min(max((top + height / 2) / frame_size[1], 0), math.nextafter(1, 0))
    return [float(x0 <= x < x1 and y0 <= y < y1) for x0, y0, x1, y1 in zones]
