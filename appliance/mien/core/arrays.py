"""Array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BgrArray = NDArray[Any]
"""uint8, (height, width, 3), in OpenCV's order: blue, green, red."""


def stack_rows(rows: list[Array]) -> Array:
    """As `np.stack`, but faster, and a view for a single row."""
    return rows[0][None] if len(rows) == 1 else np.array(rows)
