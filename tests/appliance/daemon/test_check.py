import pytest

from mien.bundle.session import OnnxSession
from mien.core.config import Config
from mien.core.errors import MienError
from mien.daemon.check import check_board
from mien.updates import self_test
from support.commands import run_command
from support.mqtt import find_free_port


def test_check_tests_every_dependency(broker, smile_clip, tmp_path):
    result = run_command("mien", "check", "--source", smile_clip, "--broker", broker.url, "--state-dir", tmp_path)
    assert "FAILED" not in result.stdout
    assert "640x360" in result.stdout
    (tmp_path / "bad.mien").write_text("not a bundle")
    flags = [
        "--source",
        "/dev/video-none",
        "--broker",
        f"mqtt://127.0.0.1:{find_free_port()}",
        "--model",
        tmp_path / "bad.mien",
    ]
    result = run_command("mien", "check", *flags, "--state-dir", tmp_path / "bad.mien" / "state", check=False)
    assert result.returncode == 1
    failed_names = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAILED")]
    assert failed_names == ["camera:", "broker:", "model:", "events:", "updates:"]


@pytest.mark.parametrize("gain", [0, 0.9], ids=["gross", "subtle"])
def test_board_that_computes_wrong_results_fails(monkeypatch, tmp_path, gain):
    monkeypatch.setattr(self_test, "DEFAULT_BUNDLE", tmp_path / "default.mien")
    self_test.write_built_in_self_test()
    assert "passes" in check_board(Config())
    run_session = OnnxSession.__call__
    monkeypatch.setattr(
        OnnxSession,
        "__call__",
        lambda *args, **inputs: [(gain * output).astype(output.dtype) for output in run_session(*args, **inputs)],
    )
    with pytest.raises(MienError, match="computes wrong results"):
        check_board(Config())
