"""Workstation tools for mien: export, training, evaluation and benchmarks."""

import mien  # noqa: F401  (turns onnxruntime's telemetry off)
