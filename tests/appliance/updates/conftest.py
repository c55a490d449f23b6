import pytest

from mienctl.cli.main import main


@pytest.fixture
def start_device(broker, start_daemon, signer, smile_clip):
    """Starts a daemon that trusts `signer`. Returns it, and a subscriber to its topics."""

    def start(url=broker.url, name="hall", keys=(signer.public_path,), has_camera=False, **options):
        subscriber = broker.subscribe(f"mien/{name}/#")
        daemon = start_daemon(
            url,
            smile_clip if has_camera else "/dev/video-none",
            "--loop",
            *(f"--trusted-key={key}" for key in keys),
            device=name,
            **options,
        )
        daemon.wait_for_log("connected to")
        subscriber.wait_for_availability("online", name)
        return daemon, subscriber

    return start


@pytest.fixture
def run_mienctl(broker, capsys):
    """Runs a fleet command in this process. Returns its exit status and its output."""

    def run(*arguments, devices=("--device", "hall"), url=broker.url):
        capsys.readouterr()
        exit_status = main([*map(str, arguments), "--broker", url, *devices])
        return exit_status, " ".join("".join(capsys.readouterr()).split())

    return run
