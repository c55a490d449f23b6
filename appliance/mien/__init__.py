"""Facial action units, gestures and emotions from a camera or a recording."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mien.core.errors import MienError

if TYPE_CHECKING:
    from mien.api import Analyzer, Observation, to_pandas
    from mien.statistics.dataframes import compute_statistics as compute_statistics
    from mien.statistics.plots import plot_statistics as plot_statistics
    from mien.statistics.plots import plot_timeline as plot_timeline
    from mien.statistics.tables import detect_events as detect_events
    from mien.statistics.tables import read_events as read_events
    from mien.statistics.tables import read_frames as read_frames

__all__ = ["Analyzer", "MienError", "Observation", "to_pandas"]
_PANDAS_MODULES = {
    "compute_statistics": "dataframes",
    **dict.fromkeys(("plot_statistics", "plot_timeline"), "plots"),
    **dict.fromkeys(("detect_events", "read_events", "read_frames"), "tables"),
}
"""By name, modules of mien.statistics. They need pandas, so `from mien import *` leaves them out."""
__version__ = "0.3.0"

# Libraries read these variables on import, and every mien module imports this package first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(1 << 28))
# The arrays are small, so idle worker threads would spin for longer than the computation takes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")


def __getattr__(name: str) -> Any:
    """Import the public interface on first use, which keeps `mien --help` fast."""
    if name in _PANDAS_MODULES:
        return getattr(import_module(f"mien.statistics.{_PANDAS_MODULES[name]}"), name)
    if name not in __all__:
        raise AttributeError(f"module 'mien' has no attribute {name!r}")
    return getattr(import_module("mien.api"), name)
