"""Exits with status 1 unless two frames CSVs agree in pose and AU intensity.

OpenCV's rounding differs between processors, and each frame's crop depends on the previous frame,
so the files differ by about the tracker's jitter.
"""

import csv
import sys
from pathlib import Path

host_rows, guest_rows = (list(csv.DictReader(Path(name).read_text().splitlines())) for name in sys.argv[1:])
au_columns = [name for name in host_rows[0] if name.startswith("AU") and "_" not in name]
for quantity, columns, tolerance in (("pose angles", ["yaw", "pitch", "roll"], 1.0), ("AU levels", au_columns, 0.5)):
    pairs = [(host[name], guest[name]) for host, guest in zip(host_rows, guest_rows, strict=True) for name in columns]
    errors = [abs(float(host) - float(guest)) for host, guest in pairs if host and guest]
    print(f"check: {quantity} differ by {sum(errors) / len(errors):.3f} on average and {max(errors):.2f} at most")
    if max(errors) > tolerance or len(errors) < 0.9 * sum(any(pair) for pair in pairs):
        sys.exit(1)
