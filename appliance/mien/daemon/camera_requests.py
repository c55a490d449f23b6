"""Fail-safe handling of request/camera: every OFF is carried out, and only a live, non-retained ON."""

import logging
from collections.abc import Callable
from functools import partial

import msgspec

from mien.daemon.camera_switch import CameraSwitch
from mien.mqtt.device_client import DeviceClient, Request
from mien.mqtt.payloads import CameraRequest, Response

_MAX_PAYLOAD_BYTES = 1024

log = logging.getLogger(__name__)


class CameraRequestHandler:
    """Runs on the network thread, so that an OFF is stored before the broker gets its acknowledgement."""

    def __init__(
        self, client: DeviceClient, switch: CameraSwitch, respond_when_applied: Callable[[Response], None]
    ) -> None:
        self._client, self._switch, self._respond_when_applied = client, switch, respond_when_applied
        self._pending_on: CameraRequest | None = None

    def handle_request(self, request: Request) -> None:
        try:
            parsed = _parse_request(request.payload[:_MAX_PAYLOAD_BYTES])
        except (ValueError, RecursionError):
            self._refuse(None, 'send ON, OFF, {"on": true} or {"on": false}')
            return
        is_checking_on = self._pending_on is not None and self._client.synchronized_connection is not None
        if not parsed.on:
            if not (request.is_retained and is_checking_on):  # that OFF was retained before the pending ON
                self._cancel_pending_on("a later OFF replaced this request")
                self._apply(parsed)
        elif request.is_retained:
            self._pending_on = None
            self._refuse(parsed, "a retained ON is never carried out; send it without retain")
            self._client.set_retained_request("camera", b"")
        elif request.is_stale:
            self._refuse(parsed, "an ON that was sent while the device was offline is never carried out; send it again")
        else:
            # MQTT 3.1.1 clears the retain flag of a live message. Only subscribing again reveals it.
            self._pending_on = parsed
            self._client.fetch_retained_request("camera", partial(self._confirm_on, parsed))

    def _confirm_on(self, request: CameraRequest) -> None:
        if self._pending_on is request:
            self._pending_on = None
            self._client.set_retained_request("camera", b"")  # a retained OFF would apply again on reconnection
            self._apply(request)

    def _cancel_pending_on(self, reason: str) -> None:
        if self._pending_on:
            self._refuse(self._pending_on, reason)
            self._pending_on = None

    def _apply(self, request: CameraRequest) -> None:
        response, was_on = Response("ok", request.transaction), self._switch.is_on
        try:
            self._switch.set_state(request.on)
        except OSError as error:
            response = Response("error", request.transaction, f"switched, but not stored: {error.strerror}")
            log.error("camera: %s", response.error)
            if was_on and not request.on:
                self._client.set_retained_request("camera", b"OFF")  # the broker delivers it again after a restart
        self._respond_when_applied(response)

    def _refuse(self, request: CameraRequest | None, reason: str) -> None:
        self._client.respond("camera", Response("error", request.transaction if request else None, reason))


def _parse_request(payload: bytes) -> CameraRequest:
    if (word := payload.strip().lower()) in (b"on", b"off"):
        return CameraRequest(word == b"on")
    return msgspec.json.decode(payload, type=CameraRequest)
