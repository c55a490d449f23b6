"""The output files of one `mien analyze` run."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

import msgspec

from mien.batch.worker import OutputError, ResultChunk
from mien.bundle import Manifest
from mien.core.atomic_write import OutputFile, OutputRecognizer, check_distinct_outputs, match_file_start
from mien.core.errors import MienError
from mien.core.event_settings import Zone
from mien.core.results import FrameResult
from mien.mqtt.payloads import EventSerializer
from mien.outputs.frames import FramesFormat
from mien.outputs.openface import OpenFaceFormat
from mien.outputs.overlay import OverlayRenderer
from mien.outputs.parquet import open_parquet_writer, require_pyarrow
from mien.outputs.provenance import (
    Provenance,
    get_sidecar_path,
    is_parquet,
    is_provenance_file,
    read_provenance,
    write_sidecar,
)
from mien.outputs.summary import format_summary_header, is_summary_file
from mien.sources.file_types import is_media
from mien.sources.image import Image
from mien.statistics.csv_format import format_header, is_statistics_file

if TYPE_CHECKING:
    from mien.outputs.video import VideoWriter

_is_events_file = match_file_start(rb'\{"schema":\d+,"device":[^\n]*"source":')
"""A capture of a device's events has no `source`, and cannot be regenerated."""


@dataclass(frozen=True)
class OutputPaths:
    """None disables an output."""

    frames: Path | None = None
    events: Path | None = None
    summary: Path | None = None
    annotated_video: Path | None = None
    force: bool = False
    statistics: Path | None = None


class TableHeaders(NamedTuple):
    frames: str
    statistics: str


class OutputWriter(ExitStack):
    """Validates all paths on construction. The files are replaced when the context exits without an exception.

    A file is opened at its first result, so a run in which every input fails keeps the previous outputs.
    """

    def __init__(
        self,
        paths: OutputPaths,
        input_paths: list[Path | None],
        manifest: Manifest,
        headers: TableHeaders,
        device: str,
        provenance: Provenance,
    ) -> None:
        super().__init__()
        self._input_paths, self._force = input_paths, paths.force
        self._provenance, self._has_intervals = provenance, headers.statistics == format_header(has_intervals=True)
        self._model_version, self._serializer = manifest.version, EventSerializer(device)
        self._text_recognizers = [
            FramesFormat(manifest).is_own_output,
            OpenFaceFormat(manifest, has_source=False).is_own_output,
            _is_events_file,
            is_summary_file,
            is_statistics_file,
        ]
        self._outputs: list[OutputFile] = []
        self._frames_file = self.add_text_output(paths.frames, headers.frames)
        self._events_file = self.add_text_output(paths.events, "")
        self._summary_file = self.add_text_output(paths.summary, format_summary_header(manifest))
        self._statistics_file = self.add_text_output(paths.statistics, headers.statistics)
        self._video_output = self._video_sidecar = None
        if paths.annotated_video:
            from mien.outputs.video import is_annotated_video

            self._video_output = self.add_output(paths.annotated_video, is_annotated_video)
            self._video_sidecar = self._add_sidecar(self._video_output)
        self._video_writer: VideoWriter | None = None
        self._renderer = OverlayRenderer()

    def add_output(self, path: Path, is_replaceable: OutputRecognizer) -> OutputFile:
        """Raises MienError if `path` may not be written."""
        output = OutputFile(path, input_paths=self._input_paths, force=self._force, is_replaceable=is_replaceable)
        self._outputs.append(output)
        check_distinct_outputs(self._outputs)
        return output

    def add_text_output(self, path: Path | None, header: str) -> "LazyTextFile":
        if not path:
            return LazyTextFile(None, header, self)
        if is_media(path):
            raise MienError(f"{path}: is named as a video or photo, but this output is text")
        if is_parquet(path):
            require_pyarrow(path)
            output = self.add_output(path, lambda path: bool(read_provenance(path)))
            return LazyTextFile(open_parquet_writer(output, self._provenance, is_events=not header), header, self)
        output = self.add_output(path, self._is_own_text_output)
        return LazyTextFile(self._open_text(output, self._add_sidecar(output)), header, self)

    def write_chunk(self, chunk: ResultChunk) -> None:
        if chunk.rows or chunk.events or chunk.summary_rows:
            source = chunk.source.encode(errors="replace").decode()
            messages = (self._serializer.create_message(event, self._model_version, source) for event in chunk.events)
            self._frames_file.write_lines(chunk.rows)
            self._events_file.write_lines(msgspec.json.encode(message).decode() + "\n" for message in messages)
            self._summary_file.write_lines(row.format_line() for row in chunk.summary_rows)
            self._statistics_file.write_lines(
                text for block in chunk.statistics for text in block.format_rows(has_intervals=self._has_intervals)
            )

    def write_annotated_frame(self, result: FrameResult, image: Image, zones: dict[str, Zone]) -> None:
        try:
            self._video_writer = self._video_writer or self._open_video()
            self._video_writer.write_frame(result.time, self._renderer.render_overlay(image, result, zones).pixels)
        except MienError as error:
            raise OutputError(error) from error

    def finish_video(self) -> None:
        """Flush the encoder. Call it before the context exits, so that a failure keeps all previous outputs."""
        if self._video_writer:
            self._video_writer.close()

    def _add_sidecar(self, output: OutputFile) -> OutputFile | None:
        return None if output.is_stream else self.add_output(get_sidecar_path(output.path), is_provenance_file)

    @contextmanager
    def _open_text(self, output: OutputFile, sidecar: OutputFile | None) -> Iterator[TextIO]:
        with write_sidecar(sidecar, self._provenance), output.open_text() as file:
            yield file

    def _is_own_text_output(self, path: Path) -> bool:
        return any(is_own_output(path) for is_own_output in self._text_recognizers)

    def _open_video(self) -> "VideoWriter":
        from mien.outputs.video import VideoWriter

        assert self._video_output
        self.enter_context(write_sidecar(self._video_sidecar, self._provenance))
        return VideoWriter(self.enter_context(self._video_output.stage_path()), self._video_output.path)


class LazyTextFile:
    """Enters `opener` in `exit_stack` and writes `header` at the first write. Discards all text if it is None."""

    def __init__(self, opener: AbstractContextManager[TextIO] | None, header: str, exit_stack: ExitStack) -> None:
        self._opener, self._header, self._exit_stack = opener, header, exit_stack
        self._file: TextIO | None = None

    def write_lines(self, lines: Iterable[str]) -> None:
        if self._opener:
            if not self._file:
                self._file = self._exit_stack.enter_context(self._opener)
                self._file.write(self._header)
            self._file.writelines(lines)
            self._file.flush()  # a full disk is then reported before any output has been replaced
