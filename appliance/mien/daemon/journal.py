"""Logging to systemd's journal or to a terminal."""

import logging
import os
import time

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}
_MAX_RECORDS_PER_WINDOW, _WINDOW_SECONDS = 5, 600.0


class JournalHandler(logging.StreamHandler):  # type: ignore[type-arg]
    """Writes one line per record, and at most five records per message template in ten minutes."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[str, tuple[float, int]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        template, now = str(record.msg), time.monotonic()
        window_start, record_count = self._windows.get(template, (now, 0))
        record.suppressed_count = 0
        if now - window_start > _WINDOW_SECONDS:
            record.suppressed_count = max(0, record_count - _MAX_RECORDS_PER_WINDOW)
            window_start, record_count = now, 0
        self._windows[template] = window_start, record_count + 1
        if record_count < _MAX_RECORDS_PER_WINDOW:
            super().emit(record)

    def format(self, record: logging.LogRecord) -> str:
        text = " ".join(record.getMessage().split())
        if suppressed_count := getattr(record, "suppressed_count", 0):
            text += f" ({suppressed_count} similar messages suppressed)"
        if "JOURNAL_STREAM" in os.environ:
            return f"<{_PRIORITIES[record.levelno]}>{text}"
        return f"{record.levelname.lower()}: {text}"


def configure_logging(level: int = logging.INFO) -> None:
    logger = logging.getLogger("mien")
    logger.handlers, logger.propagate = [JournalHandler()], False
    logger.setLevel(level)
