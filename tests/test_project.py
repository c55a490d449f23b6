import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mien.core.config import SETTING_TYPES
from mien.mqtt.schema import build_payload_schema
from support import find_program

REPOSITORY = Path(__file__).parents[1]


@pytest.mark.parametrize("package", ["mien", "mienctl"])
def test_help_disables_telemetry_and_imports_nothing_heavy(package):
    script = (
        f"import contextlib, os, sys, {package}.cli.main as cli\n"
        "with contextlib.suppress(SystemExit): cli.main(['--help'])\n"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'numpy' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"ORT_DISABLE_TELEMETRY": "0"})
    assert output.endswith(b"\n1 False\n")


def test_docs_contain_the_current_schema_and_every_setting():
    assert json.loads((REPOSITORY / "docs/payloads.schema.json").read_text()) == build_payload_schema()
    page = (REPOSITORY / "docs/config.md").read_text()
    assert [key for key in SETTING_TYPES if f"`{key}`" not in page] == []


def test_wheel_works_offline_outside_the_checkout_without_the_tools_extra(tmp_path, smile_clip):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "build", "--out-dir", tmp_path, REPOSITORY], check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run([*uv, "pip", "install", "--python", tmp_path / "venv", *tmp_path.glob("*.whl")], check=True)
    without_network = [find_program("unshare"), "-rn"]
    wrapper = without_network if subprocess.run([*without_network, "true"]).returncode == 0 else []
    environment = {"HOME": str(tmp_path), "PATH": os.defpath, "QEMU_CPU": os.environ.get("QEMU_CPU", "")}

    def run_installed(program, *arguments):
        command = [*wrapper, tmp_path / "venv/bin" / program, *arguments]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return result.stdout + result.stderr

    assert ",joy," in run_installed("mien", "analyze", smile_clip, "--summary", "-")
    assert "passed its self-test" in run_installed("mien", "run", "--self-test")
    assert len(list((tmp_path / "venv").rglob("mien/data/*.self-test"))) == 1
    (tmp_path / "boot").mkdir()
    assert "TLS on port 8883" in run_installed("mienctl", "provision", "boot")
    assert "mien[tools]" in run_installed("mienctl", "train", "x.csv", "-o", "x")
