"""Rendering the report as one HTML file, with its plotting library and its data inside."""

import math
import os
from importlib.resources import files
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

import jinja2

from mien.core.atomic_write import match_file_start
from mien.core.errors import MienError
from mien.statistics import synchrony
from mien.statistics.bins import BinOptions
from mien.statistics.dataframes import accumulate_recordings
from mien.statistics.recording import SYNCHRONY_SIGNALS
from mien.statistics.tables import get_source_names
from mienctl.report import quality
from mienctl.report.inputs import ReportInputs
from mienctl.report.sections import MAX_PAIR_COUNT, MAX_TIMELINE_COUNT, build_section

is_report_file = match_file_start(rb'<!doctype html>.*<meta name="generator" content="mienctl report">')
_MAX_SAMPLE_COUNT = 7_000_000
"""Of all signals together. Even incompressible ones then keep the page under 15 MB."""


def render_report(title: str, inputs: ReportInputs, video: Path | None, output_directory: Path) -> str:
    """The video is linked by its path relative to `output_directory`, and not embedded."""
    sources = get_source_names(inputs.frames).unique().tolist()
    video_source = _find_video_source(video, sources) if video else None
    sections = [
        build_section(recording, max(1, _MAX_SAMPLE_COUNT * len(recording.frames) // len(inputs.frames)))
        for recording in accumulate_recordings(inputs.frames, inputs.events, BinOptions())
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mienctl.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = _format_number
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html.jinja").render(
        title=title,
        sections=sections,
        inputs=inputs,
        video_source=video_source,
        video_url=video and _get_video_url(video, output_directory),
        synchrony=synchrony,
        synchrony_signals=SYNCHRONY_SIGNALS,
        quality=quality,
        limits={"timelines": MAX_TIMELINE_COUNT, "pairs": MAX_PAIR_COUNT},
        plotly_script=(files("plotly") / "package_data/plotly.min.js").read_text("utf-8"),
        page_script=(files("mienctl.report") / "report.js").read_text("utf-8"),
    )


def _find_video_source(video: Path, sources: list[str]) -> str:
    matches = [source for source in sources if Path(source).resolve() == video.resolve()]
    matches = matches or [
        source for source in sources if PureWindowsPath(source).stem == video.stem or len(sources) == 1
    ]
    if len(matches) != 1:
        raise MienError(f"--video {video}: matches {len(matches)} of the recordings; choose one with --source")
    return matches[0]


def _get_video_url(video: Path, output_directory: Path) -> str:
    try:
        return quote(os.fsencode(Path(os.path.relpath(video.resolve(), output_directory.resolve())).as_posix()))
    except ValueError:  # another drive
        return video.resolve().as_uri()


def _format_number(value: float | jinja2.Undefined, specification: str = ".2f") -> str:
    return "\u2013" if isinstance(value, jinja2.Undefined) or math.isnan(value) else format(value, specification)
