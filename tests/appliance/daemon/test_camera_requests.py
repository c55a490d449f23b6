import pytest

from support import wait_until
from support.commands import assert_complete_events
from support.mqtt import FaultyProxy

CAMERA_TOPIC = "mien/hall/request/camera"


def wait_for_next_boot(subscriber, previous_health):
    return subscriber.wait_for_state(
        "health", boot=lambda boot: boot != previous_health["boot"], uptime=lambda seconds: seconds > 0.9
    )


def test_off_releases_the_camera_and_survives_a_kill(broker, start_daemon, pi_camera):
    subscriber = broker.subscribe()
    daemon = start_daemon(broker.url, "picamera2", env=pi_camera.env)
    subscriber.wait_for_event("smile")
    assert subscriber.send_request("camera", "OFF") == {"status": "ok"}
    assert not pi_camera.is_open
    health = subscriber.wait_for_state("health", camera="off")
    subscriber.wait_for_state("room", face_count=None, valence=None)
    subscriber.wait_for_event("present", "end")
    daemon.kill()
    pi_camera.reset_open_record()
    start_daemon(broker.url, "picamera2", env=pi_camera.env)
    assert wait_for_next_boot(subscriber, health)["camera"] == "off"
    assert not pi_camera.was_opened
    assert_complete_events(subscriber.get_events())
    assert subscriber.send_request("camera", {"on": True, "transaction": "7"}) == {"status": "ok", "transaction": "7"}
    subscriber.wait_for_state("health", camera="ok")


@pytest.mark.parametrize("options", [{"qos": 1}, {"qos": 0, "retain": True}], ids=["queued", "retained"])
def test_off_sent_while_stopped_applies_before_the_camera_opens(broker, start_daemon, pi_camera, options):
    subscriber = broker.subscribe()
    daemon = start_daemon(broker.url, "picamera2", env=pi_camera.env)
    health = subscriber.wait_for_state("health", camera="ok")
    daemon.stop()
    pi_camera.reset_open_record()
    subscriber.publish(CAMERA_TOPIC, "OFF", **options)
    start_daemon(broker.url, "picamera2", env=pi_camera.env)
    assert wait_for_next_boot(subscriber, health)["camera"] == "off"
    assert not pi_camera.was_opened
    assert subscriber.send_request("camera", "ON")["status"] == "ok"
    subscriber.wait_for_state("health", camera="ok")
    late_subscriber = broker.subscribe()
    late_subscriber.wait_for_availability("online")
    assert not late_subscriber.get_payloads(CAMERA_TOPIC)  # the retained OFF would switch it off again


def test_stale_and_retained_on_are_refused(broker, start_daemon, pi_camera):
    subscriber, proxy = broker.subscribe(), FaultyProxy(broker.port)
    subscriber.publish(CAMERA_TOPIC, "OFF", retain=True)
    start_daemon(proxy.url, "picamera2", env=pi_camera.env)
    subscriber.wait_for_availability("online")
    wait_until(lambda: subscriber.get_json("/response/camera"))
    assert "retained" in subscriber.send_request("camera", "ON", retain=True)["error"]
    proxy.is_refusing = True
    subscriber.wait_for_availability("offline")
    response_count, request_count = len(subscriber.get_json("/response/camera")), 70  # several of Mosquitto's windows
    for _ in range(request_count):
        subscriber.client.publish(CAMERA_TOPIC, "ON", 1)
    subscriber.publish(CAMERA_TOPIC, "ON", retain=True)
    proxy.is_refusing = False
    subscriber.wait_for_availability("online")
    responses = subscriber.get_json("/response/camera")[response_count:]
    assert len(responses) > request_count
    assert {response["status"] for response in responses} == {"error"}
    assert subscriber.get_json("/health")[-1]["camera"] == "off"
    assert not pi_camera.was_opened


def test_two_devices_with_one_name_report_it_and_both_obey_off(broker, start_daemon, smile_clip):
    subscriber = broker.subscribe()
    prelude = "import mien.daemon.service as s; s.HEALTH_INTERVAL = 0.5"
    daemons = [start_daemon(broker.url, smile_clip, "--loop", state_name=name, prelude=prelude) for name in "ab"]
    for daemon in daemons:
        daemon.wait_for_log("another device on this broker is also named hall")
    subscriber.wait_for_state("health", name_warning=bool)
    subscriber.publish(CAMERA_TOPIC, "OFF")
    for daemon in daemons:
        daemon.wait_for_log("switched off")
        assert daemon.read_log().count("connected to") == 1
    daemons[0].kill()
    wait_until(lambda: subscriber.get_payloads("/availability")[-2:] == [b"offline", b"online"])
