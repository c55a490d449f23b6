"""Girard et al.'s detector: a linear SVM on SIFT descriptors for each AU."""

import numpy as np
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.metrics import roc_auc_score

from mien.core.arrays import Array
from mienctl.export.graph import Graph
from mienctl.training.heads.base import (
    FittedHead,
    add_decision_function,
    fit_intensity_regression,
    sample_balanced_rows,
)
from mienctl.training.samples import SampleTable

_MAX_PER_CLASS = 2500
_INTENSITY_SAMPLE_COUNT = 6000
_ALPHAS = (1e-2, 1e-3, 1e-4)


def fit_sift_svm(train: SampleTable, tune: SampleTable, aus: list[str], seed: int) -> FittedHead:
    rng = np.random.default_rng(seed)
    mean = train["sift"].mean(0, dtype=np.float32).ravel()

    def get_features(samples: SampleTable, rows: Array) -> Array:
        return np.asarray(samples["sift"][rows].reshape(len(rows), -1) - mean)

    svms = []
    for au in range(len(aus)):
        rows, tuning = (sample_balanced_rows(part["present"][:, au], _MAX_PER_CLASS, rng) for part in (train, tune))
        x, y = get_features(train, rows), train["present"][rows, au].astype(int)
        options = {"class_weight": "balanced", "average": len(y), "max_iter": 8, "tol": None, "random_state": seed}
        candidates = [SGDClassifier("hinge", alpha=alpha, **options).fit(x, y) for alpha in _ALPHAS]
        x, y = get_features(tune, tuning), tune["present"][tuning, au]
        svms.append(
            max(candidates, key=lambda svm: roc_auc_score(y, svm.decision_function(x)))
            if len(set(y)) > 1
            else candidates[1]
        )
    rows = rng.permutation(np.flatnonzero(np.isfinite(train["levels"]).any(1)))[:_INTENSITY_SAMPLE_COUNT]
    rows = rows if len(rows) else np.arange(1)
    weights, biases = fit_intensity_regression(Ridge(10), get_features(train, rows), train["levels"][rows])

    def add_to_graph(graph: Graph) -> tuple[str, str]:
        x = graph.op("Sub", graph.op("Reshape", "sift", [1, -1]), mean)
        return graph.op("Gemm", x, weights, biases), graph.op(
            "Concat", *(add_decision_function(graph, svm, x) for svm in svms), axis=1
        )

    return FittedHead({"sift": train["sift"].shape[1:]}, add_to_graph)
