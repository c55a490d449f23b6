"""Writing a bundle that a device will accept."""

from pathlib import Path

from mien.bundle import Bundle
from mien.core.atomic_write import OutputFile
from mien.core.errors import MienError
from mien.updates.self_test import SELF_TEST_MEMBER, add_self_test


def get_signature_path(signed_path: Path) -> Path:
    return Path(f"{signed_path}.minisig")


def is_packed_copy(bundle: Bundle, path: Path) -> bool:
    """Whether `path` holds `bundle`, apart from its version and self-test, so that replacing it loses nothing."""
    try:
        candidates = bundle, Bundle.load(path)
    except MienError:
        return False
    return len({candidate.replace({SELF_TEST_MEMBER: b""}, version="0").digest for candidate in candidates}) == 1


def write_bundle(bundle: Bundle, version: str, output: OutputFile) -> None:
    """Write `bundle` as `version`, with the self-test outputs that a device must reproduce."""
    try:
        data = add_self_test(bundle.replace({}, version=version)).to_bytes()
    except Exception as error:
        raise MienError(f"{output.path}: not written, because the bundle fails to run: {error}") from error
    is_unchanged = output.path.is_file() and output.path.read_bytes() == data
    output.write_bytes(data)
    if not is_unchanged:
        get_signature_path(output.path).unlink(missing_ok=True)  # it signed the replaced bundle
