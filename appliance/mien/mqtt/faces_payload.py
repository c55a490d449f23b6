"""The values of the faces and room topics."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable
from typing import Any

from mien.bundle import Manifest
from mien.core.analysis_settings import AnalysisSettings
from mien.core.arrays import Array
from mien.core.labels import Label
from mien.core.results import FaceResult
from mien.emotions.classifier import NEUTRAL
from mien.events.rules import ATTENTION, EventRules
from mien.mqtt.payloads import SCHEMA, FaceValues, RoomMessage

ActiveLabels = dict[int, list[tuple[str, str]]]
"""The kind and name of each open event, by face id."""
_SIGNAL_FIELDS = ("gaze_yaw", "gaze_pitch", "attention", "valence", "arousal", "eyes_visible", "mouth_visible")


def build_face_values(result: FaceResult, manifest: Manifest, settings: AnalysisSettings) -> FaceValues:
    """Unknown values stay NaN, which msgspec encodes as null."""

    def map_by_name(kind: str, values: Array, is_enabled: bool) -> dict[str, float | None]:
        return dict(zip(result.labels.get_names(kind), values.round(3).tolist(), strict=True)) if is_enabled else {}

    face = result.measurement
    left, top, width, height = (round(value, 1) for value in face.box)
    signals: dict[str, Any] = dict(zip(manifest.signals, face.signals.tolist(), strict=False))
    return FaceValues(
        *(face.face, left, top, width, height, *face.pose, face.speaking),
        aus=map_by_name("au", face.intensity, settings.aus),
        gestures=map_by_name("gesture", result.get_probabilities("gesture"), settings.gestures),
        emotions=map_by_name("emotion", result.get_probabilities("emotion"), settings.emotions),
        states=map_by_name("state", result.get_probabilities("state"), settings.states),
        zone=result.zone,
        **{name: signals[name] for name in _SIGNAL_FIELDS if name in signals},
    )


def select_expression(faces: list[FaceValues], active_labels: ActiveLabels) -> str | None:
    """The most probable open emotion of the widest face, else `neutral`. None if its emotions are unknown."""
    widest = max(faces, key=lambda face: face.width, default=None)
    if not widest or not _drop_unknown(widest.emotions.values()):
        return None
    emotions = [name for kind, name in active_labels[widest.face] if kind == "emotion"]
    return max(emotions, key=lambda name: widest.emotions[name] or 0, default=NEUTRAL)


def build_room_message(
    device: str, face_count: int | None, faces: list[FaceValues], active_labels: ActiveLabels, rules: EventRules
) -> RoomMessage:
    """With an empty `time`, so that equal states compare equal. `face_count` is None without a camera."""
    counts = Counter(label for labels in active_labels.values() for label in labels)

    def count_faces(label: Label) -> int | None:
        is_known = face_count is not None and rules.label_rules[rules.labels.get_index(*label)].enabled
        return counts[label] if is_known else None

    def compute_mean(values: Iterable[float | None]) -> float | None:
        return round(statistics.fmean(known), 2) if (known := _drop_unknown(values)) else None

    is_attention_unknown = faces and not _drop_unknown(face.attention for face in faces)
    return RoomMessage(
        schema=SCHEMA,
        device=device,
        time="",
        face_count=face_count,
        attention_count=None if is_attention_unknown else count_faces(ATTENTION),
        valence=compute_mean(face.valence for face in faces),
        arousal=compute_mean(face.arousal for face in faces),
        zones={name: count_faces(Label("zone", name)) for name in rules.settings.zones},
        expressions={name: count_faces(Label("expression", name)) for name in rules.settings.expressions},
    )


def _drop_unknown(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and not math.isnan(value)]
