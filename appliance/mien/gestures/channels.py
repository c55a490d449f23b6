"""The named channels from which gesture symbols are quantized."""

import math
from collections.abc import Sequence

from mien.core.filters import StrokeDetector, compute_minmod
from mien.core.measurements import PRESENCE_INTENSITY, FaceMeasurement
from mien.gestures.rest_pose import AxisParameters, RestPoseFilter

STROKE_CHANNELS = ("yaw_stroke", "pitch_stroke", "shoulder_stroke")
"""0 at rest, 1 in an odd stroke of a sequence, and 2 in an even one."""
MOVEMENT_CHANNELS = (
    *("right", "left", "up", "down", "clockwise", "anticlockwise"),  # degrees from the resting pose
    *("nearer", "farther"),  # percent of the resting size
    *("shoulders_up", "shoulders_down"),  # percent of the face width
    *STROKE_CHANNELS,
    "eyelid_asymmetry",  # intensity levels between the closure of the two eyes
    "gape_duration",  # seconds for which the jaw has been wide open without a smile or wide eyes
)
"""The AU intensities follow these channels."""
_AXES = (
    AxisParameters(8, 60, 8),
    AxisParameters(5, 30),
    AxisParameters(4.5, 60, 4),
    AxisParameters(4, 8, requires_rest=True),
)
"""Yaw, pitch and roll in degrees, and size in percent."""
_PATH_TIME_CONSTANT = 0.4
_LOW_NOISE_SIZE = 55.0
"""Pixels between the eye corners. The pose of a smaller face is noisier, so its strokes must be larger."""
_GAPE_START_INTENSITY, _GAPE_END_INTENSITY = 3.0, 2.4
_MAX_GAPE_STEP = 0.2
_UNKNOWN_MOVEMENT = [math.nan] * len(MOVEMENT_CHANNELS)


class ChannelExtractor:
    """Per-face filter state. `signal_names` are the names of `FaceMeasurement.signals`."""

    def __init__(self, au_names: Sequence[str], signal_names: Sequence[str]) -> None:
        self._gape_indices = [au_names.index(name) for name in ("AU26", "AU05", "AU12") if name in au_names]
        self._gape_duration = 0.0
        self._eyelid_indices = [signal_names.index(n) for n in ("AU43_left", "AU43_right") if n in signal_names]
        self._rest_filters = [*map(RestPoseFilter, _AXES)]
        self._previous_yaw = self._previous_pitch = math.nan
        self._yaw_path = self._pitch_path = 0.0
        self._yaw_strokes = StrokeDetector(min_amplitude=4.0, max_pause=0.3)
        self._pitch_strokes = StrokeDetector(min_amplitude=3.5, max_pause=0.3)
        self._shoulder_strokes = StrokeDetector(min_amplitude=3.0, max_pause=0.35)
        self._previous_time = -math.inf

    def extract_channels(self, time: float, measurement: FaceMeasurement, is_photo: bool) -> list[float]:
        """The values of MOVEMENT_CHANNELS at `time` seconds. Movements are unknown in a photo."""
        if is_photo:
            return _UNKNOWN_MOVEMENT
        elapsed, self._previous_time = time - self._previous_time, time
        yaw, pitch, roll, log_size = measurement.head_state
        yaw_filter, pitch_filter, roll_filter, size_filter = self._rest_filters
        right, up = yaw_filter.compute_displacement(elapsed, yaw), pitch_filter.compute_displacement(elapsed, pitch)
        clockwise = roll_filter.compute_displacement(elapsed, roll)
        nearer = size_filter.compute_displacement(elapsed, log_size)
        # Leaning raises one shoulder and lowers the other.
        rise = compute_minmod(measurement.shoulders.left_rise, measurement.shoulders.right_rise)
        return [
            *(right, -right, up, -up, clockwise, -clockwise, nearer, -nearer, rise, -rise),
            *self._detect_head_strokes(time, elapsed, yaw, pitch, measurement.size),
            _encode_stroke(self._shoulder_strokes.count_strokes(time, rise), rise),
            self._compute_eyelid_asymmetry(measurement),
            self._update_gape_duration(elapsed, measurement),
        ]

    def get_sequence_start_time(self, stroke_channel: str) -> float:
        """The time in seconds at which the latest stroke sequence of one of STROKE_CHANNELS began."""
        detectors = self._yaw_strokes, self._pitch_strokes, self._shoulder_strokes
        return detectors[STROKE_CHANNELS.index(stroke_channel)].sequence_start_time

    def _detect_head_strokes(
        self, time: float, elapsed: float, yaw: float, pitch: float, size: float
    ) -> tuple[float, float]:
        """A shake also moves the pitch, and a nod the yaw, so only the axis with the longer recent path counts."""
        decay = math.exp(-elapsed / _PATH_TIME_CONSTANT)
        yaw_step, pitch_step = abs(yaw - self._previous_yaw), abs(pitch - self._previous_pitch)
        self._yaw_path = yaw_path = 0.0 if math.isnan(yaw_step) else self._yaw_path * decay + yaw_step
        self._pitch_path = pitch_path = 0.0 if math.isnan(pitch_step) else self._pitch_path * decay + pitch_step
        self._previous_yaw, self._previous_pitch = yaw, pitch
        factor = _LOW_NOISE_SIZE / size if size < _LOW_NOISE_SIZE else 1.0
        return (
            _encode_stroke(self._yaw_strokes.count_strokes(time, yaw, factor) * (yaw_path > pitch_path), yaw),
            _encode_stroke(self._pitch_strokes.count_strokes(time, pitch, factor) * (pitch_path > yaw_path), pitch),
        )

    def _compute_eyelid_asymmetry(self, measurement: FaceMeasurement) -> float:
        if len(self._eyelid_indices) < 2 or not len(measurement.signals):
            return math.nan
        left_index, right_index = self._eyelid_indices
        return float(abs(measurement.signals.item(left_index) - measurement.signals.item(right_index)))

    def _update_gape_duration(self, elapsed: float, measurement: FaceMeasurement) -> float:
        """Wide eyes indicate surprise, and a smile laughter. Neither ends a gape that has begun."""
        if len(self._gape_indices) < 3:
            return math.nan
        jaw_drop, eye_widening, smile = map(measurement.intensity.item, self._gape_indices)
        if not jaw_drop >= (_GAPE_END_INTENSITY if self._gape_duration else _GAPE_START_INTENSITY):
            self._gape_duration = 0.0
        elif not (eye_widening >= PRESENCE_INTENSITY or smile >= _GAPE_START_INTENSITY):
            self._gape_duration += min(elapsed, _MAX_GAPE_STEP)
        return math.nan if math.isnan(jaw_drop) else self._gape_duration


def _encode_stroke(stroke_count: int, value: float) -> float:
    return math.nan if math.isnan(value) else 2 - stroke_count % 2 if stroke_count else 0
