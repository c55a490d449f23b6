import hashlib
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

from mien.updates.chunks import encode_chunk
from mienctl.cli.main import main
from support import wait_until
from support.commands import assert_complete_events
from support.mqtt import FaultyProxy, Mosquitto
from support.updates import Signer, create_all_present_bundle, get_packed_bundle


def test_update_restart_rollback_and_replays(broker, start_device, run_mienctl, signer, tmp_path):
    old_signer = Signer(tmp_path, "old")
    daemon, first_subscriber = start_device(has_camera=True, keys=(old_signer.public_path, signer.public_path))
    discovery = broker.subscribe("homeassistant/#")
    second = str(tmp_path / "second.mien")
    assert main(["pack", "-o", second, "--version", "2.0"]) == 0
    assert main(["sign", second, "--key", str(signer.key_path)]) == 0
    assert main(["inspect", second, "--trusted-key", str(signer.public_path)]) == 0
    wait_until(first_subscriber.get_events)
    for _ in range(2):
        assert run_mienctl("push", second) == (0, "hall updated runs 2.0")
    first_subscriber.wait_for_state("health", model="2.0")
    third = signer.write_bundle("10", states=[f"{name}2" for name in get_packed_bundle().manifest.states])
    assert run_mienctl("push", third)[0] == 0
    wait_until(lambda: first_subscriber.get_events()[-1]["model"] == "10")
    wait_until(lambda: b"sensitivity_agreeing2" in discovery.get_payloads("/config")[-1])
    assert discovery.get_json("/config")[-1]["components"]["sensitivity_agreeing"] == {"platform": "number"}
    daemon.stop()
    first_subscriber.wait_for_availability("offline")
    events = first_subscriber.get_events()
    assert_complete_events(events)
    assert len({(event["face"], event["model"]) for event in events}) == len({event["face"] for event in events})

    _, subscriber = start_device()
    subscriber.wait_for_state("health", model="10")
    assert run_mienctl("rollback", "--key", signer.key_path) == (0, "hall rolled back runs 2.0")
    subscriber.wait_for_state("health", model="2.0")
    wait_until(lambda: subscriber.get_json("/response/rollback")[-1]["status"] == "ok")
    replayed = next(request for request in subscriber.get_json("/request/rollback") if request["signature"])
    assert subscriber.send_request("rollback", replayed)["status"] == "error"
    assert "not newer than 10" in run_mienctl("push", third)[1]
    assert "does not trust" in run_mienctl("rollback", "--key", old_signer.key_path, devices=["--all"])[1]
    assert subscriber.get_json("/health")[-1]["model"] == "2.0"


def test_invalid_bundles_are_refused_with_their_reason(start_device, run_mienctl, signer, tmp_path, bundle):
    daemon, subscriber = start_device(has_camera=True)
    unsigned = signer.write_bundle("2")
    blank, altered, truncated, corrupt = (
        signer.sign_file(shutil.copy(unsigned, tmp_path / f"copy-{index}.mien")) for index in range(4)
    )
    os.remove(f"{unsigned}.minisig")
    (tmp_path / f"{blank.name}.minisig").write_text("?")
    altered.write_bytes(altered.read_bytes().replace(b"manifest.json", b"manifest.js0n"))
    for path in (truncated, corrupt):
        os.truncate(path, 100_000)
    packed = get_packed_bundle()
    invalid_graphs = {name: b"not a graph" for name in packed.files if name.endswith(".onnx")}
    reasons = {
        unsigned: "unsigned",
        blank: "signature cannot be read",
        Signer(tmp_path, "untrusted").write_bundle("2"): "does not trust",
        altered: "altered or truncated",
        truncated: "altered or truncated",
        signer.sign_file(corrupt): "not a usable bundle",
        signer.write_bundle("0.0.9"): "not newer",
        signer.write_bundle("2", needs_mien="99"): "mien 99",
        signer.write_bundle("2", action_units=packed.manifest.action_units[::-1]): "does not reproduce",
        signer.write_bundle("2", create_all_present_bundle()): "implausible",
        signer.write_bundle("2", packed.replace(invalid_graphs)): "failed its self-test",
    }
    for path, reason in reasons.items():
        exit_status, output = run_mienctl("push", path)
        assert exit_status == 1
        assert reason in output
    daemon.stop()
    subscriber.wait_for_availability("offline")
    assert_complete_events(subscriber.get_events())
    assert {message["model"] for message in subscriber.get_events() + subscriber.get_json("/health")} == {
        bundle.manifest.version
    }
    assert not list(daemon.state_directory.iterdir())


def test_push_to_a_full_disk_is_refused_and_can_be_repeated(start_device, run_mienctl, signer):
    daemon, _ = start_device()
    path = signer.write_bundle("2")
    (daemon.state_directory / "models").mkdir()
    (daemon.state_directory / "models" / f"{hashlib.sha256(path.read_bytes()).hexdigest()}.mien.partial").symlink_to(
        "/dev/full"
    )
    assert "No space left on device" in run_mienctl("push", path)[1]
    assert run_mienctl("push", path)[0] == 0


def test_concurrent_retained_and_abandoned_offers(broker, start_device, run_mienctl, signer):
    first, second = signer.write_bundle("2"), signer.write_bundle("3")
    data = first.read_bytes()
    offer = {"transaction": "x", "size": len(data), "sha256": hashlib.sha256(data).hexdigest(), "signature": ""}
    sender = broker.subscribe("nothing")
    sender.publish("mien/hall/request/update", json.dumps(offer), retain=True)
    _, subscriber = start_device()
    assert "retained" in wait_until(lambda: subscriber.get_json("/response/update"))[0]["error"]
    sender.publish(
        "mien/hall/request/update", json.dumps(offer | {"sha256": "0" * 64})
    )  # has no data, so blocks nothing
    sender.publish("mien/hall/request/update", json.dumps(offer))
    sender.publish("mien/hall/request/chunk", encode_chunk(offer["sha256"], 0, data[:1000]))
    wait_until(lambda: subscriber.get_json("/response/chunk"))
    assert "another update is in progress" in run_mienctl("push", second)[1]
    with ThreadPoolExecutor() as pool:
        assert [result[0] for result in pool.map(run_mienctl, ["push"] * 2, [first] * 2)] == [0, 0]
    subscriber.wait_for_state("health", model="2")


def test_transfer_resumes_after_a_lost_connection(broker, start_device, run_mienctl, signer):
    proxy, path = FaultyProxy(broker.port), signer.write_bundle("2")
    start_device(proxy.url)
    proxy.drop_after_bytes = path.stat().st_size * 0.6
    assert run_mienctl("push", path)[0] == 0
    assert proxy.drop_count == 1
    assert len(proxy.forwarded) < path.stat().st_size * 1.4


def test_chunks_shrink_to_the_brokers_packet_limit(start_daemon, run_mienctl, signer, tmp_path):
    with Mosquitto(tmp_path / "small", "allow_anonymous true\nmax_packet_size 65536") as broker:
        subscriber = broker.subscribe("mien/+/availability")
        start_daemon(broker.url, "/dev/video-none", "--trusted-key", signer.public_path)
        subscriber.wait_for_availability("online")
        assert run_mienctl("push", signer.write_bundle("2"), url=broker.url)[0] == 0


def test_rollout_stops_at_the_first_failure(start_device, run_mienctl, signer):
    _, subscriber = start_device(name="a")
    start_device(name="b", keys=())
    subscriber.publish("mien/c/availability", "offline", retain=True)
    exit_status, output = run_mienctl("push", signer.write_bundle("2"), devices=["--all"])
    assert exit_status == 1
    assert output.startswith("a updated runs 2 b refused the device trusts no key")
    assert output.endswith("c offline")
    assert "a skipped" in run_mienctl("push", signer.write_bundle("3"), devices=["--device", "b", "a"])[1]


def test_bundle_that_raises_later_is_reverted(start_device, run_mienctl, signer, bundle):
    failing_version = (
        "from mien.daemon.frame_processor import FrameProcessor as P; process_frame = P.process_frame\n"
        "P.process_frame = lambda self, frame: 1 / 0 if self.bundle.manifest.version == '2' else process_frame(self, frame)"
    )
    daemon, subscriber = start_device(has_camera=True, prelude=failing_version)
    run_mienctl("push", signer.write_bundle("2"))
    subscriber.wait_for_state("health", model=bundle.manifest.version, model_warning=bool)
    daemon.stop()
    _, subscriber = start_device()
    assert (
        "ZeroDivisionError"
        in subscriber.wait_for_state("health", model=bundle.manifest.version, camera="failed")["model_warning"]
    )
