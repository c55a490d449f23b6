"""The payloads' JSON Schema. `python -m mien.mqtt.schema` prints it for the docs."""

import json
from typing import Any

import msgspec

from mien.mqtt import payloads

_PAYLOAD_TYPES = (
    payloads.EventMessage,
    payloads.FacesMessage,
    payloads.RoomMessage,
    payloads.SettingsMessage,
    payloads.Health,
    payloads.CameraRequest,
    payloads.SettingsRequest,
    payloads.CalibrateRequest,
    payloads.UpdateRequest,
    payloads.RollbackRequest,
    payloads.Response,
)


def build_payload_schema() -> dict[str, Any]:
    references, definitions = msgspec.json.schema_components(_PAYLOAD_TYPES)
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "mien's MQTT payloads", "anyOf": list(references), "$defs": definitions}


if __name__ == "__main__":
    print(json.dumps(build_payload_schema(), indent=1))
