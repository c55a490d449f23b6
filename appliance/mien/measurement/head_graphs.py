"""Runs the graphs that a manifest names as the sources of its outputs, and orders their results."""

from collections.abc import Sequence

import numpy as np

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.measurement.face_model import Features, OutputLayout

DESCRIPTOR_NAMES = ("sift", "gabor", "geometry")
"""Each is the output of the graph `<name>.onnx`, and is computed only if it is an input of a head."""


class HeadGraphs:
    """`given_sizes` has the output lengths of graphs that have already run. A feature of that name holds each."""

    def __init__(self, bundle: Bundle, given_sizes: dict[str, int]) -> None:
        sources = OutputLayout(bundle.manifest).sources
        head_names = sorted({source[0] for source in sources if source} - given_sizes.keys())
        self._given_names = [*given_sizes]
        self._heads = [bundle.get_session(name) for name in head_names]
        self.input_names = {name for head in self._heads for name in head.inputs}
        self._descriptors = {
            name: bundle.get_session(f"{name}.onnx") for name in DESCRIPTOR_NAMES if name in self.input_names
        }
        sizes = [*given_sizes.values(), *(head.output_size for head in self._heads)]
        offsets = dict(zip([*given_sizes, *head_names], np.cumsum([0, *sizes]), strict=False))
        self._indices = np.array([offsets[source[0]] + source[1] if source else 0 for source in sources], int)
        self._unknown_offsets = np.array([0 if source else np.nan for source in sources], float)

    def predict_outputs(self, batch: Sequence[Features]) -> Array:
        outputs = np.array([self._run_heads(features) for features in batch])
        return np.asarray(outputs.take(self._indices, 1) + self._unknown_offsets)

    def _run_heads(self, features: Features) -> Array:
        parts = [features[name] for name in self._given_names]
        if self._heads:
            descriptors = {
                name: graph(**features)[0] for name, graph in self._descriptors.items() if name not in features
            }
            parts += [head(**features, **descriptors)[0] for head in self._heads]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
