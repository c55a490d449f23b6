import importlib
import json
import tracemalloc

from mienctl.cli.main import main


def test_fifty_devices_share_one_copy_of_the_bundle(broker, signer, capsys):
    path, fleet, transfers = signer.write_bundle("2"), broker.subscribe("mien/+/request/+"), {}

    def respond(client, _data, message):
        _, device, _, name = message.topic.split("/")
        if name == "update":
            transfers.setdefault(device, json.loads(message.payload) | {"offset": 0})
        transfer = transfers[device]
        if name == "chunk" and int.from_bytes(message.payload[32:40]) == transfer["offset"]:
            transfer["offset"] += len(message.payload) - 40
        status = "ok" if transfer["offset"] == transfer["size"] else "working"
        client.publish(f"mien/{device}/response/{name}", json.dumps(transfer | {"status": status, "model": "2"}))

    fleet.client.on_message = respond
    for index in range(50):
        fleet.publish(f"mien/pi-{index}/availability", "online", retain=True)
    importlib.import_module("mienctl.fleet.rollout")  # so that the import's allocations are not traced
    tracemalloc.start()
    exit_status = main(["push", str(path), "--all", "--broker", broker.url])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (exit_status, capsys.readouterr().out.count("updated")) == (0, 50)
    assert peak_bytes < path.stat().st_size + (5 << 20)
