"""Home Assistant's MQTT device discovery."""

import json
from typing import Any

import msgspec

from mien import __version__
from mien.core.analysis_settings import AnalysisSettings
from mien.emotions.classifier import NEUTRAL
from mien.events.rules import EventRules

Component = dict[str, Any]
_VISIBLE_SENSITIVITIES = ("nod", "shake", "smile", "joy", "looking")
"""The other labels' controls are registered disabled."""
_EVENT_TEMPLATE = (
    "{'event_type': value_json.name, 'face': value_json.face, 'time': value_json.time} | tojson"
    " if value_json.phase == 'start' else ''"  # Home Assistant ignores an event that renders as an empty string
)


class HomeAssistantDiscovery:
    def __init__(self, device: str, settings: AnalysisSettings) -> None:
        self.topic = f"homeassistant/device/mien_{device}/config"
        self._device, self._prefix, self._settings = device, f"mien/{device}/", settings
        self._announced_platforms: dict[str, str] = {}

    def build_payload(self, rules: EventRules) -> bytes:
        """A component that has only its platform is removed, so each one from an earlier payload stays listed."""
        components = self._build_sensors(rules) | self._build_controls(rules) | self._build_diagnostics()
        for key, component in components.items():
            component["unique_id"] = f"mien_{self._device}_{key}"
            self._announced_platforms[key] = component["platform"]
        is_enabled = {
            "expression": self._settings.emotions,
            "valence": self._settings.emotions,
            "arousal": self._settings.emotions,
            "gesture": self._settings.gestures,
            "custom_expression": bool(rules.settings.expressions),
        }
        removals = {key: {"platform": platform} for key, platform in self._announced_platforms.items()}
        device = {"identifiers": [f"mien_{self._device}"], "name": self._device, "model": "mien"}
        return msgspec.json.encode(
            {
                "device": device | {"sw_version": __version__},
                "origin": {"name": "mien", "sw_version": __version__},
                "availability_topic": f"{self._prefix}availability",
                "components": removals | {key: c for key, c in components.items() if is_enabled.get(key, True)},
            }
        )

    def _build_sensors(self, rules: EventRules) -> dict[str, Component]:
        def build_measurement(name: str, topic: str, field: str) -> Component:
            return self._build_entity("sensor", name, topic, f"value_json.{field}", state_class="measurement")

        def build_binary_sensor(name: str, topic: str, count: str, **options: str) -> Component:
            # Home Assistant reads None as unknown.
            template = f"None if {count} is none else 'ON' if {count} else 'OFF'"
            return self._build_entity("binary_sensor", name, topic, template, **options)

        def build_event(name: str, kind: str) -> Component:
            event_types = rules.labels.get_names(kind)
            return self._build_entity("event", name, f"event/{kind}/+", _EVENT_TEMPLATE, event_types=event_types)

        emotions = list(dict.fromkeys([*rules.labels.get_names("emotion"), NEUTRAL]))
        components = {
            "presence": build_binary_sensor("Presence", "faces", "value_json.count", device_class="occupancy"),
            "faces": build_measurement("Faces", "room", "face_count"),
            "expression": self._build_entity(
                "sensor", "Expression", "faces", "value_json.expression", device_class="enum", options=emotions
            ),
            "attention": build_binary_sensor("Attention", "room", "value_json.attention_count", icon="mdi:eye"),
            "valence": build_measurement("Valence", "room", "valence"),
            "arousal": build_measurement("Arousal", "room", "arousal"),
            "gesture": build_event("Gesture", "gesture"),
            "custom_expression": build_event("Custom expression", "expression"),
        }
        for kind, options in (("zone", {"device_class": "occupancy"}), ("expression", {"icon": "mdi:emoticon"})):
            for name in rules.labels.get_names(kind):
                count = f"value_json.{kind}s.get({json.dumps(name)})"
                title = f"{kind.capitalize()} {name}"
                components[f"{kind}_{_encode_name(name)}"] = build_binary_sensor(title, "room", count, **options)
        return components

    def _build_controls(self, rules: EventRules) -> dict[str, Component]:
        components = {
            "camera": self._build_entity(
                "switch",
                "Camera",
                "health",
                "'OFF' if value_json.camera == 'off' else 'ON'",
                command_topic=f"{self._prefix}request/camera",
                qos=1,  # so that the broker queues an OFF for the device's session
                icon="mdi:cctv",
            ),
            "calibrate": {
                "platform": "button",
                "name": "Calibrate",
                "command_topic": f"{self._prefix}request/calibrate",
                "payload_press": "{}",
                "entity_category": "config",
            },
        }
        settings = self._settings
        is_enabled = {"gesture": settings.gestures, "emotion": settings.emotions, "state": settings.states}
        for kind, name in rules.labels:
            if kind == "attention" or is_enabled.get(kind):
                components[f"sensitivity_{_encode_name(name)}"] = self._build_sensitivity(name)
        return components

    def _build_sensitivity(self, label_name: str) -> Component:
        """In percent: 100 times (1 - threshold)."""
        quoted_name = json.dumps(label_name)
        command = f"{{'events': {{{quoted_name}: {{'threshold': (100 - value) / 100}} }} }} | tojson"
        return self._build_entity(
            "number",
            f"Sensitivity {label_name}",
            "settings",
            f"(100 - 100 * value_json.thresholds.get({quoted_name}, 0)) | round | int",
            command_topic=f"{self._prefix}request/settings",
            command_template=f"{{{{ {command} }}}}",
            min=0,
            max=100,
            unit_of_measurement="%",
            entity_category="config",
            enabled_by_default=label_name in _VISIBLE_SENSITIVITIES,
        )

    def _build_diagnostics(self) -> dict[str, Component]:
        def build_diagnostic(name: str, field: str, **options: str) -> Component:
            template = f"value_json.{field}"
            return self._build_entity("sensor", name, "health", template, entity_category="diagnostic", **options)

        return {
            "camera_state": build_diagnostic("Camera state", "camera"),
            "fps": build_diagnostic("Frame rate", "fps", unit_of_measurement="fps", state_class="measurement"),
            "latency": build_diagnostic("Latency", "latency_ms", unit_of_measurement="ms", device_class="duration"),
            "temperature": build_diagnostic(
                "Temperature", "temperature", unit_of_measurement="°C", device_class="temperature"
            ),
            "events_dropped": build_diagnostic("Events dropped", "events_dropped", state_class="total_increasing"),
            "model": build_diagnostic("Model", "model"),
        }

    def _build_entity(self, platform: str, name: str, topic: str, expression: str, **options: Any) -> Component:
        state = {"state_topic": self._prefix + topic, "value_template": f"{{{{ {expression} }}}}"}
        return {"platform": platform, "name": name, **state, **options}


def _encode_name(name: str) -> str:
    """A component's key must be ASCII."""
    return "".join(character if character.isascii() else f"-{ord(character):x}-" for character in name)
