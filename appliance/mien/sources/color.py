"""Conversion of the color spaces, transfer functions and bit depths of media files to 8-bit SDR."""

import functools

import cv2
import numpy as np

from mien.core.arrays import Array

_BT601_LUMA_WEIGHTS = 0.299, 0.114
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}
"""Of red and blue, by H.273 matrix code: BT.709 and BT.2020."""
_PQ_TRANSFER, _HLG_TRANSFER = 16, 18
"""H.273 transfer codes."""
_REFERENCE_WHITE = 203
"""The luminance of SDR white in HDR video, in cd/m2 (BT.2408)."""
_HIGHLIGHT_KNEE = 0.8


@functools.cache
def compute_yuv_to_bgr_matrix(matrix_code: int, is_full_range: bool) -> Array:
    """Shape (3, 4): from 8-bit (Y, U, V, 1) to (B, G, R)."""
    red, blue = _LUMA_WEIGHTS.get(matrix_code, _BT601_LUMA_WEIGHTS)
    luma = np.array([blue, 1 - red - blue, red])
    bgr_to_yuv = np.array([luma, ([1, 0, 0] - luma) / (2 - 2 * blue), ([0, 0, 1] - luma) / (2 - 2 * red)])
    matrix = np.linalg.inv(bgr_to_yuv) * (1 if is_full_range else [255 / 219, 255 / 224, 255 / 224])
    return np.column_stack([matrix, -matrix @ [0 if is_full_range else 16, 128, 128]])


@functools.cache
def compute_tone_curve(transfer_code: int) -> Array | None:
    """A uint8 lookup table of shape (256,) from an HDR signal (BT.2100) to SDR. None if the signal is SDR."""
    signal = np.linspace(0, 1, 256)
    if transfer_code == _HLG_TRANSFER:
        log_segment = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        luminance = 1000 * np.where(signal <= 0.5, signal**2 / 3, log_segment) ** 1.2
    elif transfer_code == _PQ_TRANSFER:
        power = signal ** (1 / 78.84375)
        luminance = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (
            1 / 0.1593017578125
        )
    else:
        return None
    sdr_signal, headroom = (luminance / _REFERENCE_WHITE) ** (1 / 2.4), 1 - _HIGHLIGHT_KNEE
    highlights = _HIGHLIGHT_KNEE + headroom * np.tanh((sdr_signal - _HIGHLIGHT_KNEE) / headroom)
    return np.asarray((255 * np.where(sdr_signal > _HIGHLIGHT_KNEE, highlights, sdr_signal)).round(), np.uint8)


def reduce_bit_depth(samples: Array, max_value: float) -> Array:
    """Convert to uint8 by the smallest even bit depth that holds `max_value`, as for 12-bit values in 16-bit files.

    Floating-point samples with a `max_value` of about 1 have the range 0 to 1.
    """
    if samples.dtype.kind == "f" and max_value < 2:
        full_scale = 1.0
    else:
        full_scale = 2.0 ** max(8, (int(max_value).bit_length() + 1) // 2 * 2) - 1
    return cv2.convertScaleAbs(np.maximum(samples, 0, dtype=np.float32), alpha=255 / full_scale)
