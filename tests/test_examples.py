import subprocess
import sys
from pathlib import Path

import pandas as pd

from support import wait_until

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_researcher_example_finds_the_smile_in_the_second_half(smile_clip, tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "researcher.py", smile_clip, tmp_path], check=True)
    statistics = pd.read_csv(tmp_path / "statistics.csv").query("name == 'AU12' and metric == 'mean_intensity'")
    intensity = statistics.set_index("interval")["value"]
    assert intensity["second half"] > intensity["first half"] + 0.5
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("timeline.png", "smiling.png"))


def test_integrator_example_switches_the_light_with_a_smile(broker, start_daemon, smile_clip):
    subscriber = broker.subscribe("home/light/set")
    command = [sys.executable, EXAMPLES / "integrator.py", "127.0.0.1", str(broker.port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example:
        try:
            assert example.stdout.readline() == "Waiting for smiles\n"
            start_daemon(broker.url, smile_clip)
            wait_until(lambda: subscriber.get_payloads("light")[:2] == [b"ON", b"OFF"])
        finally:
            example.kill()
