import math

from mien.core.config import validate_settings
from mien.events.rules import EventRules
from mien.mqtt.faces_payload import build_room_message
from mien.mqtt.payloads import FaceValues


def create_face(face_id, **signals):
    return FaceValues(face_id, *[0.0] * 7, False, {}, {}, {}, {}, **signals)


def test_room_averages_known_values_and_counts_open_events(bundle):
    values = {"zones.door": [0, 0, 1, 1], "zones.sofa": [0, 0, 1, 1], "events.sofa": {"enabled": False}}
    rules = EventRules(bundle, validate_settings(values).event_settings)
    faces = [create_face(0, valence=0.8, attention=0.9), create_face(1, valence=-0.2), create_face(2, valence=math.nan)]
    active_labels = {0: [("attention", "looking"), ("zone", "door")], 1: [("zone", "door")], 2: []}
    room = build_room_message("hall", 5, faces, active_labels, rules)
    assert (room.face_count, room.attention_count, room.valence, room.arousal) == (5, 1, 0.3, None)
    assert room.zones == {"door": 2, "sofa": None}
    assert build_room_message("hall", 1, faces[1:2], {1: []}, rules).attention_count is None
    assert build_room_message("hall", 0, [], {}, rules).attention_count == 0
    assert build_room_message("hall", None, [], {}, rules).zones == {"door": None, "sofa": None}
