"""Ed25519 signatures in minisign's format."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from mien.core.errors import MienError

if TYPE_CHECKING:
    from minisign import PublicKey

NO_KEY_MESSAGE = (
    "the device trusts no key; start it with --trusted-key F.pub, or add the key to trusted_keys in its config"
)


def load_public_keys(entries: list[str]) -> list["PublicKey"]:
    """Each entry is the path of a .pub file, or the base64 key on that file's second line."""
    if not entries:  # avoids importing the library, which takes several MiB
        return []
    from minisign import PublicKey

    keys = []
    for entry in entries:
        try:
            keys.append(PublicKey.from_base64(read_base64_key(entry)))
        except (OSError, ValueError, IndexError) as error:
            raise MienError(f"trusted_keys: {entry[:80]} is not a public key or a readable .pub file") from error
    return keys


def read_base64_key(entry: str) -> str:
    return (Path(entry).read_text("utf-8-sig") if os.path.isfile(entry) else entry).split()[-1]


def verify_signature(keys: list["PublicKey"], data: bytes, signature: str) -> None:
    from minisign import Signature

    if not keys:
        raise MienError(NO_KEY_MESSAGE)
    if not signature:
        raise MienError("the file is unsigned; sign it with mienctl sign")
    try:
        parsed_signature = Signature.from_bytes(signature.encode())
    except (ValueError, IndexError) as error:
        raise MienError("the signature cannot be read; sign the file again") from error
    reason = "the signature is from a key that the device does not trust"
    for key in keys:
        try:
            key.verify(data, parsed_signature)
        except ValueError as error:
            if "identifiers" not in str(error):
                reason = "the signature does not match: the data was altered or truncated after signing"
        else:
            return
    raise MienError(reason)


def build_rollback_message(device: str, challenge: str, *, is_software: bool) -> bytes:
    """The bytes to sign. They are valid for one device, one kind of rollback and one challenge."""
    return f"mien {'rollback-software' if is_software else 'rollback'} {device} {challenge}".encode()
