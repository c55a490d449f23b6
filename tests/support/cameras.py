"""Cameras with injectable faults: an RTSP server on loopback, and a fake picamera2."""

import ast
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from fractions import Fraction

import av
import cv2
import psutil

_SDP = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
_RTSP_FPS = 15

_PICAMERA2_SOURCE = """
import os, pathlib, time
import cv2, numpy as np

DIRECTORY = pathlib.Path(__file__).parent
ROW_PADDING = 64

class Request:
    def make_array(self, stream):
        image = cv2.imread(str(DIRECTORY / "image.bmp"))
        height, width = image.shape[:2]
        planar = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        luma = np.pad(planar[:height], ((0, 0), (0, ROW_PADDING)))
        chroma = np.pad(planar[height:].reshape(height, width // 2), ((0, 0), (0, ROW_PADDING // 2)))
        return np.vstack([luma, chroma.reshape(height // 2, -1)])

    def release(self):
        pass

class Picamera2:
    camera_controls = {"AfMode": (0, 2, 0), "AeExposureMode": (0, 3, 0)}
    sensor_modes = [
        {"size": (640, 480), "bit_depth": 10, "crop_limits": (1000, 752, 1280, 960)},
        {"size": (1640, 1232), "bit_depth": 10, "crop_limits": (0, 0, 3280, 2464)},
        {"size": (3280, 2464), "bit_depth": 10, "crop_limits": (0, 0, 3280, 2464)},
    ]

    @staticmethod
    def global_camera_info():
        return [] if (DIRECTORY / "unplugged").exists() else [{}]

    def __init__(self, camera_index):
        (DIRECTORY / "pid").write_text(str(os.getpid()))
        if (DIRECTORY / "busy").exists():
            raise RuntimeError("Camera __init__ sequence did not complete.") from OSError("Device or resource busy")

    def create_video_configuration(self, **configuration):
        return configuration

    def configure(self, configuration):
        (DIRECTORY / "configuration").write_text(repr(configuration))

    def camera_configuration(self):
        return {"main": {"size": cv2.imread(str(DIRECTORY / "image.bmp")).shape[1::-1]}}

    def start(self):
        pass

    def capture_request(self, wait):
        time.sleep(3600 if (DIRECTORY / "hang").exists() else 1 / 15)
        return Request()
"""


class FakePicamera2:
    """A picamera2 module in `directory`, for a process that is started with `env`."""

    def __init__(self, directory, image):
        self._directory, self.env = directory, {"PYTHONPATH": str(directory)}
        directory.mkdir()
        (directory / "picamera2.py").write_text(_PICAMERA2_SOURCE)
        self.set_image(image)

    def set_image(self, image):
        cv2.imwrite(str(self._directory / "next.bmp"), image)
        (self._directory / "next.bmp").replace(self._directory / "image.bmp")

    def set_faults(self, *names):
        for name in ("unplugged", "busy", "hang"):
            (self._directory / name).touch() if name in names else (self._directory / name).unlink(missing_ok=True)

    def read_configuration(self):
        return ast.literal_eval((self._directory / "configuration").read_text())

    def reset_open_record(self):
        (self._directory / "pid").unlink()

    @property
    def was_opened(self):
        return (self._directory / "pid").exists()

    @property
    def is_open(self):
        try:
            return psutil.Process(int((self._directory / "pid").read_text())).status() != psutil.STATUS_ZOMBIE
        except (psutil.NoSuchProcess, FileNotFoundError, ValueError):
            return False


class RtspCamera:
    def __init__(self, image):
        encoder = av.CodecContext.create("libx264", "w")
        encoder.height, encoder.width = image.shape[:2]
        encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, _RTSP_FPS)
        encoder.options = {"crf": "28", "tune": "zerolatency"}
        packets = encoder.encode(av.VideoFrame.from_ndarray(image, "bgr24")) + encoder.encode()
        self._nal_units = re.split(b"\0?\0\0\1", b"".join(map(bytes, packets)))[1:]
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        self.is_up = True
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def _accept_connections(self):
        while True:
            with suppress(OSError, AttributeError), self._server.accept()[0] as connection:
                self._serve_stream(connection)

    def _serve_stream(self, connection):
        request = ""
        while self.is_up and not request.startswith("PLAY"):
            request = connection.recv(4096).decode()
            body = _SDP * request.startswith("DESCRIBE")
            headers = [re.search(r"CSeq: \d+", request).group(), "Session: 1", f"Content-Length: {len(body)}"]
            headers.append("Transport: RTP/AVP/TCP;unicast;interleaved=0-1")
            connection.sendall("\r\n".join(["RTSP/1.0 200 OK", *headers, "", body]).encode())
        packet_count = frame_count = 0
        while self.is_up:
            for unit in self._nal_units:
                marker, packet_count = 0x80 * (unit is self._nal_units[-1]), packet_count + 1
                timestamp = frame_count * 90_000 // _RTSP_FPS
                packet = struct.pack(">BBHII", 0x80, 96 | marker, packet_count % 65536, timestamp, 1) + unit
                connection.sendall(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
            frame_count += 1
            time.sleep(1 / _RTSP_FPS)
