"""The pipeline as the daemon runs it: frames in, events and state out, with live settings and calibration."""

import itertools
from contextlib import suppress

import msgspec

from mien.bundle import Bundle
from mien.core.config import Config
from mien.core.errors import MienError
from mien.core.results import Event, FrameResult
from mien.daemon.live_settings import MAX_REQUEST_BYTES, LiveSettings
from mien.daemon.state_publisher import StatePublisher
from mien.mqtt.delivery import EventDelivery
from mien.mqtt.device_client import DeviceClient, Request
from mien.mqtt.payloads import CalibrateRequest, EventSerializer, Response, SettingsRequest
from mien.pipeline import Pipeline
from mien.sources.frame import Frame

_CALIBRATION_SECONDS = 3.0


class FrameProcessor:
    def __init__(
        self,
        config: Config,
        client: DeviceClient,
        delivery: EventDelivery,
        serializer: EventSerializer,
        settings: LiveSettings,
        bundle: Bundle,
    ) -> None:
        self._config, self._client, self._delivery, self._serializer = config, client, delivery, serializer
        self._settings, self.bundle = settings, bundle
        self._state = StatePublisher(config, client, settings)
        self._face_ids = itertools.count()  # no id is reused within a boot
        self._result = FrameResult(0, 0.0, [], [])
        self._has_frames = False
        self._calibration: CalibrateRequest | None = None
        self._pipeline = self._create_pipeline()
        self._state.publish_settings()
        self.publish_if_idle()

    def process_frame(self, frame: Frame) -> int:
        """Return the number of tracked faces."""
        self._result = result = self._pipeline.process_frame(frame)
        self._has_frames = True
        self._publish_events(result.events)
        if self._state.is_due(result) and not self._delivery.is_broker_stalled:
            active_labels = self._pipeline.temporal_pipeline.get_active_events()
            self._state.publish_faces(result, self.bundle.manifest, active_labels)
        if self._calibration:
            self._finish_calibration_if_complete(self._calibration)
        return len(result.faces)

    def publish_if_idle(self) -> None:
        """Without frames, publish that the state is unknown, so that no subscriber keeps an old one."""
        if not self._has_frames:
            self._state.publish_faces(self._result, self.bundle.manifest, None)

    def end_stream(self) -> None:
        """End every open event and discard all state about faces."""
        self._restart_pipeline(self.bundle)
        self._has_frames = False
        self.publish_if_idle()

    def switch_bundle(self, bundle: Bundle) -> None:
        self._settings.select_bundle(bundle)
        self._restart_pipeline(bundle)
        self._state.publish_settings()

    def change_settings(self, payload: bytes) -> Response:
        transaction = _read_transaction(payload)
        try:
            if len(payload) > MAX_REQUEST_BYTES:
                raise MienError(f"the request is larger than the limit of {MAX_REQUEST_BYTES} bytes")
            self._settings.apply_request(msgspec.json.decode(payload, type=SettingsRequest))
        except MienError as error:
            return Response("error", transaction, str(error))
        except (ValueError, RecursionError) as error:
            return Response("error", transaction, f"send a JSON object with events, expressions or zones: {error}")
        self._publish_events(self._pipeline.update_event_settings(self._settings.rules.settings))
        self._state.publish_settings()
        return Response("ok", transaction, settings=self._settings.build_message())

    def start_calibration(self, request: Request) -> None:
        transaction = _read_transaction(request.payload)
        if request.is_stale:
            error = "a calibration that was requested while the device was offline is not carried out"
        elif self._calibration:
            error = "a calibration is in progress"
        elif not self._config.analysis.aus:
            error = "analysis.aus is false, so there is no baseline to calibrate"
        elif not self._result.faces:
            error = "no face is in view"
        else:
            self._calibration = CalibrateRequest(transaction)
            self._pipeline.measurer.start_calibration(_CALIBRATION_SECONDS)
            return
        self._client.respond("calibrate", Response("error", transaction, error))

    def _finish_calibration_if_complete(self, request: CalibrateRequest) -> None:
        if (face_ids := self._pipeline.measurer.poll_calibration()) is not None:
            self._calibration, error = None, None if face_ids else "no face stayed in view"
            response = Response("error" if error else "ok", request.transaction, error, faces=face_ids or None)
            self._client.respond("calibrate", response)

    def _restart_pipeline(self, bundle: Bundle) -> None:
        self._publish_events(self._pipeline.close())
        if self._calibration:
            error = "the camera stopped or the bundle changed during the calibration"
            self._client.respond("calibrate", Response("error", self._calibration.transaction, error))
        self._calibration, self.bundle = None, bundle
        self._result = FrameResult(self._result.frame, self._result.time, [], [])
        self._pipeline = self._create_pipeline()

    def _create_pipeline(self) -> Pipeline:
        event_settings = self._settings.rules.settings
        return Pipeline(self.bundle, self._config.analysis, ids=self._face_ids, event_settings=event_settings)

    def _publish_events(self, events: list[Event]) -> None:
        if events:
            version = self.bundle.manifest.version
            self._delivery.submit([self._serializer.create_message(event, version) for event in events])


def _read_transaction(payload: bytes) -> str | None:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(payload[:MAX_REQUEST_BYTES], type=CalibrateRequest).transaction
    return None
