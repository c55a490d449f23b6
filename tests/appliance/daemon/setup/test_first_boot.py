import os
import re
import shutil
import socket
import ssl
from pathlib import Path

import pytest

from mien.cli.main import main as run_mien
from mien.core.config import load_config
from mien.updates.signatures import read_base64_key
from mienctl.cli.main import main as run_mienctl
from support import find_program, wait_until
from support.commands import run_command
from support.mqtt import FaultyProxy, Mosquitto, find_free_port
from support.updates import Signer

REPOSITORY = Path(__file__).parents[4]
OUTSIDE_BROKER = "[mqtt]\nbroker = 'mqtt://broker.invalid'\nusername = 'me'\npassword = 'hunter2'\n"


class Card:
    """The boot partition and /etc, as the installer leaves them."""

    def __init__(self, root):
        self.root, self.boot, self.etc = root, root / "boot", root / "etc"
        self.credentials = Path(os.environ["XDG_CONFIG_HOME"], "mien/devices/hall")
        for directory in (self.boot, self.etc / "mien", self.etc / "systemd/system/mosquitto.service.d"):
            directory.mkdir(parents=True)
        (self.etc / "systemd/system/mosquitto.service.d/mien.conf").touch()
        (self.etc / "hostname").write_text("mien\n")

    def provision(self, *arguments):
        assert run_mienctl(["provision", str(self.boot), *map(str, arguments)]) == 0

    def run_setup(self):
        return run_mien(["setup", str(self.boot), "--root", str(self.root)])

    def boot_device(self):
        assert self.run_setup() == 0
        return load_config(self.etc / "mien/mien.toml")

    def create_broker(self):
        """Mosquitto with the device's configuration, on free ports of loopback."""
        settings = "\n".join(path.read_text() for path in sorted((self.etc / "mosquitto/conf.d").iterdir()))
        assert re.findall(r"(?m)^listener .*", settings) == ["listener 1883 127.0.0.1", "listener 8883"]
        local_port, tls_port = find_free_port(), find_free_port()
        settings = settings.replace("listener 1883", f"listener {local_port}").replace(
            "listener 8883", f"listener {tls_port} 127.0.0.1"
        )
        broker = Mosquitto(self.root / "broker", settings, local_port)
        broker.tls_port = tls_port
        return broker

    def connect(self, broker, account_name, port=None):
        settings = load_config(self.credentials / f"{account_name}.toml").mqtt
        return broker.subscribe(
            port=port or broker.tls_port, account=settings.get_credentials(), ca_file=settings.ca_file
        )


@pytest.fixture
def card(tmp_path):
    find_program("mosquitto_passwd")
    return Card(tmp_path)


def test_provisioned_card_gets_its_settings_and_keeps_no_secret_on_the_boot_partition(card, signer, capsys):
    card.provision("--device", "Hall_1", "--trusted-key", signer.public_path)
    admin_password = re.search(r"mqtts://mien:(\S+)@hall-1.local", capsys.readouterr().out)[1]
    config = card.boot_device()
    assert not list(card.boot.iterdir())
    assert (config.device, config.mqtt.username, len(config.trusted_keys)) == ("Hall_1", "device", 1)
    assert (card.etc / "hostname").read_text() == "hall-1\n"
    assert "_secure-mqtt._tcp" in (card.etc / "avahi/services/mien.service").read_text()
    private_paths = [
        card.etc / "mien/mien.toml",
        *card.etc.glob("mosquitto/mien.*"),
        *card.credentials.with_name("hall-1").iterdir(),
    ]
    assert {path.stat().st_mode & 0o007 for path in private_paths} == {0}
    assert not [path for path in card.etc.rglob("*") if path.is_file() and admin_password in path.read_text()]


def test_built_in_broker_encrypts_and_separates_its_accounts(card, start_daemon, smile_clip):
    card.provision("--device", "hall")
    card.boot_device()
    with card.create_broker() as broker:
        proxy = FaultyProxy(broker.tls_port)
        subscriber, admin = card.connect(broker, "subscriber", proxy.port), card.connect(broker, "admin")
        daemon = start_daemon(broker.url, smile_clip, "--loop", "--config", card.etc / "mien/mien.toml")
        subscriber.wait_for_event("smile")
        for client, topic in [
            (subscriber, "request/camera"),
            (subscriber, "event/emotion/forged"),
            (admin, "event/emotion/forged"),
        ]:
            client.publish(f"mien/hall/{topic}", "OFF")
        assert admin.send_request("settings", {})["status"] == "ok"
        assert admin.get_payloads("/request/camera") == admin.get_payloads("forged") == []
        assert proxy.forwarded
        assert not re.search(rb"subscriber|mien/hall", proxy.forwarded)

        tls_url, admin_flags = f"mqtts://localhost:{broker.tls_port}", ["--config", card.credentials / "admin.toml"]
        assert "online" in run_command("mienctl", "status", "--broker", tls_url, *admin_flags).stdout
        for flags in (["--broker", broker.url], ["--broker", tls_url, "--ca-file", card.credentials / "ca.pem"]):
            assert "refused" in run_command("mienctl", "status", *flags, check=False).stderr

        daemon.stop()
        admin.publish("mien/hall/request/camera", "OFF", qos=0)
        wait_until(lambda: admin.get_payloads("/request/camera"))
        start_daemon(broker.url, smile_clip, "--loop", "--config", card.etc / "mien/mien.toml")
        admin.wait_for_state("health", camera="off")


def test_certificate_passes_strict_verification_for_every_host(card):
    card.provision("--device", "hall", "--host", "192.0.2.7")
    card.provision("--host", "camera.example")
    card.boot_device()
    context = ssl.create_default_context(cafile=card.credentials / "ca.pem")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with card.create_broker() as broker:

        def shake_hands(host):
            with context.wrap_socket(socket.create_connection(("127.0.0.1", broker.tls_port)), server_hostname=host):
                pass

        for host in ("hall.local", "192.0.2.7", "camera.example"):
            shake_hands(host)
        with pytest.raises(ssl.SSLCertVerificationError):
            shake_hands("porch.local")


@pytest.mark.parametrize("flags", [["--source", "1"], ["--device", "hall", "--source", "1"]])
@pytest.mark.parametrize("boots_between", [True, False])
def test_provisioning_again_keeps_settings_keys_and_accounts(card, signer, flags, boots_between):
    (card.boot / "mien.toml").write_text("[analysis]\nemotions = false\n[zones]\nDoor = [0, 0, 0.5, 1]\n")
    card.provision("--device", "hall", "--trusted-key", signer.public_path)
    if boots_between:
        card.boot_device()
    original_credentials = shutil.copytree(card.credentials, card.root / "original")
    card.provision(*flags)
    config = card.boot_device()
    assert (config.device, config.camera.source, config.analysis.emotions) == ("hall", "1", False)
    assert (len(config.trusted_keys), list(config.zones), list(card.boot.iterdir())) == (1, ["Door"], [])
    card.credentials = original_credentials
    with card.create_broker() as broker:
        card.connect(broker, "subscriber")
        broker.subscribe(account=config.mqtt.get_credentials())
    card.provision("--reset")
    config = card.boot_device()
    assert (config.analysis.emotions, config.trusted_keys) == (True, [])


@pytest.mark.parametrize("boots_between", [True, False])
def test_trusted_keys_accumulate_until_a_reset(card, signer, boots_between):
    first_path, second_path = signer.public_path, Signer(card.root, "second").public_path
    first_key, second_key = read_base64_key(str(first_path)), read_base64_key(str(second_path))
    shutil.copy(first_path, card.boot / "lab.pub")
    (card.boot / "mien.toml").write_text('trusted_keys = ["lab.pub"]')
    if boots_between:
        card.boot_device()
    card.provision("--trusted-key", second_path)
    assert card.boot_device().trusted_keys == [first_key, second_key]
    card.provision("--trusted-key", first_path)
    assert card.boot_device().trusted_keys == [first_key, second_key]
    card.provision("--reset", "--trusted-key", second_path)
    assert card.boot_device().trusted_keys == [second_key]
    (card.boot / "mien.toml").write_text("trusted_keys = []")
    assert card.boot_device().trusted_keys == []


@pytest.mark.parametrize("flags", [[], ["--reset"]])
def test_hand_written_file_is_copied_off_the_card_before_it_is_replaced(card, capsys, flags):
    (card.boot / "mien.toml").write_text(text := f"# Ask the lab manager for the password.\n{OUTSIDE_BROKER}")
    card.provision("--device", "hall", *flags)
    card.provision("--source", "1")
    (backup_path,) = Path(os.environ["XDG_CONFIG_HOME"], "mien/backups").iterdir()
    assert (backup_path.read_text(), backup_path.stat().st_mode & 0o077) == (text, 0)
    assert capsys.readouterr().out.count(str(backup_path)) == 1
    card.boot_device()
    assert not list(card.boot.iterdir())


def test_outside_broker_is_kept_until_another_is_named(card):
    (card.boot / "mien.toml").write_text(OUTSIDE_BROKER)
    card.boot_device()
    card.provision("--device", "hall")
    assert card.boot_device().mqtt.get_credentials() == ("me", "hunter2")
    assert (card.etc / "mien/outside-broker").exists()
    card.provision("--broker", "mqtt://other.invalid")
    assert card.boot_device().mqtt.get_credentials() == (None, None)
    card.provision("--device", "hall", "--broker", "built-in")
    settings = card.boot_device().mqtt
    assert (settings.broker, settings.username) == ("mqtt://localhost:1883", "device")
    assert not (card.etc / "mien/outside-broker").exists()


def test_file_saved_by_notepad_with_a_password_file(card):
    (card.boot / "secret.txt").write_text("hunter2\r\n")
    text = OUTSIDE_BROKER.replace("password = 'hunter2'", "password_file = 'secret.txt'")
    (card.boot / "MIEN.toml.txt").write_text(text, "utf-8-sig", newline="\r\n")
    assert card.boot_device().mqtt.get_credentials() == ("me", "hunter2")
    assert not list(card.boot.iterdir())


def test_card_with_only_a_password_gets_tls_with_a_certificate_from_the_device(card):
    (card.boot / "mien.toml").write_text('device = "hall"\n\n[mqtt]\nusername = "mien"\npassword = "from-0.2.0"\n')
    card.boot_device()
    assert [path.name for path in card.boot.iterdir()] == ["mien-broker-ca.pem"]
    with card.create_broker() as broker:
        broker.subscribe(port=broker.tls_port, account=("mien", "from-0.2.0"), ca_file=card.boot / "mien-broker-ca.pem")


def test_broker_stays_on_loopback_without_a_password(card):
    (card.boot / "mien.toml").write_text(
        (REPOSITORY / "firmware/mien.example.toml").read_text().replace("# device", "device")
    )
    assert card.boot_device().device == "hall"
    assert not (card.etc / "mosquitto").exists()


def test_invalid_file_stays_beside_its_error(card):
    (card.boot / "mien.toml").write_text('devise = "hall"')
    assert card.run_setup() == 1
    assert "did you mean device?" in (card.boot / "mien-error.txt").read_text()
    assert (card.boot / "mien.toml").exists()
    assert not list((card.etc / "mien").iterdir())
