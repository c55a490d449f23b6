"""Types and helpers shared by all kinds of head.

Heads are fitted on a SampleTable with descriptors and two label columns of shape (samples, AUs), NaN where not
coded: `levels` (intensity, 0 to 5) and `present` (0 or 1). A table of other people is the tuning set.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from skl2onnx import to_onnx

from mien.core.arrays import Array
from mienctl.export.graph import OPSET, Graph


class FittedHead(NamedTuple):
    inputs: dict[str, tuple[int, ...]]
    """The shape of each descriptor that it takes."""
    add_to_graph: Callable[[Graph], tuple[str, str]]
    """Adds the head to a graph with those inputs. Returns the names of the intensities and scores, each (1, AUs)."""


def sample_balanced_rows(present: Array, max_count: int, rng: np.random.Generator) -> Array:
    """Indices of up to max_count positives, and of up to max_count negatives, at most three per positive."""
    positives = rng.permutation(np.flatnonzero(present == 1))[:max_count]
    negatives = rng.permutation(np.flatnonzero(present == 0))[: min(max_count, 3 * len(positives))]
    return np.sort(np.concatenate([positives, negatives]))


def add_decision_function(graph: Graph, svm: Any, features: str) -> str:
    """A scikit-learn SVM's decision function, (1, 1), through skl2onnx."""
    example = np.zeros((1, svm.n_features_in_), np.float32)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # skl2onnx looks at deprecated attributes
        model = to_onnx(
            svm, example, options={"zipmap": False, "raw_scores": True}, target_opset={"": OPSET, "ai.onnx.ml": 1}
        )
    _, scores = graph.embed(model, features)
    return graph.op("Gather", scores, [1], axis=1)


def fit_intensity_regression(model: Any, features: Array, levels: Array) -> tuple[Array, Array]:
    """Weights (features, AUs) and biases (AUs,) of a linear regression; zero for an AU without coded intensity."""
    weights, biases = np.zeros((features.shape[1], levels.shape[1]), np.float32), np.zeros(levels.shape[1], np.float32)
    patterns, pattern_indices = np.unique(np.isfinite(levels).T, axis=0, return_inverse=True)
    for i, coded in enumerate(patterns):  # AUs that are coded on the same frames are solved together
        if coded.any():
            model.fit(features[coded], levels[coded][:, pattern_indices == i])
            weights[:, pattern_indices == i] = model.coef_.reshape(-1, features.shape[1]).T
            biases[pattern_indices == i] = model.intercept_
    return weights, biases
