"""Handles update, chunk and rollback requests on a separate thread, so that frames keep being processed."""

import io
import logging
import queue
import secrets
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

import msgspec

from mien import __version__
from mien.bundle import Bundle
from mien.bundle.archive import MAX_BYTES
from mien.core.errors import MienError
from mien.mqtt.payloads import Response, RollbackRequest, UpdateRequest
from mien.updates.chunks import Transfer
from mien.updates.model_store import ModelStore, preload_bundle
from mien.updates.release_archive import is_release
from mien.updates.release_store import ReleaseStore
from mien.updates.signatures import NO_KEY_MESSAGE, build_rollback_message, verify_signature
from mien.updates.update_validation import validate_bundle

if TYPE_CHECKING:
    from minisign import PublicKey

UPDATE_REQUEST_NAMES = ("update", "chunk", "rollback")
MAX_REQUEST_BYTES = 1 << 20
RELEASE_CONFIRMATION_SECONDS = 5.0
"""How long a new release must run before its push is confirmed, so that a crashing one stops a rollout."""
_MAX_QUEUED_REQUESTS = 32
_TAKEOVER_TIMEOUT = 15.0
"""Seconds without a chunk after which another push may replace a transfer."""
_TRANSFER_EXPIRY = 600.0

log = logging.getLogger(__name__)


class UpdateHost(Protocol):
    """The daemon, as the receiver uses it."""

    arguments: list[str]
    """The daemon's command line, after `mien`."""

    def respond(self, request_name: str, response: Response) -> None: ...

    def wait_for_model_switch(self) -> None: ...

    def request_restart(self) -> None: ...


class UpdateReceiver:
    def __init__(
        self, device: str, keys: list["PublicKey"], models: ModelStore, releases: ReleaseStore, host: UpdateHost
    ) -> None:
        self._device, self._keys, self._models, self._releases, self._host = device, keys, models, releases, host
        self._requests = queue.Queue[tuple[str, bytes]](_MAX_QUEUED_REQUESTS)
        self._push: tuple[UpdateRequest, Transfer] | None = None
        self._challenge = secrets.token_hex(16)
        self._last_rollback_transaction: str | None = None
        self._needs_restart = False
        threading.Thread(target=self._serve_requests, name="updates", daemon=True).start()

    def submit_request(self, name: str, payload: bytes) -> None:
        if len(payload) > MAX_REQUEST_BYTES:
            error = f"the request is larger than the limit of {MAX_REQUEST_BYTES} bytes"
            self._host.respond(name, Response("error", error=error))
            return
        with suppress(queue.Full):  # the sender retries
            self._requests.put_nowait((name, payload))

    def _serve_requests(self) -> None:
        while not self._needs_restart:
            try:
                name, payload = self._requests.get(timeout=_TRANSFER_EXPIRY)
            except queue.Empty:
                self._push = None
            else:
                self._handle_request(name, payload)
        self._host.request_restart()

    def _handle_request(self, name: str, payload: bytes) -> None:
        transaction = None
        try:
            if name == "rollback":
                rollback = msgspec.json.decode(payload, type=RollbackRequest)
                transaction = rollback.transaction
                response = self._handle_rollback(rollback)
            elif name == "update":
                offer = msgspec.json.decode(payload, type=UpdateRequest)
                transaction = offer.transaction
                response = self._handle_offer(offer)
            elif self._push and self._push[1].add_chunk(payload):
                transaction = self._push[0].transaction
                response = self._install_if_complete(*self._push)
            else:
                return
        except Exception as error:  # no request may end this thread
            reason = str(error) if isinstance(error, MienError) else f"the request cannot be carried out: {error}"
            log.warning("update: refused %s: %s", "a rollback" if name == "rollback" else "an update", reason)
            response = Response("error", error=reason)
        response.transaction, response.model = transaction, self._models.current.version
        response.version = None if self._needs_restart else __version__
        self._host.respond(name, response)

    def _handle_offer(self, offer: UpdateRequest) -> Response:
        if not self._keys:
            raise MienError(NO_KEY_MESSAGE)
        if not 0 < offer.size <= MAX_BYTES:
            raise MienError(f"an update's size is limited to {MAX_BYTES >> 20} MiB")
        if offer.sha256 == self._models.current.sha256:
            return Response("ok")
        if offer.sha256 == self._releases.running_sha256:
            is_confirmed = self._releases.uptime > RELEASE_CONFIRMATION_SECONDS
            return Response("ok") if is_confirmed else Response("working", offset=offer.size)
        if offer.sha256 == self._releases.index.reverted_sha256:
            raise MienError(self._releases.index.warning)
        transfer = self._push and self._push[1]
        if not transfer or (transfer.sha256, transfer.size) != (offer.sha256, offer.size):
            # An offer without data blocks nothing: a sender repeats its offer during a self-test that may fail.
            if transfer and transfer.data and time.monotonic() - transfer.last_chunk_time < _TAKEOVER_TIMEOUT:
                raise MienError("another update is in progress; push again when it has finished")
            transfer = Transfer(offer.sha256, offer.size)
        self._push = offer, transfer
        return Response("working", offset=len(transfer.data))

    def _install_if_complete(self, offer: UpdateRequest, transfer: Transfer) -> Response:
        if not transfer.is_complete:
            return Response("working", offset=len(transfer.data))
        self._push = None
        self._host.respond("chunk", Response("working", offer.transaction, offset=offer.size))
        data = transfer.pop_verified_data()
        verify_signature(self._keys, data, offer.signature)
        if is_release(data):
            self._releases.install_release(data, self._host.arguments)
            self._needs_restart = True
            return Response("working", offset=offer.size)  # the new process answers the repeated offer
        bundle = Bundle.read(io.BytesIO(data), "the update")
        self._models.check_version_is_newer(bundle.manifest.version)
        validate_bundle(data)
        self._models.install_bundle(data, preload_bundle(bundle))
        self._host.wait_for_model_switch()
        return Response("ok")

    def _handle_rollback(self, request: RollbackRequest) -> Response:
        if not self._keys:
            raise MienError(NO_KEY_MESSAGE)
        if request.signature is None:
            # The response to a rollback may have been lost, and a retry must not cause a second rollback.
            is_retry = request.transaction == self._last_rollback_transaction
            return Response("ok") if is_retry else Response("working", challenge=self._challenge)
        message = build_rollback_message(self._device, self._challenge, is_software=request.software)
        verify_signature(self._keys, message, request.signature)
        self._challenge = secrets.token_hex(16)
        if request.software:
            self._releases.roll_back()
            self._needs_restart = True
        else:
            self._models.roll_back()
            self._host.wait_for_model_switch()
        self._last_rollback_transaction = request.transaction
        return Response("ok")
