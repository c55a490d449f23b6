import functools
import itertools
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from mien import __version__
from mien.core import atomic_write
from mien.core.errors import MienError
from mien.updates import release_archive, release_store
from mien.updates.crash_counter import MAX_CRASHES
from mien.updates.release_store import ReleaseStore
from mienctl.cli.main import main
from support import wait_until
from support.commands import assert_complete_events
from support.kills import run_until_line
from support.releases import read_package_members, write_release
from support.updates import Signer

QUICK_CONFIRMATION = (
    "mien/updates/receiver.py",
    b"RELEASE_CONFIRMATION_SECONDS = 5.0",
    b"RELEASE_CONFIRMATION_SECONDS = 0",
)
MINIMAL_MEMBERS = {"mien/__init__.py": b"", "mien/__main__.py": b"", "mien-0.dist-info/METADATA": b"Version: 0\n"}


@pytest.fixture
def write_signed_release(signer, tmp_path):
    members = read_package_members()
    return lambda version, *replacements: signer.sign_file(
        write_release(tmp_path / f"{version}.whl", members, version, replacements)
    )


def require_package(version):
    return f"mien-{version}.dist-info/METADATA", b"Requires-Dist:", b"Requires-Dist: new-dependency>=2\nRequires-Dist:"


def test_release_with_a_new_dependency_runs_survives_a_restart_and_rolls_back(
    start_device, run_mienctl, write_signed_release, signer, tmp_path
):
    with zipfile.ZipFile(dependency := tmp_path / "dependency.whl", "w") as wheel:
        wheel.writestr("new_dependency/__init__.py", "")
        wheel.writestr("new_dependency-2.dist-info/WHEEL", "")
        wheel.writestr("new_dependency-2.dist-info/METADATA", "Name: new-dependency\nVersion: 2\n")
    uses_dependency = ("mien/daemon/service.py", b"import logging", b"import logging, new_dependency")
    wheel_path, release = (
        write_signed_release("7.0", require_package("7.0"), uses_dependency, QUICK_CONFIRMATION),
        str(tmp_path / "release.zip"),
    )
    assert main(["release", str(wheel_path), str(dependency), "-o", release]) == 0
    assert main(["sign", release, "--key", str(signer.key_path)]) == 0
    daemon, subscriber = start_device(has_camera=True)
    assert run_mienctl("push", release) == (0, "hall updated runs mien 7.0")
    boot = subscriber.wait_for_state("health", version="7.0", camera="ok")["boot"]
    wait_until(lambda: subscriber.get_events()[-1]["boot"] == boot)
    daemon.stop()
    subscriber.wait_for_availability("offline")
    assert_complete_events(subscriber.get_events())
    _, subscriber = start_device()
    subscriber.wait_for_state("health", version="7.0", boot=lambda new_boot: new_boot != boot)
    assert run_mienctl("rollback", "--software", "--key", signer.key_path)[0] == 0
    subscriber.wait_for_state("health", version=__version__)
    subscriber.wait_for_availability("online")
    assert "not newer than 7.0" in run_mienctl("push", release)[1]


def test_invalid_releases_are_refused_and_deleted(start_device, run_mienctl, write_signed_release, tmp_path):
    daemon, subscriber = start_device()
    reasons = {
        Signer(tmp_path, "untrusted").sign_file(write_signed_release("7.1")): "does not trust",
        write_signed_release("0.1"): "not newer",
        write_signed_release(
            "7.2", ("mien/daemon/service.py", b"import logging", b"import (")
        ): "self-test: SyntaxError",
        write_signed_release("7.3", require_package("7.3")): "requires new-dependency>=2, and the device has none",
    }
    for path, reason in reasons.items():
        exit_status, output = run_mienctl("push", path)
        assert exit_status == 1
        assert reason in output
    assert not list((daemon.state_directory / "releases").iterdir())
    assert {health["version"] for health in subscriber.get_json("/health")} == {__version__}


def test_crashing_release_is_reverted_and_its_push_fails(
    broker, start_device, start_daemon, run_mienctl, write_signed_release, signer, smile_clip
):
    crash = ("mien/daemon/service.py", b"            self._run_main_loop()", b"            __import__('os').abort()")
    daemon, subscriber = start_device()
    with ThreadPoolExecutor() as pool:
        push = pool.submit(run_mienctl, "push", write_signed_release("7.0", crash))
        for _ in range(MAX_CRASHES):  # as systemd would
            assert daemon.wait_for_exit() < 0
            daemon = start_daemon(broker.url, smile_clip, "--loop", "--trusted-key", signer.public_path)
        assert push.result() == (
            1,
            f"hall refused release 7.0 kept crashing or hanging, and was reverted (runs mien {__version__})",
        )
    subscriber.wait_for_state("health", version=__version__, camera="ok", software_warning=bool)


@pytest.mark.slow
def test_kill_at_any_line_of_an_installation_leaves_no_release_or_a_complete_one(tmp_path, monkeypatch):
    monkeypatch.setattr(release_store, "_run_self_test", lambda *_: None)
    data, versions = write_release(tmp_path / "7.whl", MINIMAL_MEMBERS, "7").read_bytes(), []
    for line_count in itertools.count():
        install = functools.partial(ReleaseStore(tmp_path / "state").install_release, data, [])
        was_killed = run_until_line(line_count, install, [release_store, release_archive, atomic_write])
        index = ReleaseStore(tmp_path / "state").index
        assert index.warning is None
        assert not index.active or len(list((tmp_path / "state/releases" / index.active.sha256).glob("*/*"))) == 4
        versions.append(index.active and index.active.version)
        shutil.rmtree(tmp_path / "state", ignore_errors=True)
        if not was_killed:
            break
    assert [version for version, _ in itertools.groupby(versions)] == [None, "7"]


def test_members_cannot_leave_the_release_directory_or_exceed_the_size_limit(tmp_path, monkeypatch):
    data = write_release(tmp_path / "7.whl", MINIMAL_MEMBERS | {"../../outside": b"x" * 100}, "7").read_bytes()
    release_archive.extract_release(data, tmp_path / "a" / "b")
    assert [*tmp_path.rglob("outside")] == [tmp_path / "a/b/outside"]
    monkeypatch.setattr(release_archive, "MAX_UNPACKED_BYTES", 99)
    with pytest.raises(MienError, match="limit"):
        release_archive.read_release_version(data)
