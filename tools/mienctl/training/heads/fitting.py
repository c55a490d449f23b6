"""Fitting any kind of head, and calibrating its scores as probabilities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from mien.core.arrays import Array
from mien.measurement.neutral_shape import NeutralShapeModel
from mienctl.export.descriptors import export_descriptors
from mienctl.export.graph import Graph
from mienctl.training.heads import gabor_svm, rules, sift_mlp, sift_svm
from mienctl.training.heads.base import FittedHead
from mienctl.training.samples import SampleTable, apply_graph

HEAD_KINDS: dict[str, tuple[str, Callable[[SampleTable, SampleTable, list[str], int], FittedHead]]] = {
    "network": ("sift", sift_mlp.fit_sift_mlp),
    "sift-svm": ("sift", sift_svm.fit_sift_svm),
    "gabor-svm": ("gabor", gabor_svm.fit_gabor_svm),
    "rules": ("geometry", rules.fit_rules),
}
"""The descriptor that each kind takes, and its fitter."""
_MIN_EXAMPLES = 5


@dataclass(frozen=True)
class CalibratedHead:
    """Its graph's output `readings` (2 * AUs,) holds every AU's intensity, then every AU's logit."""

    fitted: FittedHead
    scale: Array
    shift: Array

    def serialize_graph(self) -> bytes:
        graph = Graph("head")
        for name, shape in self.fitted.inputs.items():
            graph.input(name, shape)
        levels, scores = self.fitted.add_to_graph(graph)
        logits = graph.op("Add", graph.op("Mul", scores, self.scale), self.shift)
        graph.output(
            "readings", graph.op("Reshape", graph.op("Concat", levels, logits, axis=1), [-1]), [2 * len(self.scale)]
        )
        return graph.serialize()

    def predict(self, samples: SampleTable) -> list[Array]:
        """Intensities and logits, each (samples, AUs)."""
        return np.split(apply_graph(self.serialize_graph(), samples), 2, axis=1)


def add_descriptor(samples: SampleTable, descriptor: str, neutral_model: NeutralShapeModel) -> SampleTable:
    """Adds the column `descriptor`. The neutral shape is estimated from the same image."""
    if descriptor in samples:
        return samples
    neutral = (
        {"neutral": np.array([*map(neutral_model.estimate_neutral_shape, samples["shape"])], np.float32)}
        if descriptor == "geometry"
        else {}
    )
    return samples | {
        descriptor: apply_graph(export_descriptors()[f"{descriptor}.onnx"], samples | neutral, np.float16)
    }


def refit_head(
    head: CalibratedHead, kind: str, all_samples: SampleTable, tune: SampleTable, aus: list[str], seed: int
) -> CalibratedHead:
    """Refits a `network` head on the training and tuning people together, and keeps its calibration.

    Other kinds are returned unchanged, because refitting an SVM changes the scale of its scores.
    """
    return (
        CalibratedHead(sift_mlp.fit_sift_mlp(all_samples, tune, aus, seed), head.scale, head.shift)
        if kind == "network"
        else head
    )


def fit_head(kind: str, train: SampleTable, tune: SampleTable, aus: list[str], seed: int) -> CalibratedHead:
    tune = tune if len(tune["present"]) else train
    fitted = HEAD_KINDS[kind][1](train, tune, aus, seed)
    return calibrate_head(fitted, train, tune, fit_intercept=kind != "rules")  # a rule's threshold is fitted by F1


def calibrate_head(
    fitted: FittedHead, train: SampleTable, tune: SampleTable, *, fit_intercept: bool = True
) -> CalibratedHead:
    """Platt scaling uses `tune`, or `train` for an AU with too few examples in `tune`."""
    au_count = train["present"].shape[1]
    uncalibrated = CalibratedHead(fitted, np.ones(au_count), np.zeros(au_count))
    uses_tuning = (np.minimum((tune["present"] == 1).sum(0), (tune["present"] == 0).sum(0)) >= _MIN_EXAMPLES).tolist()
    tables = {flag: tune if flag else train for flag in set(uses_tuning)}
    scores = {flag: uncalibrated.predict(table)[1] for flag, table in tables.items()}
    calibrations = [
        _fit_platt_scaling(scores[flag][:, au], tables[flag]["present"][:, au], fit_intercept)
        for au, flag in enumerate(uses_tuning)
    ]
    return CalibratedHead(fitted, *np.transpose(calibrations))


def _fit_platt_scaling(scores: Array, present: Array, fit_intercept: bool) -> tuple[float, float]:
    coded = np.isfinite(present)
    standard_deviation = float(scores[coded].std()) + 1e-9
    model = LogisticRegression(C=10, fit_intercept=fit_intercept).fit(
        scores[coded, None] / standard_deviation, present[coded]
    )
    return model.coef_.item() / standard_deviation, float(np.ravel(model.intercept_)[0])
