"""Tables of aligned, labelled faces: the training input of the AU heads."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from mien.bundle.session import OnnxSession
from mien.core.arrays import Array

SampleTable = dict[str, Array]
"""Columns by name, a row for each face."""


def stack_samples(rows: Sequence[SampleTable]) -> SampleTable:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def concatenate_samples(parts: Sequence[SampleTable]) -> SampleTable:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def select_samples(samples: SampleTable, rows: Array) -> SampleTable:
    return {name: column[rows] for name, column in samples.items()}


def apply_graph(graph: bytes, samples: SampleTable, dtype: DTypeLike = np.float32) -> Array:
    """The ONNX graph's first output for every row, computed with the device's session settings."""
    session = OnnxSession(graph)

    def run_row(row: int) -> Array:
        inputs = {name: samples[name][row] for name in session.inputs}
        return session(**{name: x.astype(np.float32) if x.dtype == np.float16 else x for name, x in inputs.items()})[0]

    row_count = len(samples[session.inputs[0]])
    return np.fromiter(map(run_row, range(row_count)), np.dtype((dtype, run_row(0).shape)), row_count)
