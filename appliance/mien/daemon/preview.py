"""`mien preview`: a live page for aiming the camera. No other command serves an image."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2

from mien.core.config import Config
from mien.core.errors import MienError
from mien.daemon.camera_switch import find_off_reason
from mien.daemon.live_settings import load_live_settings
from mien.daemon.state_directory import get_state_directory
from mien.outputs.overlay import OverlayRenderer
from mien.pipeline import Pipeline
from mien.sources.cameras.factory import open_feed
from mien.updates.model_store import ModelStore

_PAGE_PATH = Path(__file__).with_name("preview.html")


class _PreviewServer(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _PreviewHandler)
        # Other users of this machine, and web pages, can also reach loopback. They do not know this token.
        self.token = secrets.token_urlsafe(12)
        self.jpeg = b""
        self.status = "Opening the camera"


class _PreviewHandler(BaseHTTPRequestHandler):
    server: _PreviewServer

    def do_GET(self) -> None:
        token, _, name = self.path.removeprefix("/").partition("/")
        resources = {
            "": ("text/html; charset=utf-8", _PAGE_PATH.read_bytes()),
            "frame.jpg": ("image/jpeg", self.server.jpeg),
            "status": ("text/plain; charset=utf-8", self.server.status.encode()),
        }
        if not secrets.compare_digest(token.encode(), self.server.token.encode()) or name not in resources:
            self.send_error(HTTPStatus.NOT_FOUND, "Open the URL that mien preview printed")
            return
        content_type, body = resources[name]
        with suppress(ConnectionError):
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def serve_preview(config: Config, port: int, on_start: Callable[[int, str], None]) -> None:
    """Serve until the camera is switched off or the source ends. `on_start` receives the port and the URL."""
    _check_camera_is_on(config)
    model = ModelStore(get_state_directory(config), config.model).current
    bundle, event_settings = model.bundle, load_live_settings(config, model).rules.settings
    feed, pipeline = (
        open_feed(config.camera, loop=True),
        Pipeline(bundle, config.analysis, event_settings=event_settings),
    )
    renderer = OverlayRenderer()
    try:
        server = _PreviewServer(port)
    except (OSError, OverflowError) as error:
        raise MienError(f"port {port} cannot be used ({error}); choose another with --port") from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
    on_start(server.server_port, f"http://127.0.0.1:{server.server_port}/{server.token}/")
    try:
        while not feed.has_ended:
            _check_camera_is_on(config)
            if frame := feed.read_frame(0.2):
                result = pipeline.process_frame(frame)
                overlay = renderer.render_overlay(frame.image, result, event_settings.zones)
                server.jpeg = cv2.imencode(".jpg", overlay.to_bgr_array())[1].tobytes()
                faces = [face.measurement for face in result.faces]
                widths = ", ".join(f"face {face.face} is {face.box.width:.0f} pixels wide" for face in faces)
                server.status = widths.capitalize() or "No face in view"
            elif feed.error:
                server.jpeg, server.status = b"", f"The camera {feed.name} {feed.error}"
    finally:
        feed.release()
    raise MienError(feed.error or "the source has ended")


def _check_camera_is_on(config: Config) -> None:
    if reason := find_off_reason(config):
        raise MienError(f"the camera {reason}")
