"""Single-threaded ONNX inference."""

import platform
import timeit
from collections.abc import Sequence

import onnxruntime

from mien.core.arrays import Array


class OnnxSession:
    def __init__(self, graph: bytes, *, uses_blocked_layout: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        if not uses_blocked_layout:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it costs 6 MiB, and saves no time
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._session.disable_fallback()
        self._session._model_bytes = None  # onnxruntime keeps the graph only to fall back to another provider
        self.inputs: list[str] = [value.name for value in self._session.get_inputs()]
        self._output_names: list[str] = [value.name for value in self._session.get_outputs()]

    @property
    def output_size(self) -> int:
        """The length of the first output."""
        return int(self._session.get_outputs()[0].shape[0])

    def measure_run_time(self, **values: Array) -> float:
        """The minimum duration of four runs, in seconds."""
        return min(timeit.repeat(lambda: self(**values), repeat=4, number=1))

    def __call__(self, **values: Array) -> list[Array]:
        """The outputs, in order. Values that are not inputs of the graph are ignored."""
        feed = {name: values[name] for name in self.inputs}
        return self._session.run(self._output_names, feed)  # type: ignore[no-any-return]


def select_fastest_session(graphs: Sequence[bytes], **values: Array) -> OnnxSession:
    """The fastest on this machine of equivalent `graphs` and of two memory layouts, timed on `values`.

    On x86 the first graph in the blocked layout always wins, so nothing is timed.
    """
    if platform.machine().lower() in ("x86_64", "amd64"):
        return OnnxSession(graphs[0])
    sessions = (OnnxSession(graph, uses_blocked_layout=flag) for graph in graphs for flag in (True, False))
    return min(sessions, key=lambda session: session.measure_run_time(**values))
