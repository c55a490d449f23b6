"""Expands the input arguments of `mien analyze` to files."""

import os
from collections.abc import Iterator
from pathlib import Path

from mien.core.atomic_write import get_file_identity
from mien.sources.file_types import detect_input_type, is_media

_SKIPPED_SUFFIXES = frozenset(".arw .cr2 .cr3 .dng .nef .nrw .pef .sr2 .srw .thm .lrv".split())
"""Camera raw files and previews, whose content resembles a photo or video."""


def expand_inputs(arguments: list[Path]) -> tuple[list[Path], list[str]]:
    """The files to analyze, each once, and an error message for each directory that is unreadable or has no input."""
    paths: list[Path] = []
    errors: list[str] = []
    for argument in arguments:
        found_paths = _find_inputs(argument, errors) if argument.is_dir() else [argument]
        paths += found_paths
        if not found_paths:
            errors.append(f"{argument}: contains no videos, photos or frames CSVs")
    return list(dict.fromkeys(paths)), errors


def _find_inputs(directory: Path, errors: list[str]) -> list[Path]:
    """The media files in the directory tree or, if there are none, its CSV files."""
    paths = sorted(_walk_directory(directory, errors))
    media_paths = [path for path in paths if is_media(path) or _has_media_content(path)]
    return media_paths or [path for path in paths if path.suffix.lower() == ".csv"]


def _walk_directory(root: Path, errors: list[str]) -> Iterator[Path]:
    """Skips hidden entries. Follows symbolic links, except to a directory that is visited anyway or is above `root`."""

    def report_error(error: OSError) -> None:
        errors.append(f"{error.filename}: cannot be read: {error.strerror}")

    visited_identities = {get_file_identity(parent) for parent in root.resolve().parents}
    pending_roots = [root]
    while pending_roots:  # links are visited last, so a directory keeps its real name
        for directory, subdirectory_names, file_names in os.walk(pending_roots.pop(0), onerror=report_error):
            if (identity := get_file_identity(Path(directory))) in visited_identities:
                subdirectory_names.clear()
                continue
            visited_identities.add(identity)
            subdirectory_names[:] = sorted(name for name in subdirectory_names if not name.startswith("."))
            pending_roots += [path for name in subdirectory_names if (path := Path(directory, name)).is_symlink()]
            yield from (Path(directory, name) for name in file_names if not name.startswith("."))


def _has_media_content(path: Path) -> bool:
    if path.suffix.lower() in _SKIPPED_SUFFIXES or not path.is_file():
        return False
    if (input_type := detect_input_type(path)) != "video":
        return input_type == "image"
    from mien.sources.video import has_video_container

    return has_video_container(path)
