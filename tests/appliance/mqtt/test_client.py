import subprocess

from support import find_program
from support.commands import run_command
from support.mqtt import Mosquitto


def test_wrong_password_is_reported_once_and_never_shown(start_daemon, smile_clip, tmp_path):
    subprocess.run(
        [find_program("mosquitto_passwd"), "-c", "-b", tmp_path / "passwords", "me", "right horse"], check=True
    )
    (tmp_path / "secret").write_text("right horse\n")
    with Mosquitto(tmp_path / "broker", f"password_file {tmp_path / 'passwords'}") as broker:
        refused = start_daemon(broker.url.replace("//", "//me:hunter2@"), smile_clip, "--loop")
        refused.wait_for_log("check the user name and password")
        environment = {"MIEN_MQTT_USERNAME": "me", "MIEN_MQTT_PASSWORD_FILE": str(tmp_path / "secret")}
        accepted = start_daemon(broker.url, smile_clip, device="porch", env=environment)
        assert accepted.wait_for_exit() == 0
    assert refused.read_log().count("refused the connection") == 1
    assert "hunter2" not in refused.read_log()
    assert "horse" not in accepted.read_log()


def test_tls_with_valid_and_invalid_client_certificates(start_daemon, smile_clip, tmp_path):
    for name in ("broker", "device", "untrusted"):
        request = f"req -x509 -newkey ed25519 -nodes -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        subprocess.run([find_program("openssl"), *request.split()], cwd=tmp_path, check=True, capture_output=True)
    settings = f"allow_anonymous true\nrequire_certificate true\ncafile {tmp_path}/device.pem\ncertfile {tmp_path}/broker.pem\nkeyfile {tmp_path}/broker.key"

    def build_environment(authority, client):
        names = {"CA": f"{authority}.pem", "CERT": f"{client}.pem", "KEY": f"{client}.key"}
        return {f"MIEN_MQTT_{key}_FILE": str(tmp_path / name) for key, name in names.items()}

    with Mosquitto(tmp_path / "broker", settings) as broker:
        url = broker.url.replace("mqtt:", "mqtts:")
        assert start_daemon(url, smile_clip, env=build_environment("broker", "device")).wait_for_exit() == 0
        for authority, client, cause in [
            ("untrusted", "device", "certificate that is not trusted"),
            ("broker", "untrusted", "client certificate"),
        ]:
            result = run_command(
                "mienctl", "status", "--broker", url, env=build_environment(authority, client), check=False
            )
            assert cause in result.stderr
