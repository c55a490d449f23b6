"""Encoding a face's signals for the page: one byte a sample, compressed."""

import base64
import zlib
from typing import TypedDict

import numpy as np
import pandas as pd

from mien.core.arrays import Array
from mien.statistics.metrics import select_input_columns
from mien.statistics.totals import divide_known

_UNKNOWN_BYTE = 255


class EncodedSignal(TypedDict):
    low: float
    step: float
    data: str
    """Base64 of zlib of bytes. A byte b means `low + step * b`, and 255 is unknown."""


class EncodedSignals(TypedDict):
    start: float
    period: float
    """Sample i is centred at `start + i * period` seconds."""
    signals: dict[str, EncodedSignal]


def encode_signals(rows: pd.DataFrame, frame_period: float, frames_per_sample: int) -> EncodedSignals:
    """`rows` are one face's, in time order. Each sample is the mean of its frames. Unknown columns are left out."""
    times = rows["time"].to_numpy(float)
    samples = np.round((times - times[0]) / frame_period).astype(int) // frames_per_sample
    signals = {}
    for name in select_input_columns(rows.columns):
        if name in rows and (is_known := rows[name].notna().to_numpy()).any():
            values = rows[name].to_numpy(float)[is_known]
            totals, counts = (np.bincount(samples[is_known], weights, samples[-1] + 1) for weights in (values, None))
            signals[name] = _encode_samples(divide_known(totals, counts))
    start = times[0] + (frames_per_sample - 1) * frame_period / 2
    return {"start": float(start), "period": frame_period * frames_per_sample, "signals": signals}


def _encode_samples(values: Array) -> EncodedSignal:
    low = float(np.nanmin(values))
    step = max((float(np.nanmax(values)) - low) / (_UNKNOWN_BYTE - 1), 0.01)
    levels = np.nan_to_num(np.round((values - low) / step), nan=_UNKNOWN_BYTE).astype(np.uint8)
    return {"low": low, "step": step, "data": base64.b64encode(zlib.compress(levels.tobytes(), 3)).decode()}
