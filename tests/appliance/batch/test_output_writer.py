import os
import resource
import signal
import subprocess
import sys

import pytest

from mien.cli.main import main
from mien.core.resources import DEMO_CLIP
from support import wait_until
from support.media import read_portrait, read_sample_file, write_video

OUTPUT_NAMES = {
    "-o": "frames.csv",
    "--events": "events.jsonl",
    "--summary": "summary.csv",
    "--annotate": "annotated.mp4",
}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", [read_portrait()] * 2)


def analyze(*arguments):
    return main(["analyze", *map(str, arguments)])


def get_output_arguments(directory):
    return [argument for flag, name in OUTPUT_NAMES.items() for argument in (flag, str(directory / name))]


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("frames_format", ["mien", "openface"])
def test_own_outputs_are_replaced_without_force(clip, tmp_path, frames_format):
    for _ in range(2):
        assert analyze(clip, *get_output_arguments(tmp_path), "--format", frames_format) == 0


@pytest.mark.parametrize(
    ("flag", "get_content"),
    [
        ("--annotate", lambda clip: clip.read_bytes()),
        ("-o", lambda _: read_sample_file("OpenFace_Test.csv")),
        ("-o", lambda _: b"source,frame,time,face,left,top,condition\n"),
        ("--summary", lambda _: b"video,person,labels\n"),
        ("--events", lambda _: b'{"schema":1,"device":"hall","seq":0}\n'),
    ],
    ids=["recording", "OpenFace's own file", "added column", "study", "device's events"],
)
def test_foreign_file_is_replaced_only_with_force(clip, tmp_path, capsys, flag, get_content):
    (path := tmp_path / OUTPUT_NAMES[flag]).write_bytes(content := get_content(clip))
    assert analyze(flag, path, clip) == 1
    assert "--force" in capsys.readouterr().err
    assert path.read_bytes() == content
    assert analyze(flag, path, clip, "--force") == 0
    assert path.read_bytes() != content


@pytest.mark.parametrize("failure", ["SIGINT", "SIGTERM", "full disk"])
def test_failed_run_keeps_all_previous_outputs(clip, tmp_path, failure):
    def prepare_process():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if failure == "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    assert analyze(clip, *get_output_arguments(tmp_path)) == 0
    previous_files = read_directory(tmp_path)
    command = [sys.executable, "-m", "mien", "analyze", DEMO_CLIP, *get_output_arguments(tmp_path)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=prepare_process) as process:
        if failure != "full disk":
            wait_until(lambda: len(os.listdir(tmp_path)) == 2 * len(OUTPUT_NAMES))
            process.send_signal(getattr(signal, failure))
        error_text = process.communicate()[1]
    assert process.returncode != 0
    assert "Traceback" not in error_text
    assert ("cannot be written" in error_text) == (failure == "full disk")
    assert read_directory(tmp_path) == previous_files
