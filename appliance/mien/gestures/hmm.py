"""A left-to-right HMM for each gesture. The forward algorithm updates all gestures of all faces together.

The first state is rest, the last is the gesture, and those between are its onset. Every state also has a
transition to rest, so one pass detects every repetition in a stream.
"""

import math

import msgspec
import numpy as np

from mien.core.arrays import Array
from mien.gestures.channels import MOVEMENT_CHANNELS

STEP_RATE = 15
"""HMM steps per second, at any frame rate."""
STATE_COUNT = 4
SYMBOL_COUNT = 4
TOP_SYMBOL, UNKNOWN_SYMBOL = SYMBOL_COUNT - 1, SYMBOL_COUNT
_MAX_INPUT = 2.0**20


class GestureDefinition(msgspec.Struct):
    """The input of one gesture's HMM, and the defaults of its event."""

    channels: list[list[str]]
    """Groups of channel names. The input is the minimum over the groups of each group's maximum: an AND of ORs."""
    edges: tuple[float, float, float]
    """The thresholds that quantize the input into symbols."""
    min_duration: float = 0.0
    """Seconds for which the gesture must be detected before its event starts."""
    speech_min_duration: float = 0.0
    """The same while the person speaks, if longer."""
    release_level: float = math.inf
    """The top symbol persists while the input is at least this, so that noise does not split a held action."""


class GestureTables(msgspec.Struct):
    """In the order of the manifest's gestures."""

    quantisers: list[GestureDefinition]
    transitions: np.ndarray
    """Shape (gesture_count, from_state, to_state)."""
    emissions: np.ndarray
    """Shape (gesture_count, SYMBOL_COUNT, STATE_COUNT)."""


def quantize_values(values: Array, edges: Array) -> Array:
    """The number of `edges` (count, edge_count) that each of `values` (..., count) reaches; edge_count + 1 for NaN."""
    quantizer = Quantizer(edges)
    return quantizer.find_cells(values) - quantizer.first_cells


class Quantizer:
    """Quantizes each of `count` variables by its own ascending `edges`, of shape (count, edge_count).

    Variable i at level k is in cell `i * (edge_count + 2) + k`; level `edge_count + 1` is unknown. The variables are
    shifted to disjoint ranges, so that one binary search finds all cells.
    """

    def __init__(self, edges: Array) -> None:
        self._shifts = np.arange(len(edges)) * 4 * _MAX_INPUT
        bounded_edges = np.clip(edges.astype(float), -_MAX_INPUT / 2, _MAX_INPUT / 2)
        boundaries = np.column_stack([bounded_edges, np.tile([_MAX_INPUT, 2 * _MAX_INPUT], (len(edges), 1))])
        self._boundaries = (boundaries + self._shifts[:, None]).ravel()
        self.first_cells: Array = np.arange(len(edges)) * boundaries.shape[1]

    def find_cells(self, values: Array) -> Array:
        """Both have shape (..., count). A value beyond _MAX_INPUT in magnitude is invalid."""
        cells: Array = self._boundaries.searchsorted(np.fmin(values, _MAX_INPUT) + self._shifts, "right")
        return cells


class SymbolQuantizer:
    def __init__(self, definitions: list[GestureDefinition], au_names: list[str]) -> None:
        channel_names = [*MOVEMENT_CHANNELS, *au_names]
        group_count = max(len(definition.channels) for definition in definitions)
        group_size = max(len(group) for definition in definitions for group in definition.channels)
        # Padding by repetition changes neither a minimum nor a maximum.
        padded_names = [
            [(group * group_size)[:group_size] for group in (definition.channels * group_count)[:group_count]]
            for definition in definitions
        ]
        self._channel_indices = np.ascontiguousarray(np.vectorize(channel_names.index)(padded_names).T)
        self._quantizer = Quantizer(np.array([definition.edges for definition in definitions]))
        self.initial_cells = self._quantizer.first_cells
        hysteresis = np.zeros((len(definitions), SYMBOL_COUNT + 1))
        hysteresis[:, TOP_SYMBOL] = [
            max(definition.edges[-1] - definition.release_level, 0) for definition in definitions
        ]
        self._hysteresis_by_cell = hysteresis.ravel()

    def compute_inputs(self, channels: Array) -> Array:
        """From shape (..., channel_count) to (..., gesture_count). NaN if a whole group is unknown."""
        inputs: Array = np.minimum.reduce(np.fmax.reduce(channels.take(self._channel_indices, -1), -3), -2)
        return inputs

    def quantize_inputs(self, inputs: Array) -> Array:
        """The symbols, without hysteresis."""
        return self._quantizer.find_cells(inputs) - self.initial_cells

    def find_cells(self, inputs: Array, previous_cells: Array) -> Array:
        """The symbols as cells of a `Quantizer`, applying each gesture's `release_level`."""
        return self._quantizer.find_cells(inputs + self._hysteresis_by_cell.take(previous_cells))


class GestureModels:
    """Beliefs have shape (face_count, gesture_count, STATE_COUNT), and cells (face_count, gesture_count)."""

    def __init__(self, tables: GestureTables) -> None:
        gesture_count = len(tables.transitions)
        # The unknown symbol is equally likely in every state, which marginalizes it.
        emissions = np.concatenate([tables.emissions, np.ones((gesture_count, 1, STATE_COUNT))], axis=1)
        matrices = (tables.transitions[:, None] * emissions[:, :, None, :]).reshape(-1, STATE_COUNT, STATE_COUNT)
        self._matrices_by_cell = np.concatenate([matrices, matrices.sum(-1, keepdims=True)], -1)
        """The last column yields the normalizer."""
        self.initial_belief = np.eye(STATE_COUNT)[np.zeros(gesture_count, int)]
        """Shape (gesture_count, STATE_COUNT)."""

    def advance_beliefs(self, beliefs: Array, cells: Array) -> Array:
        """One step of the forward algorithm."""
        joint: Array = np.vecmat(beliefs, self._matrices_by_cell.take(cells, 0))
        return joint[..., :-1] / joint[..., -1:]
