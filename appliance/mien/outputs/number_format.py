"""Fixed-point formatting of a matrix as CSV cells. It is several times faster than formatting each number."""

import numpy as np

from mien.core.arrays import Array

MAX_DECIMALS = 3
_MAX_MAGNITUDE = 1e14


def format_cells(values: Array, decimals: Array) -> list[str]:
    """For each row of `values` (row_count, column_count), its cells with a comma before each.

    `decimals` has shape (column_count,). A cell is empty for NaN, or for a magnitude of 1e14 or more.
    """
    magnitudes = np.abs(values)
    is_known = magnitudes < _MAX_MAGNITUDE
    scaled = np.rint(np.where(is_known, magnitudes, 0) * 10.0**decimals) * 10.0 ** (MAX_DECIMALS - decimals)
    max_scaled = int(scaled.max(initial=0))
    remainder = scaled.astype(np.min_scalar_type(max_scaled))
    reversed_characters = []  # one array per position, from the right; 0 is no character
    for position in range(max(len(str(max_scaled)), MAX_DECIMALS + 1)):
        if position == MAX_DECIMALS:
            reversed_characters.append((is_known & (decimals > 0)) * np.uint8(ord(".")))
        is_written = remainder > 0 if position > MAX_DECIMALS else is_known & (decimals >= MAX_DECIMALS - position)
        quotient = remainder // 10
        reversed_characters.append(((remainder - 10 * quotient).astype(np.uint8) + ord("0")) * is_written)
        remainder = quotient
    signs = (np.signbit(values) & is_known) * np.uint8(ord("-"))
    characters = np.stack([np.full_like(signs, ord(",")), signs, *reversed(reversed_characters)], -1)
    return [row.tobytes().translate(None, b"\0").decode() for row in characters]
