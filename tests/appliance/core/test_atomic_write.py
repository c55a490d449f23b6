import os
import resource
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from mien.core.atomic_write import OutputFile, check_distinct_outputs, match_file_start, write_bytes_atomically
from mien.core.errors import MienError

WRITER = """
import sys, time
from pathlib import Path
from mien.core.atomic_write import OutputFile
with OutputFile(Path(sys.argv[1]), force=True).open_text() as file:
    file.write("x" * 100_000)
    print("written", file=sys.stderr, flush=True)
    time.sleep(float(sys.argv[2]))
"""


@pytest.fixture
def existing_path(tmp_path):
    path = tmp_path / "output.csv"
    path.write_text("previous")
    return path


def test_foreign_file_is_replaced_only_with_force(existing_path):
    with pytest.raises(MienError, match="--force"):
        OutputFile(existing_path, is_replaceable=match_file_start(b"source,"))
    OutputFile(existing_path, force=True).write_text("new")
    assert existing_path.read_text() == "new"


def test_own_output_is_replaced_and_keeps_its_mode(existing_path):
    existing_path.chmod(0o640)
    OutputFile(existing_path, is_replaceable=match_file_start(b"prev")).write_bytes(b"new")
    assert (existing_path.read_text(), stat.S_IMODE(existing_path.stat().st_mode)) == ("new", 0o640)


def test_empty_file_is_replaced(existing_path):
    existing_path.write_text("")
    OutputFile(existing_path, mode=0o600).write_text("new")
    assert (existing_path.read_text(), stat.S_IMODE(existing_path.stat().st_mode)) == ("new", 0o600)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_link_to_an_input_is_refused_even_with_force(existing_path, link):
    link(existing_path, link_path := existing_path.with_name("link.csv"))
    with pytest.raises(MienError, match="is also an input"):
        OutputFile(link_path, input_paths=[None, existing_path], force=True)


def test_symbolic_link_is_followed(existing_path):
    (link_path := existing_path.with_name("link.csv")).symlink_to(existing_path)
    OutputFile(link_path, force=True).write_text("new")
    assert link_path.is_symlink() and existing_path.read_text() == "new"


def test_duplicate_outputs_are_refused_except_devices(tmp_path):
    check_distinct_outputs([OutputFile(Path(os.devnull)), None, OutputFile(Path(os.devnull))])
    with pytest.raises(MienError, match="another output"):
        check_distinct_outputs([OutputFile(tmp_path / "a"), OutputFile(tmp_path / "b" / ".." / "a")])


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_leaves_previous_file_and_no_temporary_file(existing_path, signal_number):
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, existing_path, "60"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stderr.readline()
        process.send_signal(signal_number)
        process.communicate()
    assert process.returncode != 0
    assert [path.read_text() for path in existing_path.parent.iterdir()] == ["previous"]


def test_write_error_names_the_output_and_leaves_previous_file(existing_path):
    result = subprocess.run(
        [sys.executable, "-c", WRITER, existing_path, "0"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert f"{existing_path}: cannot be written: File too large" in result.stderr
    assert [path.read_text() for path in existing_path.parent.iterdir()] == ["previous"]


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_standard_output_is_appended_to_directly(existing_path, path):
    with existing_path.open("a") as file:
        subprocess.run([sys.executable, "-c", WRITER, path, "0"], stdout=file, check=True)
    assert existing_path.read_text() == "previous" + "x" * 100_000


def test_state_file_is_private_despite_a_stale_temporary_file(tmp_path):
    (tmp_path / "state.partial").touch(0o644)
    write_bytes_atomically(tmp_path / "state", b"new")
    assert [(path.name, stat.S_IMODE(path.stat().st_mode)) for path in tmp_path.iterdir()] == [("state", 0o600)]
