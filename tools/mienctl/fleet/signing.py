"""Keys and signatures. Their formats are minisign's, so either program can create them."""

import getpass
import os
import sys
from pathlib import Path

from minisign import KeyPair, SecretKey

from mien.bundle import Bundle
from mien.core.atomic_write import OutputFile, match_file_start
from mien.core.errors import MienError
from mien.updates.packing import get_signature_path
from mien.updates.release_archive import is_release, read_release_version

_PASSWORD_VARIABLE = "MIEN_KEY_PASSWORD"
_is_own_signature = match_file_start(rb"untrusted comment: .*\ntrusted comment: ")


def generate_key_pair(secret_path: Path, public_path: Path, *, force: bool) -> None:
    secret_output = OutputFile(secret_path, force=force, mode=0o600)
    public_output = OutputFile(public_path, force=force, mode=0o644)
    pair = KeyPair.generate()
    if password := os.environ.get(_PASSWORD_VARIABLE):
        pair.secret_key.encrypt(password)
    secret_output.write_bytes(bytes(pair.secret_key) + b"\n")
    public_output.write_bytes(bytes(pair.public_key) + b"\n")


def load_secret_key(path: Path) -> SecretKey:
    try:
        key = SecretKey.from_bytes(path.read_bytes())
        if key.is_encrypted():
            if not os.environ.get(_PASSWORD_VARIABLE) and not sys.stdin.isatty():
                raise MienError(f"{path}: has a password; set {_PASSWORD_VARIABLE}")
            key.decrypt(os.environ.get(_PASSWORD_VARIABLE) or getpass.getpass(f"Password for {path}: "))
    except (ValueError, IndexError) as error:
        raise MienError(f"{path}: cannot be used as a secret key: {error}") from error
    return key


def create_signature(key: SecretKey, data: bytes, comment: str) -> str:
    return bytes(key.sign(data, prehash=True, trusted_comment=comment)).decode() + "\n"


def read_signature(signed_path: Path) -> str:
    """Empty if there is none."""
    path = get_signature_path(signed_path)
    return path.read_text("utf-8", "replace") if path.exists() else ""


def sign_update(path: Path, key_path: Path, *, force: bool) -> Path:
    """Sign a bundle or a release, and return the signature's path."""
    output = OutputFile(get_signature_path(path), input_paths=[key_path], force=force, is_replaceable=_is_own_signature)
    data = path.read_bytes()
    if is_release(data):
        comment = f"mien release {read_release_version(data)}"
    else:
        comment = f"mien bundle {Bundle.load(path).manifest.version}"
    output.write_text(create_signature(load_secret_key(key_path), data, comment))
    return output.path
