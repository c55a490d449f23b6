import numpy as np

from support import wait_until
from support.cameras import RtspCamera
from support.commands import assert_complete_events
from support.media import SMILE_FRAME_INDEX, read_demo_image


def test_camera_faults_are_reported_and_the_camera_is_reopened(broker, start_daemon, pi_camera):
    subscriber = broker.subscribe()
    daemon = start_daemon(broker.url, "picamera2", env=pi_camera.env)
    subscriber.wait_for_event("smile")
    configuration = pi_camera.read_configuration()
    assert (configuration["sensor"]["output_size"], configuration["main"]["format"]) == ((1640, 1232), "YUV420")
    assert configuration["controls"] == {"FrameDurationLimits": (33333, 33333), "AfMode": 2, "AeExposureMode": 1}
    pi_camera.set_faults("unplugged", "hang")
    wait_until(
        lambda: any(health["camera_error"] == "stopped sending frames" for health in subscriber.get_json("/health"))
    )
    daemon.wait_for_log("is not connected")
    assert_complete_events(subscriber.get_events())
    assert not pi_camera.is_open
    assert subscriber.get_json("/faces")[-1]["count"] is None
    pi_camera.set_faults("busy")
    subscriber.wait_for_state("health", camera_error=lambda error: "Device or resource busy" in error)
    pi_camera.set_faults()
    subscriber.wait_for_state("health", camera="ok")
    wait_until(lambda: subscriber.get_events()[-1]["face"] == 1)
    daemon.kill()
    wait_until(lambda: not pi_camera.is_open)


def test_rotation_and_mirroring(broker, start_daemon, pi_camera):
    pi_camera.set_image(np.rot90(read_demo_image(SMILE_FRAME_INDEX)))
    subscriber = broker.subscribe()
    start_daemon(
        broker.url, "picamera2", env=pi_camera.env | {"MIEN_CAMERA_ROTATION": "90", "MIEN_CAMERA_MIRROR": "true"}
    )
    (face,) = subscriber.wait_for_state("faces", count=1)["faces"]
    assert abs(face["roll"]) < 15
    assert face["left"] + face["width"] < 320


def test_rtsp_stream_reconnects_and_its_password_is_never_shown(broker, start_daemon):
    camera, subscriber = RtspCamera(read_demo_image(SMILE_FRAME_INDEX)), broker.subscribe()
    daemon = start_daemon(broker.url, f"rtsp://admin:hunter2@{camera.address}/live?password=hunter2")
    subscriber.wait_for_event("smile")
    camera.is_up = False
    subscriber.wait_for_state("health", camera="failed")
    camera.is_up = True
    subscriber.wait_for_state("health", camera="ok")
    daemon.stop()
    subscriber.wait_for_availability("offline")
    assert_complete_events(subscriber.get_events())
    assert f"rtsp://{camera.address}" in daemon.read_log()
    assert "hunter2" not in daemon.read_log() + str([message.payload for message in subscriber.messages])
