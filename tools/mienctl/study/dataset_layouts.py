"""Writing a STUDY.csv from the directory of a known data set."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from mien.core.atomic_write import OutputFile
from mien.core.errors import MienError
from mien.core.tabular import escape_cell, escape_path
from mien.sources.file_types import is_media, is_photo
from mienctl.labels.names import parse_label

Entry = dict[str, str | Path | list[Path]]
_CK_EMOTIONS = ("neutral", "anger", "contempt", "disgust", "fear", "joy", "sadness", "surprise")
_RAVDESS_EMOTIONS = ("neutral", "calm", "joy", "sadness", "anger", "fear", "disgust", "surprise")


def _match_files(files: list[Path], pattern: str) -> Iterator[tuple[Path, re.Match[str]]]:
    return ((file, match) for file in files if (match := re.fullmatch(pattern, file.name, re.IGNORECASE)))


def _match_videos(files: list[Path], pattern: str) -> Iterator[tuple[Path, re.Match[str]]]:
    return _match_files([file for file in files if is_media(file) and not is_photo(file)], pattern + r"\.\w+")


def _find_disfa(files: list[Path]) -> Iterator[Entry]:
    label_directories = {match[1].upper(): file.parent for file, match in _match_files(files, r"(SN\d+)_au\d+\.txt")}
    for video, match in _match_videos(files, r"(Left|Right)Video(SN\d+).*"):
        if labels := label_directories.get(match[2].upper()):
            yield {"video": video, "person": match[2].upper(), "labels": labels, "camera": match[1].lower()}


def _find_bp4d(files: list[Path]) -> Iterator[Entry]:
    recordings = {f"{file.parent.parent.name}_{file.parent.name}": file.parent for file in files if is_photo(file)}
    recordings |= {video.stem: video for video, _ in _match_videos(files, r"[FM]\d+_T\d+")}
    labels = defaultdict(list)
    for file, match in _match_files(files, r"([FM]\d+_T\d+)(_.*)?\.csv"):
        labels[match[1]].append(file)
    for name in sorted(labels.keys() & recordings.keys()):
        # Occurrence goes first, so that it decides presence.
        ordered = sorted(labels[name], key=lambda file: bool(re.fullmatch(r"AU\d+", file.parent.name)))
        yield {
            "video": recordings[name],
            "person": name.split("_")[0],
            "labels": ordered,
            "gender": "female" if name[0] == "F" else "male",
        }


def _find_ck(files: list[Path]) -> Iterator[Entry]:
    sequences = {match[1]: file.parent for file, match in _match_files(files, r"(S\d+_\d+)_\d+\.(png|jpg)")}
    facs, emotions = (
        {match[1]: file for file, match in _match_files(files, rf"(S\d+_\d+)_\d+_{kind}\.txt")}
        for kind in ("facs", "emotion")
    )
    for name in sorted(sequences.keys() & (facs.keys() | emotions.keys())):
        emotion = _CK_EMOTIONS[int(float(emotions[name].read_text()))] if name in emotions else ""
        yield {"video": sequences[name], "person": name.split("_")[0], "labels": facs.get(name, ""), "emotion": emotion}


def _find_gemep(files: list[Path]) -> Iterator[Entry]:
    """File names do not identify the actor, and a wrong guess would put one person in training and test sets."""
    labels = {match[1]: file for file, match in _match_files(files, r"(.*)-au\.dat")}
    for video, match in _match_videos(files, r"(.*)"):
        if match[1] in labels:
            yield {"video": video, "person": "", "labels": labels[match[1]]}


def _find_ravdess(files: list[Path]) -> Iterator[Entry]:
    # A take comes both with and without sound. It is listed once.
    takes = {
        match[1]: (video, match)
        for video, match in _match_videos(files, r"0[12]-(0([12])-0([1-8])-0([12])-\d\d-\d\d-(\d\d))")
    }
    for video, match in takes.values():
        covariates = {
            "gender": "male" if int(match[5]) % 2 else "female",
            "channel": "speech" if match[2] == "1" else "song",
        }
        yield {"video": video, "person": match[5], "emotion": _RAVDESS_EMOTIONS[int(match[3]) - 1], **covariates}


def _find_crema(files: list[Path]) -> Iterator[Entry]:
    for video, match in _match_videos(files, r"(\d{4})_[A-Z]{3}_(ANG|DIS|FEA|HAP|NEU|SAD)_[A-Z]+"):
        yield {"video": video, "person": match[1], "emotion": parse_label(match[2]).name}


DATASETS: dict[str, Callable[[list[Path]], Iterator[Entry]]] = {
    "disfa": _find_disfa,
    "bp4d": _find_bp4d,
    "ck+": _find_ck,
    "gemep-fera": _find_gemep,
    "ravdess": _find_ravdess,
    "crema-d": _find_crema,
}


def find_recordings(directory: Path, dataset_name: str | None) -> tuple[str, list[Entry]]:
    """The data set's name and its study rows. Symbolic links to directories are followed."""
    files = sorted(_walk_files(directory))
    candidates = {
        name: entries
        for name, find_entries in DATASETS.items()
        if dataset_name in (None, name) and (entries := list(find_entries(files)))
    }
    if len(candidates) > 1:
        raise MienError(f"{directory}: holds {' and '.join(candidates)}; choose with --dataset")
    if not candidates:
        raise MienError(
            f"{directory}: holds no recordings with labels laid out as {dataset_name or ', '.join(DATASETS)}"
        )
    return candidates.popitem()


def write_study(entries: list[Entry], output: OutputFile) -> None:
    def format_cell(value: str | Path | list[Path]) -> str:
        if isinstance(value, Path):
            return escape_path(Path(os.path.relpath(value.resolve(), output.path.resolve().parent)).as_posix())
        return escape_cell(value) if isinstance(value, str) else "|".join(map(format_cell, value))

    with output.open_text() as file:
        csv.writer(file).writerows([entries[0], *(map(format_cell, entry.values()) for entry in entries)])


def _walk_files(directory: Path) -> Iterator[Path]:
    visited = set()
    for parent, subdirectories, names in os.walk(directory, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        yield from (Path(parent, name) for name in names if not name.startswith("."))
