"""A push or rollback across devices: one device first, then the rest in parallel."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from mien.bundle.archive import MAX_BYTES
from mien.core.config import MqttSettings
from mien.core.errors import MienError
from mien.core.progress import show_progress
from mien.updates.packing import get_signature_path
from mienctl.fleet.client import FleetClient
from mienctl.fleet.exchange import Outcome, SignedUpdate, push_to_device, roll_back_device
from mienctl.fleet.signing import load_secret_key, read_signature

_MAX_PARALLEL_DEVICES = 4
_RESPONSE_TOPICS = "mien/+/response/+"


def push_update(settings: MqttSettings, devices: list[str] | None, path: Path) -> dict[str, Outcome]:
    """`devices` of None selects every device that the broker knows."""
    if path.stat().st_size > MAX_BYTES:
        raise MienError(f"{path}: is larger than the limit of {MAX_BYTES >> 20} MiB")
    update = SignedUpdate(path.read_bytes(), read_signature(path))
    if not update.signature:
        raise MienError(f"{path}: is unsigned; mienctl sign writes {get_signature_path(path).name}")
    with FleetClient(settings, _RESPONSE_TOPICS) as client:
        offsets = dict.fromkeys(_select_devices(client, devices), 0)
        with show_progress("Pushing", len(offsets) * len(update.data)) as set_progress:

            def record_offset(device: str, offset: int) -> None:
                offsets[device] = offset
                set_progress(sum(offsets.values()))

            def push(device: str) -> Outcome:
                return push_to_device(client, device, update, partial(record_offset, device))

            return _run_rollout(client, [*offsets], push, stops_on_failure=True)


def roll_back_devices(
    settings: MqttSettings, devices: list[str] | None, key_path: Path, *, is_software: bool
) -> dict[str, Outcome]:
    key = load_secret_key(key_path)
    with FleetClient(settings, _RESPONSE_TOPICS) as client:
        roll_back = partial(roll_back_device, client, key=key, is_software=is_software)
        return _run_rollout(client, _select_devices(client, devices), roll_back, stops_on_failure=False)


def _select_devices(client: FleetClient, devices: list[str] | None) -> list[str]:
    if selected := list(dict.fromkeys(devices or sorted(client.devices))):
        return selected
    raise MienError("no device has been seen on this broker")


def _run_rollout(
    client: FleetClient, devices: list[str], action: Callable[[str], Outcome], *, stops_on_failure: bool
) -> dict[str, Outcome]:
    """A device that is offline from the start, or shares its name, says nothing about the update and stops no other."""
    has_failed = threading.Event()

    def run_action(device: str) -> Outcome:
        if has_failed.is_set() and stops_on_failure:
            return Outcome("skipped", "stopped at the first failure")
        outcome = action(device)
        if not outcome.is_success:
            has_failed.set()
        return outcome

    outcomes = {device: _find_obstacle(client, device) for device in devices}
    reachable = [device for device in devices if not outcomes[device]]
    outcomes |= {device: run_action(device) for device in reachable[:1]}
    with ThreadPoolExecutor(_MAX_PARALLEL_DEVICES) as pool:
        outcomes |= dict(zip(reachable[1:], pool.map(run_action, reachable[1:]), strict=True))
    return {device: outcome for device, outcome in outcomes.items() if outcome}


def _find_obstacle(client: FleetClient, device: str) -> Outcome | None:
    if not client.is_online(device):
        return Outcome("offline", "" if device in client.devices else "never seen on this broker")
    health = client.devices[device].health
    return Outcome("skipped", health.name_warning) if health and health.name_warning else None
