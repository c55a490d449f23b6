"""The health topic, and the journal entries for changes in it."""

import logging
import time
from pathlib import Path

import msgspec

from mien import __version__
from mien.daemon.runtime_metrics import RuntimeMetrics
from mien.daemon.state_directory import find_storage_error
from mien.daemon.systemd import notify_systemd
from mien.mqtt.delivery import SLOW_ACKNOWLEDGEMENT, EventDelivery
from mien.mqtt.device_client import DeviceClient
from mien.mqtt.payloads import SCHEMA, CameraState, EventSerializer, Health, format_current_time
from mien.sources.cameras.feed import Feed
from mien.updates.model_store import ActiveModel

_SLOW_BROKER = f"took over {SLOW_ACKNOWLEDGEMENT:.0f} s to acknowledge an event; events wait in the outbox"

log = logging.getLogger(__name__)


class HealthReporter:
    def __init__(
        self,
        client: DeviceClient,
        delivery: EventDelivery,
        feed: Feed,
        metrics: RuntimeMetrics,
        serializer: EventSerializer,
        state_directory: Path,
    ) -> None:
        self._client, self._delivery, self._feed, self._metrics = client, delivery, feed, metrics
        self._serializer, self._state_directory = serializer, state_directory
        self.camera_state: CameraState = "starting"
        self.camera_error: str | None = None
        self.software_warning: str | None = None
        self.settings_warning: str | None = None
        self._logged_dropped_count = 0
        self._logged_warnings: dict[str, str] = {}

    def set_camera_state(self, state: CameraState, error: str | None) -> None:
        self.camera_state, self.camera_error = state, error
        if error:
            log.error("camera: %s %s", self._feed.name, error)
        elif state != "starting":
            log.info("camera: %s", "sending frames" if state == "ok" else "switched off")
        notify_systemd(f"STATUS=camera {state}")

    def publish_health(self, model: ActiveModel) -> None:
        health = self._build_health(model)
        self._log_changes(health)
        self._client.set_state(f"{self._client.prefix}health", msgspec.json.encode(health))

    def _build_health(self, model: ActiveModel) -> Health:
        metrics, outbox, device = self._metrics, self._delivery.outbox, self._serializer.device
        storage_error = find_storage_error(self._state_directory) or outbox.storage_error
        name_warning = f"another device on this broker is also named {device}; give each its own name"
        return Health(
            schema=SCHEMA,
            device=device,
            boot=self._serializer.boot,
            time=format_current_time(),
            version=__version__,
            uptime=round(time.monotonic() - metrics.start_time, 1),
            camera=self.camera_state,
            camera_error=self.camera_error,
            fps=metrics.fps,
            latency_ms=metrics.latency_ms,
            throttled=metrics.get_throttle_reason(),
            frames_dropped=self._feed.dropped_frame_count,
            events_queued=self._delivery.queued_count,
            events_dropped=outbox.dropped_count,
            temperature=metrics.temperature,
            model=model.version,
            model_slot=model.slot,
            model_warning=model.warning,
            software_warning=self.software_warning,
            storage_warning=(
                f"{storage_error}; queued events are only in memory" if storage_error else outbox.corruption_error
            ),
            broker_warning=_SLOW_BROKER if self._delivery.is_broker_slow else None,
            name_warning=name_warning if self._client.has_name_conflict else None,
            settings_warning=self.settings_warning,
        )

    def _log_changes(self, health: Health) -> None:
        warnings = health.get_warnings()
        # The subject is part of the template, so that each subject has its own rate limit.
        for subject, _ in sorted(warnings.items() - self._logged_warnings.items()):
            log.error(f"{subject}: %s", warnings[subject])
        for subject in sorted(self._logged_warnings.keys() - warnings.keys()):
            log.info(f"{subject}: the problem is resolved")
        if health.events_dropped > self._logged_dropped_count:
            log.error("outbox: %d events dropped so far", health.events_dropped)
        self._logged_warnings, self._logged_dropped_count = warnings, health.events_dropped
