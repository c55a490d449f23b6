import csv
import json
import os
import signal
import subprocess
import sys

from support import TIMEOUT, wait_until


def run_command(program, *arguments, check=True, env=None, cwd=None):
    result = subprocess.run(
        [sys.executable, "-m", program, *map(str, arguments)],
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=10 * TIMEOUT,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_events(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_paired_events(events):
    """Every start is followed by its end."""
    open_keys = set()
    for event in events:
        key = event["boot"], event["face"], event["kind"], event["name"]
        assert (key in open_keys) == (event["phase"] == "end"), event
        open_keys ^= {key}
    assert events
    assert not open_keys


def assert_complete_events(events):
    """For each boot, `seq` runs from 0 in order and without a gap; and every start is followed by its end."""
    for boot in {event["boot"] for event in events}:
        sequence_numbers = [event["seq"] for event in events if event["boot"] == boot]
        assert sequence_numbers == list(range(len(sequence_numbers)))
    assert_paired_events(events)


class Daemon:
    def __init__(
        self, directory, url, source, *arguments, device="hall", env=None, prelude="", state_name=None, wrapper=()
    ):
        """`prelude` is Python source that runs first in the daemon's process, to inject a fault.

        `wrapper` is a command that executes the daemon's command line.
        """
        self.state_directory = directory / (state_name or f"state-{device}")
        self._log_path = directory / f"{device}-{len(list(directory.glob('*.log')))}.log"
        script = f"import sys, mien.cli.main\n{prelude}\nsys.exit(mien.cli.main.main())"
        flags = ["--source", source, "--device", device, "--state-dir", self.state_directory, *arguments]
        command = [sys.executable, "-c", script, "run", *map(str, flags), *(["--broker", url] if url else [])]
        with self._log_path.open("w") as log_file:
            self.process = subprocess.Popen([*wrapper, *command], stderr=log_file, env=os.environ | (env or {}))

    def read_log(self):
        return self._log_path.read_text()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.read_log() or self.process.poll() is not None)
        assert text in self.read_log(), self.read_log()

    def wait_for_exit(self):
        return self.process.wait(3 * TIMEOUT)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.wait_for_exit() == 0, self.read_log()

    def kill(self):
        self.process.kill()
        self.process.wait()
