"""One push or rollback with one device. Any message may be lost, so a request is repeated after a timeout."""

import hashlib
import queue
import time
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from minisign import SecretKey

from mien.mqtt.payloads import Response, RollbackRequest, UpdateRequest
from mien.updates.chunks import encode_chunk
from mien.updates.release_archive import is_release
from mien.updates.release_store import SELF_TEST_TIMEOUT
from mien.updates.signatures import build_rollback_message
from mien.updates.update_validation import VALIDATION_TIMEOUT
from mienctl.fleet.client import FleetClient
from mienctl.fleet.signing import create_signature

RETRY_INTERVAL = 2.0
_CHUNK_BYTES, _MIN_CHUNK_BYTES = 120_000, 900
_MAX_CHUNKS_IN_FLIGHT = 4
_STALL_TIMEOUT = 45.0


class Outcome(NamedTuple):
    state: str
    """updated, rolled back, refused, offline, failed or skipped."""
    detail: str = ""

    @property
    def is_success(self) -> bool:
        return self.state in ("updated", "rolled back")


class SignedUpdate:
    """A bundle or a release. All transfers share one copy of its data."""

    def __init__(self, data: bytes, signature: str) -> None:
        self.data, self.signature, self.sha256 = memoryview(data), signature, hashlib.sha256(data).hexdigest()
        self.is_release = is_release(data)


def push_to_device(
    client: FleetClient, device: str, update: SignedUpdate, on_progress: Callable[[int], None]
) -> Outcome:
    """`on_progress` receives the number of bytes that the device has."""
    transaction, responses = client.open_transaction(device)
    size = len(update.data)
    offer = msgspec.json.encode(UpdateRequest(transaction, size, update.sha256, update.signature))
    install_timeout = 2 * SELF_TEST_TIMEOUT if update.is_release else VALIDATION_TIMEOUT
    chunk_bytes, received_offset, sent_offset, max_received_offset = _CHUNK_BYTES, 0, None, 0
    deadline = time.monotonic() + _STALL_TIMEOUT
    client.send_request(device, "update", offer)
    while time.monotonic() < deadline:
        response = _wait_for_response(responses)
        if not response:
            if sent_offset and not max_received_offset:  # offers arrive and chunks do not: the broker's packet limit
                chunk_bytes = max(chunk_bytes // 4, _MIN_CHUNK_BYTES)
            sent_offset = None
            client.send_request(device, "update", offer)
        elif response.status != "working":
            return _build_outcome(response, "updated", is_software=update.is_release)
        else:
            received_offset = min(response.offset or 0, size)
            if received_offset > max_received_offset or received_offset == size:
                max_received_offset = received_offset
                deadline = time.monotonic() + _STALL_TIMEOUT + install_timeout * (received_offset == size)
            on_progress(received_offset)
            sent_offset = max(sent_offset or 0, received_offset)
            while sent_offset < min(size, received_offset + _MAX_CHUNKS_IN_FLIGHT * chunk_bytes):
                chunk = encode_chunk(update.sha256, sent_offset, update.data[sent_offset : sent_offset + chunk_bytes])
                client.send_request(device, "chunk", chunk)
                sent_offset += chunk_bytes
    return _build_timeout_outcome(client, device, f"after {received_offset} of {size} bytes")


def roll_back_device(client: FleetClient, device: str, key: SecretKey, *, is_software: bool) -> Outcome:
    transaction, responses = client.open_transaction(device)
    signature, signed_challenge = None, None
    deadline = time.monotonic() + _STALL_TIMEOUT
    while time.monotonic() < deadline:
        client.send_request(
            device, "rollback", msgspec.json.encode(RollbackRequest(transaction, signature, is_software))
        )
        response, signature = _wait_for_response(responses), None
        if response and response.status != "working":
            return _build_outcome(response, "rolled back", is_software=is_software)
        if response and response.challenge:
            # A second challenge means that the first was used, or that the device has restarted.
            if signed_challenge not in (None, response.challenge):
                running = _describe_running(response, is_software=is_software)
                return Outcome("failed", f"the device restarted or was rolled back by someone else, and {running}")
            signed_challenge = response.challenge
            message = build_rollback_message(device, signed_challenge, is_software=is_software)
            signature = create_signature(key, message, "mien rollback")
    return _build_timeout_outcome(client, device, "to the request")


def _wait_for_response(responses: "queue.SimpleQueue[Response]") -> Response | None:
    try:
        return responses.get(timeout=RETRY_INTERVAL)
    except queue.Empty:
        return None


def _describe_running(response: Response, *, is_software: bool) -> str:
    if not is_software:
        return f"runs {response.model}"
    if response.version:
        return f"runs mien {response.version}"
    return "restarts" if response.status == "ok" else "runs a mien that takes no software updates"


def _build_outcome(response: Response, success_state: str, *, is_software: bool) -> Outcome:
    running = _describe_running(response, is_software=is_software)
    if response.status == "ok":
        return Outcome(success_state, running)
    return Outcome("refused", f"{response.error} ({running})")


def _build_timeout_outcome(client: FleetClient, device: str, when: str) -> Outcome:
    return Outcome("failed" if client.is_online(device) else "offline", f"no response {when}")
