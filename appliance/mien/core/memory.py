"""Memory usage of this process."""

import re
from pathlib import Path


def get_peak_memory_mib() -> float:
    """The peak resident set size; NaN outside Linux. getrusage is not used, because a child inherits its peak."""
    status_path = Path("/proc/self/status")
    match = re.search(r"VmHWM:\s*(\d+)", status_path.read_text()) if status_path.exists() else None
    return int(match[1]) / 1024 if match else float("nan")
