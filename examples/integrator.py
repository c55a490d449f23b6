"""Switch a light with a smile: subscribe to every device's smile events, and publish a command for each.

    mien run --broker mqtt://localhost &
    python examples/integrator.py localhost 1883

For a device's built-in broker, add the TLS and account calls that docs/mqtt.md shows.
"""

import json
import sys

import paho.mqtt.client as mqtt

smiling_faces = set()


def subscribe_to_smiles(client, userdata, flags, reason_code, properties):
    client.subscribe("mien/+/event/gesture/smile", qos=1)


def update_light(client, userdata, message):
    """Every start is followed by its end, so the set holds exactly the faces that are smiling."""
    event = json.loads(message.payload)
    face = event["device"], event["boot"], event["face"]
    if event["phase"] == "start":
        smiling_faces.add(face)
    else:
        smiling_faces.discard(face)
    state = "ON" if smiling_faces else "OFF"
    client.publish("home/light/set", state, qos=1)
    print(f"{event['device']}: face {event['face']}, smile {event['phase']}: light {state}", flush=True)


def main(host="localhost", port="1883"):
    # With a persistent session, the broker keeps the events that arrive while this program is disconnected.
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "smile-light", clean_session=False)
    client.on_connect, client.on_message = subscribe_to_smiles, update_light
    client.on_subscribe = lambda *_: print("Waiting for smiles", flush=True)
    client.connect_async(host, int(port))
    client.loop_forever(retry_first_connection=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
