import subprocess

from mien.updates.packing import get_signature_path
from mien.updates.signatures import load_public_keys, verify_signature
from mienctl.cli.main import main
from support import find_program


def test_keys_and_signatures_are_compatible_with_minisign(signer, tmp_path):
    minisign, path = find_program("minisign"), signer.write_bundle("2")
    subprocess.run([minisign, "-Vqm", path, "-p", signer.public_path], check=True)
    subprocess.run(
        [minisign, "-GW", "-p", tmp_path / "m.pub", "-s", tmp_path / "m.key"], check=True, capture_output=True
    )
    assert main(["sign", str(path), "--key", str(tmp_path / "m.key")]) == 0
    verify_signature(
        load_public_keys([str(tmp_path / "m.pub")]), path.read_bytes(), get_signature_path(path).read_text()
    )


def test_secret_key_is_private_and_replaced_only_with_force(signer, tmp_path):
    key = signer.key_path.read_bytes()
    assert main(["keygen", "-o", str(tmp_path / "lab")]) == 1
    assert (signer.key_path.read_bytes(), signer.key_path.stat().st_mode & 0o077) == (key, 0)
    assert main(["keygen", "-o", str(tmp_path / "lab"), "--force"]) == 0
    assert signer.key_path.read_bytes() != key


def test_pack_replaces_only_its_own_output_without_force(signer, bundle, capsys):
    path = signer.write_bundle("1", credits=["Trained in a lab"])
    trained, command = path.read_bytes(), ["pack", "-o", str(path), "--version"]
    assert main([*command, "2"]) == 1
    assert "--force" in capsys.readouterr().err
    assert main([*command, "2", "--from", str(path), "--force"]) == 1
    assert (path.read_bytes(), get_signature_path(path).exists()) == (trained, True)
    assert main([*command, "2", "--force"]) == 0
    assert not get_signature_path(path).exists()
    assert main([*command, "3"]) == 0


def test_provision_replaces_no_foreign_file_without_force(tmp_path):
    (boot := tmp_path / "boot").mkdir()
    for path in (boot / "mien-broker.key", tmp_path / "ca.pem"):
        path.write_text("the user's")
    assert main(["provision", str(boot), "--credentials", str(tmp_path), "--force"]) == 1
    assert main(["provision", str(boot)]) == 1
    assert {path.read_text() for path in (*boot.iterdir(), tmp_path / "ca.pem")} == {"the user's"}
    assert main(["provision", str(boot), "--force"]) == 0
