"""The table of `mienctl status`."""

from mien.core.config import MqttSettings
from mienctl.fleet.client import DeviceState, FleetClient

STATUS_HEADER = ["device", "state", "camera", "fps", "model", "mien", "°C", "dropped", "last health", "problem"]


def fetch_status_rows(settings: MqttSettings) -> list[list[str]]:
    with FleetClient(settings) as client:
        return [_build_row(name, device) for name, device in sorted(client.devices.items())]


def _build_row(name: str, device: DeviceState) -> list[str]:
    row, health = [name, "online" if device.is_online else "offline"], device.health
    if not health:
        return row + [""] * (len(STATUS_HEADER) - len(row))
    problems = [f"camera {health.camera_error}"] if health.camera_error else []
    problems += [f"{subject}: {text}" for subject, text in health.get_warnings().items()]
    return [
        *row,
        *([health.camera, f"{health.fps:.0f}"] if device.is_online else ["", ""]),
        health.model,
        health.version,
        "" if health.temperature is None else f"{health.temperature:.0f}",
        str(health.events_dropped),
        health.time[:19] + "Z",
        "; ".join(problems),
    ]
