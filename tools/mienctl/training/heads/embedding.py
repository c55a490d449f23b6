"""Linear heads on the face network's embedding, regularised toward the network's own AU."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.tracking.face_network import GRAPH_MEMBER, TABLE_MEMBER, FaceNetworkTable
from mienctl.export.graph import Graph
from mienctl.training.heads.base import FittedHead, fit_intensity_regression
from mienctl.training.samples import SampleTable

_OWN_AU_SCALE = 3.0
"""The network's own output is this many times larger than the whole embedding, and so is hardly penalised."""
_SAMPLES_PER_PERSON = 50
"""The effective sample size: frames of one person are correlated."""
_STRENGTHS = (0.1, 1.0, 10.0)
"""Candidates for the inverse penalty. The middle one is used without tuning examples."""


class NetworkLayout(NamedTuple):
    """Positions in the face network's output vector."""

    embedding: slice
    au_indices: dict[str, int]

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "NetworkLayout":
        sources = {au.name: au.intensity for au in bundle.manifest.action_units}
        au_indices = {name: source[1] for name, source in sources.items() if source and source[0] == GRAPH_MEMBER}
        return cls(slice(*bundle.get_table(TABLE_MEMBER, FaceNetworkTable).spans["embedding"]), au_indices)


def compute_embedding_scale(embeddings: Array) -> float:
    """The factor that gives `embeddings` (samples, dimensions) a total variance of 1."""
    return float(1 / np.sqrt(embeddings.var(0).sum() + 1e-9))


def select_strengths(
    layout: NetworkLayout, train: SampleTable, tune: SampleTable | None, aus: list[str]
) -> list[float]:
    """For each AU, the inverse penalty with the highest AUC on the tuning people."""
    strengths = []
    for au, name in enumerate(aus):
        if tune is None or len({*tune["present"][:, au]} & {0, 1}) < 2:
            strengths.append(_STRENGTHS[1])
            continue
        is_coded, scales = np.isfinite(tune["present"][:, au]), _compute_scales(layout, train, name)
        features = _select_features(tune, scales)[is_coded]
        classifiers = (_fit_classifier(train, au, scales, strength) for strength in _STRENGTHS)
        aucs = [roc_auc_score(tune["present"][is_coded, au], own.decision_function(features)) for own in classifiers]
        strengths.append(_STRENGTHS[int(np.argmax(aucs))])
    return strengths


def fit_embedding_head(layout: NetworkLayout, train: SampleTable, aus: list[str], strengths: list[float]) -> FittedHead:
    """Logistic regression for presence, and ridge regression for intensity."""
    output_count = train[GRAPH_MEMBER].shape[1]
    weights, biases = np.zeros((2, output_count, len(aus))), np.zeros((2, len(aus)))
    for au, (name, strength) in enumerate(zip(aus, strengths, strict=True)):
        scales = _compute_scales(layout, train, name)
        classifier = _fit_classifier(train, au, scales, strength)
        intensity_weights, intensity_bias = fit_intensity_regression(
            Ridge(1 / classifier.C), _select_features(train, scales), train["levels"][:, [au]]
        )
        weights[:, scales > 0, au] = np.array([intensity_weights[:, 0], classifier.coef_[0]]) * scales[scales > 0]
        biases[:, au] = intensity_bias[0], classifier.intercept_[0]

    def add_to_graph(graph: Graph) -> tuple[str, str]:
        outputs = graph.op("Reshape", GRAPH_MEMBER, [1, -1])
        return graph.op("Gemm", outputs, weights[0], biases[0]), graph.op("Gemm", outputs, weights[1], biases[1])

    return FittedHead({GRAPH_MEMBER: (output_count,)}, add_to_graph)


def _compute_scales(layout: NetworkLayout, train: SampleTable, au_name: str) -> Array:
    """The factor of each network output as a feature for one AU; 0 for those that are not used."""
    scales = np.zeros(train[GRAPH_MEMBER].shape[1], np.float32)
    scales[layout.embedding] = compute_embedding_scale(train[GRAPH_MEMBER][:, layout.embedding])
    if au_name in layout.au_indices:
        scales[layout.au_indices[au_name]] = _OWN_AU_SCALE
    return scales


def _select_features(samples: SampleTable, scales: Array) -> Array:
    return np.asarray(samples[GRAPH_MEMBER][:, scales > 0] * scales[scales > 0])


def _fit_classifier(train: SampleTable, au: int, scales: Array, strength: float) -> LogisticRegression:
    is_coded = np.isfinite(train["present"][:, au])
    sample_weight = min(1, _SAMPLES_PER_PERSON * len({*train["person"]}) / is_coded.sum())
    classifier = LogisticRegression(C=strength * sample_weight, class_weight="balanced", max_iter=300)
    return classifier.fit(_select_features(train, scales)[is_coded], train["present"][is_coded, au])
