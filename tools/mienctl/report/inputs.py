"""Loading a report's frames and events."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import pandas as pd

from mien.bundle import Bundle
from mien.core.analysis_settings import AnalysisSettings
from mien.core.errors import MienError
from mien.core.event_settings import EventSettings
from mien.core.frame_columns import FrameColumns
from mien.outputs.provenance import Provenance, create_provenance, read_provenance
from mien.statistics.metrics import select_label_columns
from mien.statistics.tables import get_source_names, read_events, read_frames, replay_events

MAX_RECORDING_COUNT = 200
_EVENT_SETTINGS = EventSettings.__struct_fields__


class ReportInputs(NamedTuple):
    frames: pd.DataFrame
    events: pd.DataFrame
    frames_provenance: Provenance | None
    provenance: Provenance
    """Of the report itself."""


def load_inputs(
    frames_path: Path, events_path: Path | None, bundle_path: Path | None, source: str | None
) -> ReportInputs:
    """Without `events_path`, events are detected again, with the settings that the frames' provenance records."""
    frames = read_frames(frames_path)
    sources = get_source_names(frames)
    if source is not None:
        if not (sources == source).any():
            raise MienError(f"{frames_path}: has no source {source!r}; it has {', '.join(sources.unique()[:5])}")
        frames = frames[sources == source]
    elif sources.nunique() > MAX_RECORDING_COUNT:
        raise MienError(
            f"{frames_path}: has {sources.nunique()} recordings, over the limit of {MAX_RECORDING_COUNT}; use --source"
        )
    if frames.empty:
        raise MienError(f"{frames_path}: has no rows")
    recorded = read_provenance(frames_path)
    settings = recorded.settings if recorded else {}
    if not bundle_path and Path(settings.get("model") or "").is_file():
        bundle_path = Path(settings["model"])
    bundle = Bundle.load(bundle_path)
    provenance = create_provenance(
        "mienctl report",
        bundle,
        bundle_path,
        {"frames": frames_path.name, "events": events_path and events_path.name, "source": source},
    )
    if events_path:
        return ReportInputs(frames, read_events(events_path), recorded, provenance)
    bundle_columns = FrameColumns(bundle.manifest.labels, []).decimals
    foreign_labels = [name for name in select_label_columns(frames.columns) if name not in bundle_columns]
    if foreign_labels or (recorded and recorded.bundle_sha256 != provenance.bundle_sha256):
        raise MienError(
            f"{frames_path}: was written with another bundle; name it with --model, or give the events with --events"
        )
    try:
        analysis_settings = msgspec.convert(settings.get("analysis", {}), AnalysisSettings)
        event_settings = msgspec.convert({name: settings.get(name, {}) for name in _EVENT_SETTINGS}, EventSettings)
    except msgspec.ValidationError as error:
        raise MienError(f"{frames_path}: its provenance has invalid settings: {error}") from error
    is_whole_file = source is None and "source" in frames and frames_path.suffix.lower() == ".csv"
    events = replay_events(frames_path if is_whole_file else frames, bundle, analysis_settings, event_settings)
    return ReportInputs(frames, events, recorded, provenance)
