"""The daemon's main loop."""

import logging
import math
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from mien import __version__
from mien.core.config import Config
from mien.core.errors import MienError
from mien.daemon.camera_requests import CameraRequestHandler
from mien.daemon.camera_switch import CameraSwitch
from mien.daemon.frame_processor import FrameProcessor
from mien.daemon.health import HealthReporter
from mien.daemon.live_settings import load_live_settings
from mien.daemon.runtime_metrics import RuntimeMetrics
from mien.daemon.state_directory import claim_instance_id, get_state_directory
from mien.daemon.systemd import extend_watchdog, notify_ready, notify_systemd
from mien.mqtt.delivery import EventDelivery
from mien.mqtt.device_client import DeviceClient, Request
from mien.mqtt.outbox import Outbox
from mien.mqtt.payloads import CameraState, EventSerializer, Response
from mien.sources.cameras.factory import open_feed
from mien.sources.frame import Frame
from mien.updates.model_store import ModelStore
from mien.updates.receiver import UPDATE_REQUEST_NAMES, UpdateReceiver
from mien.updates.release_store import ReleaseStore
from mien.updates.signatures import load_public_keys

HEALTH_INTERVAL = 5.0
FLUSH_TIMEOUT_AT_END = 30.0
"""Seconds without an acknowledgement after which the end of a file stops waiting for the broker."""
_FLUSH_TIMEOUT_AT_STOP = 3.0
_POLL_INTERVAL = 0.1
_WATCHDOG_INTERVAL = 0.5
_QUEUED_OFF_TIMEOUT = 5.0
_MAX_QUEUED_TASKS = 64
_REQUEST_NAMES = ("camera", "settings", "calibrate", *UPDATE_REQUEST_NAMES)

log = logging.getLogger(__name__)


class Service:
    def __init__(self, config: Config, *, loop: bool = False, arguments: list[str] | None = None) -> None:
        """`loop` repeats a file source. `arguments` is the command line after `mien`, for a release's self-test."""
        self._config, self.arguments = config, arguments or []
        keys, state_directory = load_public_keys(config.trusted_keys), get_state_directory(config)
        self._feed = open_feed(config.camera, loop=loop)
        self._models, self._releases = ModelStore(state_directory, config.model), ReleaseStore(state_directory)
        self._model = self._models.current
        serializer = EventSerializer(config.device)
        self._client = DeviceClient(config.mqtt, config.device, claim_instance_id(state_directory), serializer.boot)
        self._client.on_request = self._dispatch_request
        self._delivery = EventDelivery(self._client, Outbox(state_directory), config.mqtt.backlog_rate)
        self._settings = load_live_settings(config, self._model)
        self._processor = FrameProcessor(
            config, self._client, self._delivery, serializer, self._settings, self._model.bundle
        )
        self._switch = CameraSwitch(state_directory)
        self._camera_requests = CameraRequestHandler(self._client, self._switch, self._queue_camera_response)
        self._receiver = UpdateReceiver(config.device, keys, self._models, self._releases, self)
        self._metrics = RuntimeMetrics(config.camera)
        self._health = HealthReporter(
            self._client, self._delivery, self._feed, self._metrics, serializer, state_directory
        )
        self._health.software_warning = self._releases.index.warning
        self._tasks: deque[Callable[[], None]] = deque()
        self._model_switched = threading.Condition()
        self._stop_time = math.inf
        self.needs_restart = False

    def run(self) -> None:
        """Run until SIGINT, SIGTERM, `stop`, a software update or the end of a file."""
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: self.stop())
        self._models.mark_started()
        log.info("mien %s: device %s, camera %s", __version__, self._config.device, self._feed.name)
        self._apply_camera_switch()
        self._announce_model()
        self._delivery.start()
        self._client.start()
        notify_ready()
        try:
            self._wait_for_queued_requests()
            self._run_main_loop()
            self._models.mark_stopped()
            self._releases.mark_stopped()
        finally:
            self._shut_down()
        self._report_exit()

    def stop(self) -> None:
        self._stop_time, self.needs_restart = min(self._stop_time, time.monotonic()), False

    def request_restart(self) -> None:
        if self._stop_time == math.inf:
            self._stop_time, self.needs_restart = time.monotonic(), True

    def respond(self, request_name: str, response: Response) -> None:
        self._client.respond(request_name, response)

    def wait_for_model_switch(self) -> None:
        with self._model_switched:
            self._model_switched.wait_for(lambda: self._model is self._models.current)

    def _wait_for_queued_requests(self) -> None:
        """The broker may hold an OFF, so the camera stays closed until the first connection attempt has a result."""
        deadline = time.monotonic() + _QUEUED_OFF_TIMEOUT
        client = self._client
        while not (client.synchronized_connection or client.has_failed) and time.monotonic() < deadline:
            time.sleep(0.01)

    def _run_main_loop(self) -> None:
        watchdog_time, health_time = 0.0, time.monotonic() + 1
        while self._stop_time == math.inf and not self._feed.has_ended:
            if not self._switch.is_on:
                self._apply_camera_switch()
                time.sleep(_POLL_INTERVAL)
            elif frame := self._feed.read_frame(_POLL_INTERVAL):
                if self._switch.is_on:  # it may have been switched off during the read
                    self._process_frame(frame)
            elif self._feed.error and not self._feed.has_ended:
                self._set_camera_state("failed", self._feed.error)
            while self._tasks:
                self._tasks.popleft()()
            if self._models.current is not self._model:
                self._switch_model()
            if (now := time.monotonic()) >= watchdog_time:
                watchdog_time = now + _WATCHDOG_INTERVAL
                if not self._delivery.is_running:
                    raise RuntimeError("the event delivery thread has died")
                notify_systemd("WATCHDOG=1")
            if now >= health_time:
                health_time = now + HEALTH_INTERVAL
                self._models.mark_stable()
                self._releases.mark_stable()
                self._metrics.finish_interval()
                self._processor.publish_if_idle()
                self._publish_health()

    def _process_frame(self, frame: Frame) -> None:
        try:
            face_count = self._processor.process_frame(frame)
        except Exception as error:
            if self._model.slot != "pushed":
                raise
            self._models.revert_failed_model(self._model, f"failed with {type(error).__name__}: {error}")
            return
        self._metrics.record_frame(self._feed.capture_time, face_count)
        self._feed.max_fps = self._metrics.compute_max_fps()
        self._set_camera_state("ok")

    def _shut_down(self) -> None:
        if self.needs_restart:
            extend_watchdog()
        else:
            notify_systemd("STOPPING=1")
        self._feed.release()
        self._processor.end_stream()
        self._flush_events()
        self._delivery.close()
        self._publish_health()
        self._client.close()

    def _flush_events(self) -> None:
        queued_count, deadline = -1, math.inf
        while self._delivery.is_running and not self._delivery.is_drained:
            now = time.monotonic()
            if queued_count != (queued_count := self._delivery.queued_count):
                deadline = now + FLUSH_TIMEOUT_AT_END
            is_stopping_offline = self._stop_time < math.inf and self._client.error
            if now > min(deadline, self._stop_time + _FLUSH_TIMEOUT_AT_STOP) or is_stopping_offline:
                return
            time.sleep(0.01)

    def _report_exit(self) -> None:
        outbox, reason = self._delivery.outbox, f"the broker {self._client.error or 'is too slow'}"
        if self._feed.has_ended and self._feed.error:
            raise MienError(self._feed.error)
        if outbox.unstored_count and not self.needs_restart:
            raise MienError(f"{outbox.unstored_count} events are lost: {reason}, and {outbox.storage_error}")
        if len(outbox):
            message = f"{len(outbox)} undelivered events are stored for the next run: {reason}"
            if self._stop_time == math.inf:
                raise MienError(message)
            log.warning("%s", message)
        log.info("restarting with another release" if self.needs_restart else "stopped")

    def _publish_health(self) -> None:
        self._health.settings_warning = self._settings.warning
        self._health.publish_health(self._model)

    def _set_camera_state(self, state: CameraState, error: str | None = None) -> None:
        if state == self._health.camera_state and error == self._health.camera_error:
            return
        if self._health.camera_state == "ok":
            self._processor.end_stream()
        self._health.set_camera_state(state, error)
        self._publish_health()

    def _apply_camera_switch(self) -> None:
        if not self._switch.is_on:
            self._feed.release()
            self._set_camera_state("off")
        elif self._health.camera_state == "off":
            self._set_camera_state("starting")

    def _switch_model(self) -> None:
        with self._model_switched:
            model = self._models.current
            self._processor.switch_bundle(model.bundle)
            self._model = model
            self._announce_model()
            self._model_switched.notify_all()

    def _announce_model(self) -> None:
        log.info("model: running %s (%s)", self._model.version, self._model.slot)
        self._publish_health()

    def _dispatch_request(self, request: Request) -> None:
        """Runs on the network thread."""
        name = request.name
        if name == "camera":
            if request.payload:  # an empty payload only deletes a retained request
                self._camera_requests.handle_request(request)
        elif name not in _REQUEST_NAMES:
            self.respond(name, Response("error", error=f"unknown request; there are {', '.join(_REQUEST_NAMES)}"))
        elif request.is_retained:
            self.respond(
                name, Response("error", error="a retained request is never carried out; send it without retain")
            )
        elif name in UPDATE_REQUEST_NAMES:
            self._receiver.submit_request(name, request.payload)
        elif name == "settings":
            self._queue_task(name, partial(self._change_settings, request.payload))
        else:
            self._queue_task(name, partial(self._processor.start_calibration, request))

    def _queue_task(self, request_name: str, task: Callable[[], None]) -> None:
        if len(self._tasks) < _MAX_QUEUED_TASKS:
            self._tasks.append(task)
        else:
            self.respond(request_name, Response("error", error=f"over {_MAX_QUEUED_TASKS} requests are waiting"))

    def _queue_camera_response(self, response: Response) -> None:
        def apply_and_respond() -> None:
            self._apply_camera_switch()
            self.respond("camera", response)

        self._queue_task("camera", apply_and_respond)

    def _change_settings(self, payload: bytes) -> None:
        self.respond("settings", self._processor.change_settings(payload))
        self._publish_health()
