"""Gesture recognition on a fixed-rate clock that is independent of the frame rate."""

from collections.abc import Sequence

import numpy as np

from mien.core.arrays import Array, stack_rows
from mien.core.measurements import FaceMeasurement
from mien.gestures.channels import STROKE_CHANNELS, ChannelExtractor
from mien.gestures.hmm import STEP_RATE, GestureModels, GestureTables, SymbolQuantizer

_MAX_STEP_COUNT = 2 * STEP_RATE
"""Enough to fill every window. A photo, or a frame after a long gap, is repeated for this many steps."""


class ChannelSampler:
    """Per-face state that converts frames to HMM steps."""

    def __init__(self, au_names: Sequence[str] = (), signal_names: Sequence[str] = ()) -> None:
        self.extractor = ChannelExtractor(au_names, signal_names)
        self._previous_step: int | None = None

    def sample_channels(self, time: float, measurement: FaceMeasurement, is_photo: bool) -> tuple[Array, int]:
        """The movement channels and AU intensities, and the number of steps since the previous frame."""
        step = int(time * STEP_RATE + 0.01)
        step_count = 1 if self._previous_step is None else min(step - self._previous_step, _MAX_STEP_COUNT)
        self._previous_step = step
        channels = np.concatenate((self.extractor.extract_channels(time, measurement, is_photo), measurement.intensity))
        return channels, _MAX_STEP_COUNT if is_photo else step_count


class GestureState:
    """One face. Probabilities have shape (gesture_count,), with NaN for unknown."""

    channels: Array
    """Shape (channel_count,), for the latest frame."""
    probabilities: Array
    """For the latest frame."""

    def __init__(self, sampler: ChannelSampler, belief: Array, cells: Array) -> None:
        self.sampler, self.belief, self.cells = sampler, belief, cells
        self.step_probabilities: list[Array] = []
        """After each step of the latest frame; empty if it fell between two steps."""
        self.unknown_pattern = b""
        """Which channels were unknown in the latest frame."""


class GestureRecognizer:
    """Shared by all faces. `signal_names` are the names of `FaceMeasurement.signals`."""

    def __init__(self, tables: GestureTables, au_names: list[str], signal_names: Sequence[str] = ()) -> None:
        self.definitions = tables.quantisers
        self._quantizer, self._models = SymbolQuantizer(tables.quantisers, au_names), GestureModels(tables)
        self._au_names, self._signal_names = au_names, signal_names

    def create_state(self) -> GestureState:
        return GestureState(
            ChannelSampler(self._au_names, self._signal_names),
            self._models.initial_belief,
            self._quantizer.initial_cells,
        )

    def update_posteriors(
        self, states: Sequence[GestureState], time: float, measurements: Sequence[FaceMeasurement], is_photo: bool
    ) -> None:
        """Update the state of each face from its measurement in the frame at `time` seconds."""
        groups: dict[int, list[GestureState]] = {}
        for state, measurement in zip(states, measurements, strict=True):
            state.channels, step_count = state.sampler.sample_channels(time, measurement, is_photo)
            state.step_probabilities, unknown_pattern = [], np.isnan(state.channels).tobytes()
            if step_count or unknown_pattern != state.unknown_pattern:
                state.unknown_pattern = unknown_pattern
                groups.setdefault(step_count, []).append(state)
        for step_count, group in groups.items():
            self._advance_states(group, step_count)

    def compute_inputs(self, channels: Array) -> Array:
        """The HMM inputs before quantization, from shape (..., channel_count) to (..., gesture_count)."""
        return self._quantizer.compute_inputs(channels)

    def get_sequence_start_time(self, state: GestureState, gesture_index: int) -> float | None:
        """When the strokes of a repetitive gesture such as a nod began, in seconds. None for other gestures."""
        channel = self.definitions[gesture_index].channels[0][0]
        return state.sampler.extractor.get_sequence_start_time(channel) if channel in STROKE_CHANNELS else None

    def _advance_states(self, states: list[GestureState], step_count: int) -> None:
        """With a `step_count` of 0, only updates which gestures are unknown."""
        inputs = self._quantizer.compute_inputs(stack_rows([state.channels for state in states]))
        nan_offsets = inputs - inputs  # NaN where the input is unknown, otherwise 0
        beliefs, cells = stack_rows([state.belief for state in states]), stack_rows([state.cells for state in states])
        if step_count:
            cells = self._quantizer.find_cells(inputs, cells)
        steps = []
        for _ in range(step_count):
            beliefs = self._models.advance_beliefs(beliefs, cells)
            steps.append(beliefs[..., -1] + nan_offsets)
        probabilities = steps[-1] if steps else beliefs[..., -1] + nan_offsets
        for index, state in enumerate(states):
            state.belief, state.cells, state.probabilities = beliefs[index], cells[index], probabilities[index]
            state.step_probabilities = [step[index] for step in steps]
