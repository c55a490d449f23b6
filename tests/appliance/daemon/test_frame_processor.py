import numpy as np

from support.media import SMILE_FRAME_INDEX, read_demo_image


def test_calibration_responds_with_its_faces_or_its_error(broker, start_daemon, pi_camera):
    subscriber = broker.subscribe()
    start_daemon(broker.url, "picamera2", env=pi_camera.env)
    subscriber.wait_for_event("AU12")
    assert subscriber.send_request("calibrate", {"transaction": "c"}) == {
        "status": "ok",
        "transaction": "c",
        "faces": [0],
    }
    pi_camera.set_image(np.full((360, 640, 3), 128, np.uint8))
    subscriber.wait_for_state("room", face_count=0, attention_count=0, valence=None)
    assert subscriber.send_request("calibrate", "PRESS")["error"] == "no face is in view"


def test_room_counts_faces_beyond_max_faces(broker, start_daemon, pi_camera, bundle):
    pi_camera.set_image(np.hstack([read_demo_image(SMILE_FRAME_INDEX)[:, 240:600]] * 2))
    subscriber = broker.subscribe()
    start_daemon(broker.url, "picamera2", env=pi_camera.env | {"MIEN_ANALYSIS_MAX_FACES": "1"})
    (face,) = subscriber.wait_for_state("faces", count=1, faces_in_view=2)["faces"]
    room = subscriber.wait_for_state("room", face_count=2)
    for name in ("gaze_yaw", "gaze_pitch", "attention", "valence", "arousal", "eyes_visible", "mouth_visible"):
        assert (face[name] is not None) == (name in bundle.manifest.signals)
    assert (room["valence"] is not None) == ("valence" in bundle.manifest.signals)
