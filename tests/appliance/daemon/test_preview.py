import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from support import TIMEOUT
from support.browser import open_page
from support.commands import run_command


@pytest.mark.slow
def test_page_is_live_at_its_token_url_on_loopback_until_switched_off(smile_clip, tmp_path):
    command = [sys.executable, "-m", "mien", "preview", "--source", smile_clip, "--port", "0", "--state-dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as preview:
        try:
            url = preview.stdout.readline().strip()
            assert {connection.laddr.ip for connection in psutil.Process(preview.pid).net_connections()} == {
                "127.0.0.1"
            }
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.urlopen(url.rsplit("/", 2)[0] + "/guess/frame.jpg")
            with open_page(url) as page:
                expect(page.get_by_role("status")).to_contain_text("pixels wide", timeout=1000 * TIMEOUT)
                page.wait_for_function("view.naturalWidth >= 640")
                first_frame_url = page.get_by_role("img").get_attribute("src")
                expect(page.get_by_role("img")).not_to_have_attribute("src", first_frame_url, timeout=1000 * TIMEOUT)
                (tmp_path / "camera-off").touch()
                expect(page.get_by_role("status")).to_have_text("The preview has stopped", timeout=1000 * TIMEOUT)
        finally:
            preview.kill()


@pytest.mark.parametrize("command", ["preview", "demo", "check"])
def test_no_command_opens_a_camera_that_any_local_device_switched_off(pi_camera, broker, command):
    (state_directory := Path(os.environ["XDG_STATE_HOME"], "mien", "hall")).mkdir(parents=True)
    (state_directory / "camera-off").touch()
    environment = pi_camera.env | {"MIEN_MQTT_BROKER": broker.url}
    result = run_command("mien", command, "--source", "picamera2", env=environment, check=False)
    assert f"is switched off by {state_directory}" in result.stdout + result.stderr
    assert result.returncode == (command != "check")
    assert not pi_camera.was_opened
