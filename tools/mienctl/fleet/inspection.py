"""The contents and the signature of a bundle or a release."""

from pathlib import Path

from mien.bundle import Bundle
from mien.core.errors import MienError
from mien.updates.release_archive import is_release, read_release_version
from mien.updates.signatures import load_public_keys, verify_signature
from mienctl.fleet.signing import read_signature


def describe_update(path: Path | None, trusted_keys: list[str] | None) -> list[tuple[str, object]]:
    """Return name and value rows. `path` of None selects the built-in bundle."""
    data = path.read_bytes() if path else b""
    signature_row = ("signature", _describe_signature(path, data, trusted_keys) if path else "none")
    if is_release(data):
        return [("release", f"mien {read_release_version(data)}"), signature_row]
    bundle = Bundle.load(path)
    manifest = bundle.manifest
    return [
        ("version", manifest.version),
        ("format", manifest.format),
        ("needs mien", manifest.needs_mien),
        signature_row,
        *((kind, " ".join(getattr(manifest, kind))) for kind in ("aus", "gestures", "emotions", "states")),
        *(
            ("file", f"{name:<24}{len(bundle.files[name]):>9} bytes  {digest[:16]}")
            for name, digest in manifest.files.items()
        ),
        *(("credit", credit) for credit in manifest.credits),
    ]


def _describe_signature(path: Path, data: bytes, trusted_keys: list[str] | None) -> str:
    signature = read_signature(path)
    if not trusted_keys:
        return "present; --trusted-key F.pub verifies it" if signature else "none"
    try:
        verify_signature(load_public_keys(trusted_keys), data, signature)
    except MienError as error:
        raise MienError(f"{path}: a device with this key would refuse it: {error}") from error
    return "valid"
