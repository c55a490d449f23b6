"""Exporting events as ELAN files, for a coder to correct."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pympi import Eaf

from mien import __version__
from mien.core.atomic_write import OutputFile
from mien.core.errors import MienError
from mien.outputs.event_log import LoggedEvent, read_event_log
from mien.outputs.provenance import Provenance, read_provenance
from mien.sources.file_types import is_photo
from mienctl.labels.names import CODED

_GRADES = "BBBCDE"
"""By rounded peak intensity. An event is at least level B."""


def export_events(events_path: Path, output_directory: Path, *, force: bool) -> list[Path]:
    """Writes a file for each video, and returns the paths. An existing file may hold corrections: it needs `force`."""
    end_events = defaultdict(list)
    for event in read_event_log(events_path):
        if event.phase == "end" and not is_photo(Path(event.source or "")):
            end_events[event.source or event.device].append(event)
    if not end_events:
        raise MienError(f"{events_path}: holds no events from a video")
    names = [Path(source).stem for source in end_events]
    if len(set(names)) < len(names):  # the same file name in several directories
        names = ["_".join(Path(source).with_suffix("").parts).strip("/_.") for source in end_events]
    if len(set(names)) < len(names):
        raise MienError(f"{events_path}: holds recordings whose names differ only in their suffix")
    outputs = [OutputFile(output_directory / f"{name}.eaf", input_paths=[events_path], force=force) for name in names]
    provenance = read_provenance(events_path)
    for output, (source, events) in zip(outputs, end_events.items(), strict=True):
        with output.stage_path() as staged_path:
            staged_path.unlink()  # pympi would keep it as a backup
            _build_document(Path(source), events, provenance).to_file(str(staged_path))
    return [output.path for output in outputs]


def _build_document(video: Path, end_events: list[LoggedEvent], provenance: Provenance | None) -> Eaf:
    eaf = Eaf(author=f"mien {__version__}")
    eaf.remove_tier("default")
    eaf.add_linked_file(
        video.absolute().as_uri(), mimetype="video/mp4" if video.suffix.lower() == ".mp4" else "video/*"
    )
    eaf.add_property("mien_bundle_version", end_events[0].model)
    if provenance:
        eaf.add_property("mien_provenance", provenance.to_json())
    has_several_faces = len({event.face for event in end_events}) > 1
    tier_ends: dict[str, int] = {}
    for event in sorted(
        end_events, key=lambda event: (event.face, event.kind != "face", event.kind, event.name, event.t)
    ):
        for label, start, end, value in _generate_annotations(event):
            tier = f"{label}@face {event.face}" if has_several_faces else label
            if tier not in tier_ends:
                eaf.add_tier(tier, part=f"face {event.face}")
            start_ms = max(round(1000 * start), tier_ends.get(tier, 0))  # annotations of one tier may not overlap
            tier_ends[tier] = max(round(1000 * end), start_ms + 1)
            eaf.add_annotation(tier, start_ms, tier_ends[tier], value)
    return eaf


def _generate_annotations(event: LoggedEvent) -> Iterator[tuple[str, float, float, str]]:
    """Tier, start, end and value. The tier `coded` has the spans in which the face was tracked."""
    start = event.t - (event.duration or 0) if event.onset is None else event.onset
    end = start + (event.duration or 0)
    if event.kind == "face":
        edges = [start, *(edge for gap in event.untracked or [] for edge in gap), end]
        yield from (
            (CODED.name, a, b, CODED.name) for a, b in zip(edges[::2], edges[1::2], strict=True) if b > a or a == start
        )
    elif event.kind == "au":
        yield event.name, start, end, event.name if event.intensity is None else _GRADES[round(event.intensity)]
    else:
        yield f"{event.kind}_{event.name}", start, end, event.name
